package database

import (
	"errors"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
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

func (r *redisAction) Describe(c *spec.Check) string { return "Redis PING to " + c.Where() }

func (r *redisAction) Unshown(u *spec.Unshown) {
	u.Add("user", r.user)
	u.Add("passwordFrom", r.password.Identity())
}

func (r *redisAction) greet(a attempt, conn *databaseConn) error {
	s, err := openRedis(a, conn)
	if err != nil {
		return err
	}
	if err := s.Ping(); err != nil {
		return err
	}
	return s.checkCluster(a)
}

type redisSession struct {
	*wire.Redis
	conn *databaseConn
}

func openRedis(a attempt, conn *databaseConn) (*redisSession, error) {
	upgrade := a.upgrade(conn)
	if upgrade == nil {
		return &redisSession{wire.NewRedis(conn), conn}, nil
	}
	secured, err := upgrade()
	if wire.IsHangUp(err) && conn.read == 0 {
		// A full server has no way to say so before the handshake. A proxy whose server is
		// down does just the same, so this proves nothing.
		return nil, wire.InconclusiveError("the server hung up before the TLS handshake, as Redis does at its connection limit")
	}
	return &redisSession{wire.NewRedis(secured), conn}, err
}

func (r *redisAction) logIn(a attempt, conn *databaseConn, password string) (session, error) {
	s, err := openRedis(a, conn)
	if err == nil && (r.user != "" || password != "") {
		err = s.LogIn(r.user, password)
	}
	return s, err
}

func (s *redisSession) ask(a attempt) (claim health.Claim, err error) {
	if err := s.Ping(); err != nil && !errors.Is(err, wire.ErrNoPing) {
		return "", err
	}
	if a.Spec.Role {
		claim, err = s.Claim()
		if err != nil {
			return "", err
		}
	}
	return claim, s.checkCluster(a)
}

// checkCluster fails only a server that says that its cluster is down. Proxies that
// answer PING may hang up on any other command, or ignore it.
func (s *redisSession) checkCluster(a attempt) error {
	if soon := time.Now().Add(clusterTimeout); soon.Before(a.Deadline) {
		_ = s.conn.SetReadDeadline(soon)
	}
	err := s.Cluster()
	if errors.Is(err, wire.ErrClusterDown) {
		return err
	}
	s.conn.timedOut = false
	s.conn.spoiled = err != nil
	return nil
}

func (s *redisSession) quit() {}
