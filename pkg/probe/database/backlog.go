package database

import (
	"net"
	"sync"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
)

const (
	// maxUnanswered bounds the descriptors that are held, over all servers.
	maxUnanswered = 1024
	// maxUnansweredInARow bounds the attempts that a high failureThreshold gets at once.
	maxUnansweredInARow = 5
	minWait             = 30 * time.Second
	// maxWait bounds how long a recovery can stay hidden behind a proxy that never
	// ends the old connections.
	maxWait = 5 * time.Minute
)

// backlogs keeps attempts from piling up on a database. A server that sleeps or waits
// for a lock does not notice that its client has gone, so every attempt that timed out
// would take one more of its connections. Their sockets are kept instead, which shows
// when the server is done with them, and while it holds a few, attempts repeat the last
// finding and open no connection.
type backlogs struct {
	mu      sync.Mutex
	byVisit map[dial.ServerKey]backlog
	sockets int
}

// backlog is what one server still holds, oldest first.
type backlog []abandoned

type abandoned struct {
	conn    net.Conn
	at      time.Time
	finding dial.Finding
}

// standing returns the finding to repeat, if no new connection may be opened now. One more attempt
// gets through whenever the wait has doubled, so the connections grow only with the logarithm of the time.
func (u *backlogs) standing(v dial.ServerKey, rules health.Rules) (dial.Finding, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	b := u.byVisit[v]
	if len(b) == 0 {
		return dial.Finding{}, false
	}
	newest := b[len(b)-1]
	wait := max(newest.at.Sub(b[0].at), minWait)
	if newest.finding.Outcome == health.Failed {
		// One connection that is stuck must not count as several failures.
		if len(b) < min(max(rules.FailureThreshold, 3), maxUnansweredInARow) {
			return dial.Finding{}, false
		}
		wait = min(wait, maxWait)
	}
	return newest.finding, time.Since(newest.at) < wait
}

// add takes over a connection on which the server owes an answer.
func (u *backlogs) add(v dial.ServerKey, conn net.Conn, f dial.Finding) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.sockets == maxUnanswered {
		_ = conn.Close()
		return
	}
	if u.byVisit == nil {
		u.byVisit = map[dial.ServerKey]backlog{}
	}
	u.byVisit[v] = append(u.byVisit[v], abandoned{conn, time.Now(), f})
	u.sockets++
	for _, a := range u.byVisit[v] {
		_ = a.conn.SetDeadline(time.Now().Add(dial.ForgetAfter)) // If it is closed, the read says so.
	}
	go func() {
		_, _ = conn.Read(make([]byte, 1)) // However it ends, the server owes nothing more.
		u.drop(v, conn)
	}()
}

// drop closes one connection to a server. Given nil it closes all, as when a later attempt has ended in another way.
func (u *backlogs) drop(v dial.ServerKey, only net.Conn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	held := u.byVisit[v]
	delete(u.byVisit, v)
	for _, a := range held {
		if only == nil || a.conn == only {
			_ = a.conn.Close()
			u.sockets--
		} else {
			u.byVisit[v] = append(u.byVisit[v], a)
		}
	}
}
