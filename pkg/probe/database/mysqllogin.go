package database

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"net"

	"github.com/go-sql-driver/mysql"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

type mysqlSession struct {
	conn driver.Conn
	link *driverConn
}

func (m *mysqlAction) logIn(a attempt, conn *databaseConn, password string) (session, error) {
	server, err := wire.GreetMySQL(conn)
	if err != nil {
		return nil, err
	}
	upgrade := a.upgrade(conn)
	if upgrade != nil && !server.OffersTLS() {
		return nil, server.Introduce(defaultUser, upgrade)
	}
	relay := &wire.MySQLRelay{Server: server, Upgrade: upgrade, Password: password, Cleartext: m.maySendCleartext(a)}
	s := &mysqlSession{link: &driverConn{relay: relay}}
	config := mysql.NewConfig()
	config.User = m.user
	config.Passwd = password
	config.Logger = &mysql.NopLogger{}
	config.AllowCleartextPasswords = m.maySendCleartext(a) // PAM and LDAP
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) { return s.link, nil }
	err = s.call(func() error {
		connector, err := mysql.NewConnector(config)
		if err == nil {
			// The connection's deadline bounds every call of the driver, so it needs no context.
			s.conn, err = connector.Connect(context.Background())
		}
		switch {
		case errors.Is(err, mysql.ErrCleartextPassword), errors.Is(s.link.err.Load(), wire.ErrCleartext):
			relay.GiveUp()
			return wire.ErrCleartext
		case errors.Is(err, mysql.ErrUnknownPlugin), errors.Is(err, mysql.ErrOldPassword):
			relay.GiveUp()
			return wire.RefusalError("the account's plugin is one that the prober lacks")
		default:
			return err
		}
	})
	if isDelayed(server, err) {
		conn.mayBeDelayed = true
		return nil, wire.InconclusiveError("the server greets but delays the login, as Connection Control does after refused ones")
	}
	return s, err
}

func (s *mysqlSession) ask(a attempt) (claim health.Claim, err error) {
	err = s.call(func() (err error) {
		_, err = s.conn.(driver.ExecerContext).ExecContext(context.Background(), wire.MySQLQuery, nil)
		if err == nil && a.Spec.Role {
			claim, err = s.claim()
		}
		return err
	})
	return claim, err
}

func (s *mysqlSession) quit() { _ = s.conn.Close() }

// call runs the driver, and replaces an error of its own, which may quote the server, by
// the cause. The driver trusts its server, so a malformed packet may make it panic.
func (s *mysqlSession) call(do func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = wire.ErrNotMySQL
		}
	}()
	err = do()
	if reply, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return wire.JudgeMySQLError(reply.Number)
	}
	if _, refused := errors.AsType[wire.RefusalError](err); err == nil || refused {
		return err
	}
	return cmp.Or(s.link.err.Load(), wire.ErrNotMySQL)
}
