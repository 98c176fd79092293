package database

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

// clusterTimeout is how long a proxy that answers only PING is waited for.
const clusterTimeout = time.Second

// Redis returns the row of Redis probes.
func Redis() *spec.Protocol {
	return &spec.Protocol{
		Key: "redis", Name: "redis", Schemes: []string{"redis"}, TLSSchemes: []string{"rediss"}, UsualPort: 6379, Dials: true, HasRole: true,
		Replaces: []string{"redis-cli", "valkey-cli"}, Example: "redis://:6379",
		NewAction: func() spec.Action { return &redisAction{} },
	}
}

type redisAction struct{ account }

func (r *redisAction) Read(s *spec.Spec, n spec.Node) error {
	return r.fields(s, spec.Fields{}).Read(n)
}

func (r *redisAction) Settle(*spec.Spec) error { return nil }

// logsIn is true with a user alone too, since Redis knows no user until it has logged in.
func (r *redisAction) logsIn(s *spec.Spec) bool { return r.user != "" || r.account.logsIn(s) }

func (r *redisAction) Warnings(c *spec.Check) []string {
	return c.WarnOfCleartext("the Redis password", "set tls: true")
}

func (r *redisAction) Keeps(c *spec.Check) bool { return r.logsIn(c.Spec) }

func (r *redisAction) Describe(c *spec.Check) string { return "Redis PING to " + c.Where() }

func (r *redisAction) Unshown(u *spec.Unshown) {
	u.Add("user", r.user)
	r.unshownPassword(u)
}

func (r *redisAction) Probe(ctx context.Context, base *dial.Attempt, to netip.AddrPort) dial.Finding {
	a := attempt{base}
	if r.logsIn(a.Spec) && !a.Anonymous {
		return a.loggedIn(ctx, to, r.account, r.logIn)
	}
	return a.database(ctx, to, func(conn *databaseConn) dial.Finding {
		s, f := openRedis(a, conn)
		if s == nil {
			return f
		}
		if note, err := s.Ping(); note != "" || err != nil {
			return a.Judge(note, err)
		}
		return s.judgeCluster(a)
	})
}

type redisSession struct {
	*wire.Redis
	conn *databaseConn
}

func openRedis(a attempt, conn *databaseConn) (*redisSession, dial.Finding) {
	upgrade := a.upgrade(conn)
	if upgrade == nil {
		return &redisSession{wire.NewRedis(conn), conn}, dial.Finding{}
	}
	secured, err := upgrade()
	switch {
	case err == nil:
		return &redisSession{wire.NewRedis(secured), conn}, dial.Finding{}
	case wire.IsHangUp(err) && conn.read == 0:
		// A full server has no way to say so before the handshake. A proxy whose server is
		// down does just the same, so this proves nothing.
		return nil, dial.Unusable(errors.New("the server hung up before the TLS handshake, as Redis does at its connection limit"))
	default:
		return nil, a.Judge("", err)
	}
}

func (r *redisAction) logIn(a attempt, conn *databaseConn, password string) (session, dial.Finding) {
	s, f := openRedis(a, conn)
	if s == nil {
		return nil, f
	}
	if r.user != "" || password != "" {
		if note, err := s.LogIn(r.user, password); note != "" || err != nil {
			return nil, a.judgeLogin(note, err)
		}
	}
	return s, dial.Finding{}
}

func (s *redisSession) ask(a attempt) dial.Finding {
	switch note, err := s.Ping(); {
	case note == wire.RedisHasNoPing:
	case note != "" || err != nil:
		return a.judgeLogin(note, err)
	}
	var claim health.Claim
	if a.Spec.Role {
		var err error
		claim, err = s.Claim()
		if err != nil {
			return a.judgeLogin("", err)
		}
	}
	f := s.judgeCluster(a)
	if f.Outcome == health.Passed {
		f.Claim = claim
	}
	return f
}

// judgeCluster fails only a server that says that its cluster is down. Proxies that
// answer PING may hang up on any other command, or ignore it.
func (s *redisSession) judgeCluster(a attempt) dial.Finding {
	if soon := time.Now().Add(clusterTimeout); soon.Before(a.Deadline) {
		_ = s.conn.SetReadDeadline(soon)
	}
	err := s.Cluster()
	if errors.Is(err, wire.ErrClusterDown) {
		return a.Judge("", err)
	}
	s.conn.timedOut = false
	s.conn.spoiled = err != nil
	return dial.Passed("")
}

func (s *redisSession) quit() {}
