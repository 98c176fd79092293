package monitor

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	// hostAttempts is the most attempts that run against one host, long ones aside.
	hostAttempts = 64
	// long is the age, just past the default timeout, at which an attempt stops counting
	// against its host and may be ended to make room for another tenant.
	long = 1100 * time.Millisecond
)

// lane keeps apart those of a tenant's targets that must not delay each other.
type lane uint8

const (
	// slowLane has the targets whose last attempt timed out or was long.
	slowLane lane = iota
	promptLane
	// urgentLane has the attempts that a decision is waiting for.
	urgentLane
	lanes
)

// socketsPerFree is how many sockets a tenant may hold for each one that it leaves free. Alone,
// it reaches 3/4 of the limit in the slow lane, 7/8 in the prompt and 15/16 in the urgent
// one. So a newcomer finds room, and tenants that all want more approach equal shares.
func (l lane) socketsPerFree() int { return [lanes]int{slowLane: 3, promptLane: 7, urgentLane: 15}[l] }

// tenant is the account of one tenant. It lasts while it has targets or attempts.
type tenant struct {
	name    string
	users   int
	sockets int
	// retries is its budget of early attempts on targets that are out.
	retries *rate.Limiter
	// crowdBusy says when each crowd's reservations of first attempts will have been used.
	crowdBusy [crowds]time.Time
}

// flow names the attempts of one lane of one tenant against one host.
type flow struct {
	tenant *tenant
	lane   lane
	// host is empty for attempts that count against none.
	host string
}

// limits counts what running attempts hold, and says whether one more may start.
type limits struct {
	maxSockets, sockets int
	// Hosts and flows without attempts have no entry.
	byHost map[string]int
	byFlow map[flow]int
}

func (l *limits) hasSockets(f flow, sockets int) bool {
	free := l.maxSockets - l.sockets
	return sockets <= free && f.tenant.sockets < f.lane.socketsPerFree()*free
}

// hostHasRoom shares a host as hasSockets shares the sockets: a flow leaves as many
// attempts to others as it has itself.
func (l *limits) hostHasRoom(f flow) bool {
	running := l.byHost[f.host]
	return running < hostAttempts/2 || l.byFlow[f] < hostAttempts-running
}

// addSockets counts sockets, or with a negative number gives them back.
func (l *limits) addSockets(t *tenant, sockets int) {
	l.sockets += sockets
	t.sockets += sockets
}

func (l *limits) enterHost(f flow) {
	if f.host != "" {
		l.byHost[f.host]++
		l.byFlow[f]++
	}
}

// leaveHost reports whether the host was busy enough for an attempt to be waiting.
func (l *limits) leaveHost(f flow) bool {
	if f.host == "" {
		return false
	}
	decrement(l.byFlow, f)
	return decrement(l.byHost, f.host) >= hostAttempts/2
}

// decrement returns the count as it was.
func decrement[K comparable](counts map[K]int, key K) int {
	count := counts[key]
	if count == 1 {
		delete(counts, key)
	} else {
		counts[key] = count - 1
	}
	return count
}
