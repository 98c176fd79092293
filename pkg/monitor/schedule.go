package monitor

import (
	"container/heap"
	"context"
	"runtime"
	"slices"
	"time"
)

const (
	// burst is the most attempts that start in one slot, in each lane. A backlog then
	// waits here, where no timeout runs, and not in the Go scheduler.
	burst = 512
	// longestWait is how long a target waits for room before that is reported.
	longestWait = 10 * time.Second

	noSockets  = "too many probes are running at once"
	hostIsBusy = "too many probes are running against this host"
)

// backlog holds the targets of one flow that are due. They all start in the one that
// names no host, and move to their host's only if that is busy, to let others pass.
type backlog[K comparable] struct {
	flow
	targets queue[K]
}

// Run probes until ctx ends, and returns when every attempt has. Call it once.
func (m *Monitor[K]) Run(ctx context.Context) error {
	defer m.stop()
	for alarm := time.Now(); m.wake.Wait(ctx, time.Until(alarm)); {
		// A goroutine that a timer wakes jumps the run queue. Going to the back of it
		// makes the stall clock see the delay that attempts see.
		runtime.Gosched()
		var batch []*worker[K]
		batch, alarm = m.take(ctx)
		for _, w := range batch {
			w.start.Raise()
		}
	}
	return nil
}

// take returns the workers whose attempts start now, and when to wake next.
func (m *Monitor[K]) take(ctx context.Context) ([]*worker[K], time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if !now.Before(m.slotEnd) {
		m.slotEnd = slotOf(now).Add(slot)
		m.started = [lanes]int{}
		m.markLongLocked(now)
		m.firsts.forget(now)
	}
	for len(m.scheduled) > 0 && !m.scheduled.top().due.After(now) {
		t := m.scheduled.top()
		heap.Pop(&m.scheduled)
		m.waitLocked(t, flow{tenant: t.tenant, lane: t.lane()})
	}
	before := len(m.running)
	m.takeTurnsLocked(ctx, now)
	batch := slices.Clone(m.running[before:])

	alarm := now.Add(time.Hour)
	if len(m.scheduled) > 0 {
		alarm = earlier(alarm, m.scheduled.top().due)
	}
	if len(m.turns) > 0 {
		m.preemptLocked()
		alarm = earlier(alarm, m.slotEnd)
	}
	if len(m.running) > 0 {
		alarm = earlier(alarm, now.Add(heartbeat))
	}
	m.clock.set(now, alarm)
	return batch, alarm
}

func (m *Monitor[K]) waitLocked(t *target[K], f flow) {
	b := m.backlogs[f]
	if b == nil {
		b = &backlog[K]{flow: f}
		m.backlogs[f] = b
		m.turns = append(m.turns, b)
	}
	heap.Push(&b.targets, t)
}

// takeTurnsLocked lets each backlog start one attempt in turn, until none can. Those
// that have waited longest for a start are left at the front.
func (m *Monitor[K]) takeTurnsLocked(ctx context.Context, now time.Time) {
	blocked := 0
	for i := 0; i < len(m.turns); i++ {
		switch b := m.turns[i]; {
		case m.startNextLocked(ctx, b, now):
			m.turns = append(m.turns, b)
		case len(b.targets) == 0:
			delete(m.backlogs, b.flow)
		default:
			m.turns[blocked] = b
			blocked++
		}
	}
	clear(m.turns[blocked:])
	m.turns = m.turns[:blocked]
}

// startNextLocked starts a backlog's next attempt, if the limits allow one.
func (m *Monitor[K]) startNextLocked(ctx context.Context, b *backlog[K], now time.Time) bool {
	for len(b.targets) > 0 && m.started[b.lane] < burst {
		t := b.targets.top()
		a := attempt[K]{target: t, check: t.check(), flow: t.flow(b.lane), sockets: m.socketsOf(t)}
		switch busy := !m.limits.hostHasRoom(a.flow); {
		case busy && b.flow != a.flow:
			heap.Pop(&b.targets)
			m.waitLocked(t, a.flow)
			continue
		case busy:
			a.obstacle = hostIsBusy
		case !m.limits.hasSockets(a.flow, a.sockets):
			a.obstacle = noSockets
		}
		if a.obstacle != "" {
			if now.Sub(t.due) < longestWait {
				return false
			}
			a.flow.host = ""
			a.sockets = 0
		}
		heap.Pop(&b.targets)
		m.started[b.lane]++
		m.assignLocked(ctx, a, now)
		return true
	}
	return false
}

// socketsOf lets a probe that needs more sockets than there are run alone.
func (m *Monitor[K]) socketsOf(t *target[K]) int {
	return min(t.check().Sockets(), m.limits.maxSockets)
}

// markLongLocked takes long attempts off their hosts' counts, so that a few paths that
// hang cannot keep the rest of a host from being probed.
func (m *Monitor[K]) markLongLocked(now time.Time) {
	for _, w := range m.running {
		if !w.long && now.Sub(w.began) >= long {
			m.limits.leaveHost(w.flow)
			w.long = true
			w.flow.host = ""
		}
	}
}

// preemptLocked ends one long attempt if a tenant is short of sockets while another has
// more: shares even out by themselves only as attempts end, and one may last an hour.
// It takes the richest tenant's newest, so that older ones still get their results.
func (m *Monitor[K]) preemptLocked() {
	// wanted is what the poorest tenant that is short of sockets would have with its next attempt.
	wanted := m.limits.maxSockets
	for _, b := range m.turns {
		if sockets := m.socketsOf(b.targets.top()); !m.limits.hasSockets(b.flow, sockets) {
			wanted = min(wanted, b.tenant.sockets+sockets)
		}
	}
	if wanted == m.limits.maxSockets {
		return
	}
	var victim *worker[K]
	for _, w := range m.running {
		has := w.flow.tenant.sockets
		if w.long && !w.ended && has-w.sockets >= wanted &&
			(victim == nil || has > victim.flow.tenant.sockets || has == victim.flow.tenant.sockets && w.began.After(victim.began)) {
			victim = w
		}
	}
	if victim != nil {
		victim.end()
	}
}
