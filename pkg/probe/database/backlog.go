package database

import (
	"net"
	"slices"
	"sync"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/socket"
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
	byVisit map[dial.ServerKey]*backlog
	sockets int
	swept   time.Time
}

// backlog is what one server still holds, oldest first.
type backlog struct {
	attempts []abandoned
	finding  dial.Finding
}

type abandoned struct {
	conn net.Conn
	at   time.Time
}

// standing returns the finding to repeat, if no new connection may be opened now.
func (u *backlogs) standing(v dial.ServerKey, rules health.Rules) (dial.Finding, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	now := time.Now()
	if now.Sub(u.swept) > maxWait {
		u.swept = now
		for other, b := range u.byVisit {
			u.dropLocked(other, func(a abandoned) bool { return now.Sub(b.newest()) > dial.ForgetAfter || !socket.Idle(a.conn) })
		}
	}
	u.dropLocked(v, func(a abandoned) bool { return !socket.Idle(a.conn) })
	if b := u.byVisit[v]; b != nil && b.full(rules, now) {
		return b.finding, true
	}
	return dial.Finding{}, false
}

func (b *backlog) newest() time.Time { return b.attempts[len(b.attempts)-1].at }

// full lets one more attempt through whenever the wait has doubled, so the connections
// grow only with the logarithm of the time.
func (b *backlog) full(rules health.Rules, now time.Time) bool {
	wait := max(b.newest().Sub(b.attempts[0].at), minWait)
	if b.finding.Outcome == health.Failed {
		// One connection that is stuck must not count as several failures.
		if len(b.attempts) < min(max(rules.FailureThreshold, 3), maxUnansweredInARow) {
			return false
		}
		wait = min(wait, maxWait)
	}
	return now.Sub(b.newest()) < wait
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
		u.byVisit = map[dial.ServerKey]*backlog{}
	}
	if u.byVisit[v] == nil {
		u.byVisit[v] = &backlog{}
	}
	socket.KeepAlive(conn, net.KeepAliveConfig{Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 3}) // so that the connection ends if the host does
	b := u.byVisit[v]
	b.attempts = append(b.attempts, abandoned{conn, time.Now()})
	b.finding = f
	u.sockets++
}

// clear forgets a server on which a later attempt has ended in another way.
func (u *backlogs) clear(v dial.ServerKey) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.dropLocked(v, func(abandoned) bool { return true })
}

func (u *backlogs) dropLocked(v dial.ServerKey, ended func(abandoned) bool) {
	b := u.byVisit[v]
	if b == nil {
		return
	}
	b.attempts = slices.DeleteFunc(slices.Clone(b.attempts), func(a abandoned) bool {
		if !ended(a) {
			return false
		}
		_ = a.conn.Close()
		u.sockets--
		return true
	})
	if len(b.attempts) == 0 {
		delete(u.byVisit, v)
	}
}
