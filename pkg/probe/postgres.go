package probe

import (
	"cmp"
	"context"
	"net/netip"

	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

const defaultDatabase = "postgres"

func postgresProtocol() *protocol {
	return &protocol{
		key: "postgres", name: "postgres", schemes: []string{"postgres", "postgresql"}, port: 5432, dials: true, hasRole: true,
		replaces: []string{"pg_isready", "psql"}, example: "postgres://:5432",
		blank: &postgresAction{},
	}
}

type postgresAction struct {
	account
	database string
}

func (p *postgresAction) read(s *Spec, n node) error {
	return p.fields(s, fields{"database": scalar(nameSetter(&p.database))}).read(n)
}

func (p *postgresAction) setURLUser(escaped string) error { return setEscaped(&p.user, escaped) }
func (p *postgresAction) setURLName(escaped string) error { return setEscaped(&p.database, escaped) }

func (p *postgresAction) settle(*Spec) error {
	p.user, p.database = cmp.Or(p.user, defaultUser), cmp.Or(p.database, defaultDatabase)
	return nil
}

func (p *postgresAction) describe(c *Check) string {
	if p.logsIn(c.spec) {
		return "PostgreSQL login to " + c.where()
	}
	return "PostgreSQL handshake with " + c.where()
}

func (p *postgresAction) unshown(u *unshown) {
	u.addUnless(defaultUser, "user", p.user)
	u.addUnless(defaultDatabase, "database", p.database)
	u.add("passwordFrom", p.password.identity())
}

func (p *postgresAction) probe(ctx context.Context, a *attempt, to netip.AddrPort) finding {
	if p.logsIn(a.spec) {
		return a.loggedIn(ctx, to, p.account, p.logIn)
	}
	return a.database(ctx, to, func(conn *databaseConn) finding {
		return a.judge(wire.Postgres(conn, p.user, p.database, a.upgrade(conn)))
	})
}
