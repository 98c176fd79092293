package database

import (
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
	// allowCleartext is only for PostgreSQL and MySQL, whose servers choose how the password is sent.
	allowCleartext bool
}

// fields adds the account's fields, and the address, to a protocol's own.
func (c *account) fields(s *spec.Spec, own spec.Fields) spec.Fields {
	own["user"] = spec.Scalar(spec.NameSetter(&c.user))
	own["passwordFrom"] = s.ReadSecret(&c.password)
	own["password"] = func(n spec.Node) error { return n.Blame(errors.New("annotations are not secret: use passwordFrom")) }
	return s.AddressAnd(own)
}

// sqlFields is fields with allowCleartext.
func (c *account) sqlFields(s *spec.Spec, own spec.Fields) spec.Fields {
	own["allowCleartext"] = spec.Boolean(func(on bool) { c.allowCleartext = on })
	return c.fields(s, own)
}

func (c *account) unshownPassword(u *spec.Unshown) {
	u.Add("passwordFrom", c.password.Identity())
	u.AddUnless("false", "allowCleartext", strconv.FormatBool(c.allowCleartext))
}

// maySendCleartext reports whether a server that asks for the password itself gets it.
func (c *account) maySendCleartext(a attempt) bool {
	return c.allowCleartext || !c.password.IsSet() || a.Spec.TLS.Enabled && a.Verifies()
}

// logsIn reports whether the probe must get in, and not only be answered.
func (c *account) logsIn(s *spec.Spec) bool { return c.password.IsSet() || s.Role }

// Keeps leaves out a probe that is only answered, since it has no session to keep.
func (c *account) Keeps(check *spec.Check) bool { return c.logsIn(check.Spec) }

// KeepsSession implements spec.SessionKeeper.
func (*account) KeepsSession() {}

// session is a connection on which a login has succeeded.
type session interface {
	// ask makes the server do some work, and learns its role if the probe wants that.
	ask(a attempt) dial.Finding
	// quit says goodbye, so that the server logs no broken connection.
	quit()
}

// logIn opens a session, or returns nil and the finding that says why not.
type logIn func(a attempt, conn *databaseConn, password string) (session, dial.Finding)

// loggedIn makes the attempt of a probe that logs in.
func (a attempt) loggedIn(ctx context.Context, to netip.AddrPort, c account, open logIn) dial.Finding {
	return a.Refusals.Throttle(a.ServerKey(to), a.SecretsSum, func() dial.Finding {
		return a.database(ctx, to, func(conn *databaseConn) dial.Finding {
			s, f := open(a, conn, a.SecretValues[c.password])
			if s == nil {
				return f
			}
			conn.session = s
			return s.ask(a)
		})
	})
}

// judgeLogin is judge for a probe that must get in. Of the answers that let a stranger's
// probe pass with a note, only a full server says nothing against the account.
func (a attempt) judgeLogin(note string, err error) dial.Finding {
	if refusal, ok := errors.AsType[wire.RefusalError](err); ok {
		return dial.LoginRefused(refusal.Error())
	}
	if err == nil && note != "" && note != wire.AtLimit {
		return dial.LoginRefused(note)
	}
	return a.Judge(note, err)
}

// judgeAnswer judges the end of a query. A server that dislikes it has still answered it.
func (a attempt) judgeAnswer(claim health.Claim, note string, err error) dial.Finding {
	switch refused := errors.Is(err, wire.ErrLoginRefused); {
	case refused && a.Spec.Role:
		err = wire.ErrRoleRefused
	case refused:
		err = nil
	}
	f := a.judgeLogin(note, err)
	if f.Outcome == health.Passed {
		f.Claim = claim
	}
	return f
}
