package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"net"

	"github.com/go-sql-driver/mysql"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

type mysqlSession struct {
	conn  driver.Conn
	relay *wire.MySQLRelay
}

func (m *mysqlAction) logIn(a attempt, conn *databaseConn, password string) (session, dial.Finding) {
	server, note, err := wire.GreetMySQL(conn)
	if server == nil {
		return nil, a.judgeLogin(note, err)
	}
	upgrade := a.upgrade(conn)
	if upgrade != nil && !server.OffersTLS() {
		return nil, a.Judge(server.Introduce(defaultUser, upgrade))
	}
	s := &mysqlSession{relay: server.Relay(password, m.maySendCleartext(a), upgrade)}
	config := mysql.NewConfig()
	config.User = m.user
	config.Passwd = password
	config.Logger = &mysql.NopLogger{}
	config.AllowCleartextPasswords = m.maySendCleartext(a) // PAM and LDAP
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) {
		return &driverConn{from: s.relay, to: s.relay}, nil
	}
	note, err = s.call(func() error {
		connector, err := mysql.NewConnector(config)
		if err == nil {
			// The connection's deadline bounds every call of the driver, so it needs no context.
			s.conn, err = connector.Connect(context.Background())
		}
		switch {
		case errors.Is(err, mysql.ErrCleartextPassword), errors.Is(s.relay.Err(), wire.ErrCleartext):
			s.relay.GiveUp()
			return wire.ErrCleartext
		case errors.Is(err, mysql.ErrUnknownPlugin), errors.Is(err, mysql.ErrOldPassword):
			s.relay.GiveUp()
			return wire.RefusalError("the account's plugin is one that the prober lacks")
		default:
			return err
		}
	})
	switch {
	case s.conn != nil:
		return s, dial.Finding{}
	case isDelayed(server, err):
		conn.mayBeDelayed = true
		return nil, dial.Unusable(errors.New("the server greets but delays the login, as Connection Control does after refused ones"))
	default:
		return nil, a.judgeLogin(note, err)
	}
}

func (s *mysqlSession) ask(a attempt) dial.Finding {
	var claim health.Claim
	note, err := s.call(func() (err error) {
		_, err = s.conn.(driver.ExecerContext).ExecContext(context.Background(), wire.MySQLQuery, nil)
		if err == nil && a.Spec.Role {
			claim, err = s.claim()
		}
		return err
	})
	return a.judgeAnswer(claim, note, err)
}

func (s *mysqlSession) quit() { _ = s.conn.Close() }

// call runs the driver, and replaces an error of its own, which may quote the server, by
// the cause. The driver trusts its server, so a malformed packet may make it panic.
func (s *mysqlSession) call(do func() error) (note string, err error) {
	defer func() {
		if recover() != nil {
			note = ""
			err = wire.ErrNotMySQL
		}
	}()
	err = do()
	if reply, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return wire.JudgeMySQLError(reply.Number)
	}
	switch _, refused := errors.AsType[wire.RefusalError](err); {
	case err == nil, refused:
		return "", err
	case s.relay.Err() != nil:
		return "", s.relay.Err()
	default:
		return "", wire.ErrNotMySQL
	}
}
