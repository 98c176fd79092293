package probe

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

const (
	mysqlPort = 3306
	// namedUserRetry is how seldom an empty password is tried on an account that has refused it.
	namedUserRetry = time.Hour
)

func mysqlProtocol() *protocol {
	return &protocol{
		key: "mysql", name: "mysql", schemes: []string{"mysql", "mariadb"}, port: mysqlPort, dials: true, hasRole: true,
		replaces: []string{"mysqladmin", "mariadb-admin", "mysql", "mariadb"}, example: "mysql://:3306",
		blank: &mysqlAction{},
	}
}

type mysqlAction struct{ account }

func (m *mysqlAction) read(s *Spec, n node) error { return m.fields(s, fields{}).read(n) }

func (m *mysqlAction) setURLUser(escaped string) error { return setEscaped(&m.user, escaped) }

func (m *mysqlAction) settle(*Spec) error {
	m.user = cmp.Or(m.user, defaultUser)
	return nil
}

func (m *mysqlAction) describe(c *Check) string {
	if m.logsIn(c.spec) {
		return "MySQL login to " + c.where()
	}
	return "MySQL handshake with " + c.where()
}

func (m *mysqlAction) unshown(u *unshown) {
	u.addUnless(defaultUser, "user", m.user)
	u.add("passwordFrom", m.password.identity())
}

func (m *mysqlAction) probe(ctx context.Context, a *attempt, to netip.AddrPort) finding {
	if m.logsIn(a.spec) {
		return a.loggedIn(ctx, to, m.account, m.logIn)
	}
	// A user that refuses the empty password may be a real account, which refusals can lock.
	user := m.user
	if a.refusals.recent(a.visit(to)) {
		user = defaultUser
	}
	return a.database(ctx, to, func(conn *databaseConn) finding {
		server, note, err := wire.GreetMySQL(conn)
		if server == nil {
			return a.judge(note, err)
		}
		note, err = server.Knock(user, a.upgrade(conn))
		if user != defaultUser && server.Refused {
			a.refusals.bar(a.visit(to), namedUserRetry)
		}
		if isDelayed(server, err) {
			return passed("the server delays the prober's refused logins: give the prober an account")
		}
		return a.judge(note, err)
	})
}

// isDelayed reports whether a login ran out of time as it does under Connection Control,
// which holds back the answer to a user for a second more after each refusal.
func isDelayed(server *wire.MySQL, err error) bool {
	_, inHandshake := errors.AsType[handshakeError](err)
	return isTimeout(err) && !inHandshake && !server.Admitted && server.MayDelayLogins()
}
