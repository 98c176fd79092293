package database

import (
	"cmp"

	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

const defaultDatabase = "postgres"

// Postgres returns the row of PostgreSQL probes.
func Postgres() *spec.Protocol {
	return &spec.Protocol{
		Key: "postgres", Name: "postgres", Schemes: []string{"postgres", "postgresql"}, UsualPort: 5432, Dials: true, HasRole: true,
		Replaces: []string{"pg_isready", "psql"}, Example: "postgres://:5432",
		NewAction: func() spec.Action { return &postgresAction{sqlAccount: sqlAccount{product: "PostgreSQL"}} },
	}
}

type postgresAction struct {
	sqlAccount
	database string
}

func (p *postgresAction) Read(s *spec.Spec, n spec.Node) error {
	return p.sqlFields(s, spec.Fields{"database": spec.Scalar(spec.NameSetter(&p.database))}).Read(n)
}

func (p *postgresAction) SetURLName(escaped string) error {
	return spec.SetEscaped(&p.database, escaped)
}

func (p *postgresAction) Settle(s *spec.Spec) error {
	p.database = cmp.Or(p.database, defaultDatabase)
	return p.sqlAccount.Settle(s)
}

func (p *postgresAction) Unshown(u *spec.Unshown) {
	u.AddUnless(defaultDatabase, "database", p.database)
	p.sqlAccount.Unshown(u)
}

// greet asks for a session, and hangs up when the server wants a password.
func (p *postgresAction) greet(a attempt, conn *databaseConn) error {
	return wire.Postgres(conn, p.user, p.database, a.upgrade(conn))
}
