package database

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"net/netip"
	"time"

	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

const (
	mysqlPort = 3306
	// strangerUser stands in for defaultUser where that is an account with a password.
	strangerUser = "pilot-status-up"
	// namedUserRetry is how seldom an empty password is tried on an account that has refused it.
	namedUserRetry = time.Hour
)

// MySQL returns the row of MySQL and MariaDB probes.
func MySQL() *spec.Protocol {
	return &spec.Protocol{
		Key: "mysql", Name: "mysql", Schemes: []string{"mysql", "mariadb"}, UsualPort: mysqlPort, Dials: true, HasRole: true,
		Replaces: []string{"mysqladmin", "mariadb-admin", "mysql", "mariadb"}, Example: "mysql://:3306",
		NewAction: func() spec.Action { return &mysqlAction{sqlAccount{product: "MySQL"}} },
	}
}

type mysqlAction struct{ sqlAccount }

func (m *mysqlAction) Read(s *spec.Spec, n spec.Node) error {
	return m.sqlFields(s, spec.Fields{}).Read(n)
}

func (m *mysqlAction) greet(a attempt, conn *databaseConn) error {
	// A user that refuses the empty password may be a real account, which refusals can lock.
	refusing := dial.State[dial.Expiring[dial.ServerKey, struct{}]](a.Prober)
	_, refused := refusing.Get(a.ServerKey(conn.to))
	user := m.user
	switch {
	case m.password.IsSet() && user == defaultUser:
		user = strangerUser
	case m.password.IsSet(), refused:
		user = defaultUser
	}
	server, err := wire.GreetMySQL(conn)
	if err != nil {
		return err
	}
	err = server.Introduce(user, a.upgrade(conn))
	if user == m.user && user != defaultUser && server.Refused {
		refusing.Put(a.ServerKey(conn.to), struct{}{}, time.Now().Add(namedUserRetry), math.MaxInt)
	}
	if isDelayed(server, err) {
		conn.mayBeDelayed = true
		return wire.HarmlessError("the server delays the prober's refused logins: give the prober an account")
	}
	return err
}

// isDelayed reports whether a login ran out of time as it does under Connection Control,
// which holds back the answer to a user for a second more after each refusal.
func isDelayed(server *wire.MySQL, err error) bool {
	_, inHandshake := errors.AsType[dial.HandshakeError](err)
	return dial.IsTimeout(err) && !inHandshake && !server.Admitted && server.MayDelayLogins()
}

// hangsForNewUser tells a server that greets and hangs from one that delays logins. No delay
// applies to a user name that has never been refused. The login gets a timeout of its own.
func (a attempt) hangsForNewUser(ctx context.Context, to netip.AddrPort) bool {
	a.Deadline = time.Now().Add(a.Spec.Timing.Timeout)
	conn, err := a.Connect(ctx, to, false, nil)
	if err != nil {
		return false
	}
	defer conn.Close()
	server, err := wire.GreetMySQL(conn)
	if err == nil {
		err = server.Introduce("pilot-"+rand.Text()[:10], nil)
	}
	return dial.IsTimeout(err)
}
