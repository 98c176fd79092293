package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pkg/internal/sockets"
)

// maxIdleWorkers bounds the goroutines that are kept for reuse.
const maxIdleWorkers = burst

// worker is a goroutine that makes one attempt after another. Its context serves them
// all, so that an attempt can be ended and yet costs no context of its own.
type worker[K comparable] struct {
	start  chan struct{}
	cancel context.CancelFunc

	// The rest is guarded by Monitor.mu.
	attempt[K]
	// ended is set once the context is cancelled. The worker then makes no further attempt.
	ended bool
	// index is its place in Monitor.running.
	index int
}

func (w *worker[K]) end() {
	w.ended = true
	w.cancel()
}

// assignLocked gives an attempt its share of the limits and a worker, which waits for a start.
func (m *Monitor[K]) assignLocked(ctx context.Context, a attempt[K], now time.Time) {
	var w *worker[K]
	if last := len(m.idle) - 1; last >= 0 {
		w, m.idle[last], m.idle = m.idle[last], nil, m.idle[:last]
	} else {
		w = m.newWorker(ctx)
	}
	t := a.target
	a.began, a.due, a.stalled, a.counts = now, m.epoch.Add(t.due), m.clock.read(now), t.next <= now.Sub(m.epoch)
	// A witness has to show that a new connection gets through, which an old one does not.
	if a.counts && !t.state.Starting() {
		a.kept = t.kept
	}
	if t.changed {
		t.quick = quickRechecks
	}
	w.attempt, w.index = a, len(m.running)
	m.running = append(m.running, w)
	t.worker, t.witness, t.changed, t.rechecking = w, false, false, t.rechecking && !a.counts
	t.tenant.users++
	m.limits.addSockets(t.tenant, a.sockets)
	m.limits.enterHost(a.flow)
}

func (m *Monitor[K]) newWorker(ctx context.Context) *worker[K] {
	own, cancel := context.WithCancel(ctx)
	w := &worker[K]{start: make(chan struct{}, 1), cancel: cancel}
	own = sockets.Reusable(sockets.WithLimit(own, func(n int) bool { return m.grant(w, n) }))
	m.workers.Go(func() {
		defer cancel()
		for range w.start {
			if !m.makeAttempt(ctx, own, w) || !m.finish(w) {
				return
			}
		}
	})
	return w
}

// grant gives a running attempt n more sockets, if its tenant's share has room for them.
func (m *Monitor[K]) grant(w *worker[K], n int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	// What has been started goes ahead of what waits, whatever its lane.
	if w.target == nil || !m.limits.hasSockets(flow{tenant: w.flow.tenant, lane: urgentLane}, n) {
		return false
	}
	w.sockets += n
	m.limits.addSockets(w.flow.tenant, n)
	return true
}

// stop ends the workers and closes the kept connections.
func (m *Monitor[K]) stop() {
	m.mu.Lock()
	for _, w := range slices.Concat(m.running, m.idle) {
		close(w.start)
	}
	for _, t := range m.targets {
		t.closeKept()
	}
	m.mu.Unlock()
	m.workers.Wait()
}

// finish gives back what an attempt held and schedules its target's next. It reports
// whether the worker is kept.
func (m *Monitor[K]) finish(w *worker[K]) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	t, last := w.target, len(m.running)-1
	m.running[w.index], m.running[last].index = m.running[last], w.index
	m.running[last], m.running = nil, m.running[:last]
	m.limits.addSockets(t.tenant, -w.sockets)
	m.releaseLocked(t.tenant)
	if wasBusy := m.limits.leaveHost(w.flow); len(m.turns) > 0 && (wasBusy || w.ended) {
		m.wakeScheduler()
	}
	t.worker, w.attempt = nil, attempt[K]{}
	if !t.deleted {
		m.scheduleLocked(t)
	}
	if w.ended || len(m.idle) >= maxIdleWorkers {
		return false
	}
	m.idle = append(m.idle, w)
	return true
}
