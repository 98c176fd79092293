package database

import (
	"cmp"
	"context"
	"errors"
	"net"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

// postgresSettings names every setting that the driver would otherwise take from a PG
// variable or from a file in the home folder. The password is replaced before use.
const postgresSettings = "host=0.0.0.0 port=1 user=- password=- sslmode=disable sslrootcert='' sslcert='' sslkey='' sslcertmode=allow " +
	"sslnegotiation=postgres connect_timeout=0 target_session_attrs=any channel_binding=disable require_auth='' " +
	"min_protocol_version=3.0 max_protocol_version=3.0"

type postgresSession struct {
	conn *pgconn.PgConn
	link *driverConn
}

func (p *postgresAction) logIn(a attempt, conn *databaseConn, password string) (session, error) {
	config, err := pgconn.ParseConfig(postgresSettings)
	if err != nil {
		// It is the one setting that cannot be overridden.
		return nil, wire.RefusalError("the prober's PGSERVICE variable names no service: unset it")
	}
	stream, err := wire.PostgresTLS(conn, a.upgrade(conn))
	if err != nil {
		return nil, err
	}
	s := &postgresSession{link: &driverConn{relay: wire.PostgresRelay{Server: stream, Cleartext: p.maySendCleartext(a)}}}
	config.User = p.user
	config.Password = password
	config.Database = p.database
	config.RuntimeParams = map[string]string{"application_name": defaultUser}
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) {
		if s.conn != nil {
			return nil, errors.ErrUnsupported // The driver wants a second connection, to cancel a query.
		}
		return s.link, nil
	}
	// The connection's deadline bounds every call of the driver, so it needs no context.
	s.conn, err = pgconn.ConnectConfig(context.Background(), config)
	if err != nil {
		return nil, s.explain(err, wire.RefusalError("the login failed, or needs a method that the prober lacks"))
	}
	return s, nil
}

func (s *postgresSession) ask(a attempt) (health.Claim, error) {
	if a.Spec.Role {
		return s.claim()
	}
	_, err := s.query(wire.PostgresQuery)
	return "", err
}

// query returns the one value of a statement's result, or "" if it has another shape.
func (s *postgresSession) query(statement string) (string, error) {
	results, err := s.conn.Exec(context.Background(), statement).ReadAll()
	if s.conn.IsClosed() {
		<-s.conn.CleanupDone()
	}
	if err != nil {
		return "", s.explain(err, wire.ErrNotPostgres)
	}
	if len(results) != 1 || len(results[0].Rows) != 1 || len(results[0].Rows[0]) != 1 {
		return "", nil
	}
	return string(results[0].Rows[0][0]), nil
}

func (s *postgresSession) quit() { _ = s.conn.Close(context.Background()) }

// explain replaces an error of the driver's, which may quote the server, by its cause.
func (s *postgresSession) explain(err, otherwise error) error {
	if reply, ok := errors.AsType[*pgconn.PgError](err); ok {
		return wire.JudgePostgresError(reply.Code, reply.Message)
	}
	return cmp.Or(s.link.err.Load(), otherwise)
}
