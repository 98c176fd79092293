package database

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"strconv"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

// account is who a database probe says it is.
type account struct {
	user     string
	password spec.SecretRef
}

// fields adds the account's fields, and the address, to a protocol's own.
func (c *account) fields(s *spec.Spec, own spec.Fields) spec.Fields {
	own["user"] = spec.Scalar(spec.NameSetter(&c.user))
	own["passwordFrom"] = s.ReadSecret(&c.password)
	own["password"] = func(n spec.Node) error { return n.Blame(errors.New("annotations are not secret: use passwordFrom")) }
	return s.AddressAnd(own)
}

// sqlAccount is that of PostgreSQL and MySQL, whose servers choose how the password is sent.
type sqlAccount struct {
	account
	product        string
	allowCleartext bool
}

// sqlFields is fields with allowCleartext.
func (c *sqlAccount) sqlFields(s *spec.Spec, own spec.Fields) spec.Fields {
	own["allowCleartext"] = spec.Boolean(func(on bool) { c.allowCleartext = on })
	return c.fields(s, own)
}

func (c *sqlAccount) SetURLUser(escaped string) error { return spec.SetEscaped(&c.user, escaped) }

func (c *sqlAccount) Settle(*spec.Spec) error {
	c.user = cmp.Or(c.user, defaultUser)
	return nil
}

func (c *sqlAccount) Describe(check *spec.Check) string {
	if c.logsIn(check.Spec) {
		return c.product + " login to " + check.Where()
	}
	return c.product + " handshake with " + check.Where()
}

func (c *sqlAccount) Unshown(u *spec.Unshown) {
	u.AddUnless(defaultUser, "user", c.user)
	u.Add("passwordFrom", c.password.Identity())
	u.AddUnless("false", "allowCleartext", strconv.FormatBool(c.allowCleartext))
}

// maySendCleartext reports whether a server that asks for the password itself gets it.
func (c *sqlAccount) maySendCleartext(a attempt) bool {
	return c.allowCleartext || !c.password.IsSet() || a.Spec.TLS.Enabled && a.Verifies()
}

// logsIn reports whether the probe must get in, and not only be answered.
func (c *account) logsIn(s *spec.Spec) bool { return c.password.IsSet() || s.Role }

// Keeps leaves out a probe that is only answered, since it has no session to keep.
func (*account) Keeps(check *spec.Check) bool { return check.Spec.Action.(dialect).logsIn(check.Spec) }

// KeepsSession implements spec.SessionKeeper.
func (*account) KeepsSession() {}

// session is a connection on which a login has succeeded.
type session interface {
	// ask makes the server do some work, and learns its role if the probe wants that.
	ask(a attempt) (health.Claim, error)
	// quit says goodbye, so that the server logs no broken connection.
	quit()
}

// dialect is what an action adds to its account.
type dialect interface {
	logsIn(s *spec.Spec) bool
	// greet checks what a stranger can.
	greet(a attempt, conn *databaseConn) error
	logIn(a attempt, conn *databaseConn, password string) (session, error)
}

// Probe logs in if it must and can, and otherwise greets the server.
func (c *account) Probe(ctx context.Context, base *dial.Attempt, to netip.AddrPort) dial.Finding {
	a := attempt{base}
	d := a.Spec.Action.(dialect)
	if !d.logsIn(a.Spec) || a.Anonymous {
		return a.greet(ctx, to, d)
	}
	return a.Refusals.Throttle(a.ServerKey(to), a.SecretsSum, func() dial.Finding {
		return a.database(ctx, to, func(conn *databaseConn) dial.Finding {
			s, err := d.logIn(a, conn, a.SecretValues[c.password])
			if err != nil {
				return a.judgeLogin(err)
			}
			conn.session = s
			return a.ask(conn)
		})
	})
}

func (a attempt) greet(ctx context.Context, to netip.AddrPort, d dialect) dial.Finding {
	return a.database(ctx, to, func(conn *databaseConn) dial.Finding { return a.Judge(d.greet(a, conn)) })
}

// judgeLogin is judge for a probe that must get in. Of the answers that let a stranger's
// probe pass with a note, only a full server says nothing against the account.
func (a attempt) judgeLogin(err error) dial.Finding {
	_, refused := errors.AsType[wire.RefusalError](err)
	note, harmless := errors.AsType[wire.HarmlessError](err)
	if refused || harmless && note != wire.ErrAtLimit {
		return dial.LoginRefused(err.Error())
	}
	return a.Judge(err)
}

// ask makes the query of a session. A server that dislikes it has still answered it.
func (a attempt) ask(conn *databaseConn) dial.Finding {
	claim, err := conn.session.ask(a)
	switch refused := errors.Is(err, wire.ErrLoginRefused); {
	case refused && a.Spec.Role:
		err = wire.ErrRoleRefused
	case refused:
		err = nil
	}
	f := a.judgeLogin(err)
	if f.Outcome == health.Passed {
		f.Claim = claim
	}
	return f
}
