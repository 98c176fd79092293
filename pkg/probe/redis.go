package probe

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

// clusterPatience is how long a proxy that answers only PING is waited for.
const clusterPatience = time.Second

func redisProtocol() *protocol {
	return &protocol{
		key: "redis", name: "redis", schemes: []string{"redis"}, tlsSchemes: []string{"rediss"}, port: 6379, dials: true, hasRole: true,
		replaces: []string{"redis-cli", "valkey-cli"}, example: "redis://:6379",
		blank: &redisAction{},
	}
}

type redisAction struct{ account }

func (r *redisAction) read(s *Spec, n node) error { return r.fields(s, fields{}).read(n) }

func (r *redisAction) settle(*Spec) error { return nil }

// logsIn is true with a user alone too, since Redis knows no user until it has logged in.
func (r *redisAction) logsIn(s *Spec) bool { return r.user != "" || r.account.logsIn(s) }

func (r *redisAction) keeps(c *Check) bool { return r.logsIn(c.spec) }

func (r *redisAction) describe(c *Check) string { return "Redis PING to " + c.where() }

func (r *redisAction) unshown(u *unshown) {
	u.add("user", r.user)
	u.add("passwordFrom", r.password.identity())
}

func (r *redisAction) probe(ctx context.Context, a *attempt, to netip.AddrPort) finding {
	if r.logsIn(a.spec) {
		return a.loggedIn(ctx, to, r.account, r.logIn)
	}
	return a.database(ctx, to, func(conn *databaseConn) finding {
		s, f := openRedis(a, conn)
		if s == nil {
			return f
		}
		if note, err := s.Ping(); note != "" || err != nil {
			return a.judge(note, err)
		}
		return s.judgeCluster(a)
	})
}

type redisSession struct {
	*wire.Redis
	conn *databaseConn
}

func openRedis(a *attempt, conn *databaseConn) (*redisSession, finding) {
	upgrade := a.upgrade(conn)
	if upgrade == nil {
		return &redisSession{wire.NewRedis(conn), conn}, finding{}
	}
	secured, err := upgrade()
	switch {
	case err == nil:
		return &redisSession{wire.NewRedis(secured), conn}, finding{}
	case isHangUp(err) && conn.read == 0:
		// A full server has no way to say so before the handshake. A proxy whose server is
		// down does just the same, so this proves nothing.
		return nil, unusable(errors.New("the server hung up before the TLS handshake, as Redis does at its connection limit"))
	default:
		return nil, a.judge("", err)
	}
}

func (r *redisAction) logIn(a *attempt, conn *databaseConn, password string) (session, finding) {
	s, f := openRedis(a, conn)
	if s == nil {
		return nil, f
	}
	if r.user != "" || password != "" {
		if note, err := s.LogIn(r.user, password); note != "" || err != nil {
			return nil, a.judgeLogin(note, err)
		}
	}
	return s, finding{}
}

func (s *redisSession) ask(a *attempt) finding {
	switch note, err := s.Ping(); {
	case note == wire.RedisHasNoPing:
	case note != "" || err != nil:
		return a.judgeLogin(note, err)
	}
	var role health.Role
	if a.spec.role {
		var err error
		if role, err = s.Role(); err != nil {
			return a.judgeLogin("", err)
		}
	}
	f := s.judgeCluster(a)
	if f.outcome == health.Passed {
		f.role = role
	}
	return f
}

// judgeCluster fails only a server that says that its cluster is down. Proxies that
// answer PING may hang up on any other command, or ignore it.
func (s *redisSession) judgeCluster(a *attempt) finding {
	if soon := time.Now().Add(clusterPatience); soon.Before(a.deadline) {
		_ = s.conn.SetReadDeadline(soon)
	}
	err := s.Cluster()
	if errors.Is(err, wire.ErrClusterDown) {
		return a.judge("", err)
	}
	s.conn.timedOut, s.conn.spoiled = false, err != nil
	return passed("")
}

func (s *redisSession) quit() {}
