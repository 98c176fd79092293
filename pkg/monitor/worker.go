package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pkg/internal/sockets"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// maxIdleWorkers bounds the goroutines that are kept for reuse.
const maxIdleWorkers = burst

// worker is a goroutine that makes one attempt after another. Its context serves them
// all, so that an attempt can be ended and yet costs no context of its own.
type worker[K comparable] struct {
	start  wake.Signal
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
	t := a.target
	a.began = now
	a.due = t.due
	a.stalled = m.clock.read(now)
	a.counts = !t.next.After(now)
	// A witness has to show that a new connection gets through, which an old one does not.
	if a.counts && !t.state.Starting() {
		a.kept = t.kept
	}
	if t.changed {
		t.quick = quickRechecks
	}
	w := m.idleWorkerLocked(ctx)
	w.attempt = a
	w.index = len(m.running)
	m.running = append(m.running, w)
	t.worker = w
	t.witness = false
	t.changed = false
	t.rechecking = t.rechecking && !a.counts
	t.tenant.users++
	m.limits.addSockets(t.tenant, a.sockets)
	m.limits.enterHost(a.flow)
}

// idleWorkerLocked takes a worker that is idle, or else starts one.
func (m *Monitor[K]) idleWorkerLocked(ctx context.Context) *worker[K] {
	if last := len(m.idle) - 1; last >= 0 {
		w := m.idle[last]
		m.idle = slices.Delete(m.idle, last, last+1)
		return w
	}
	own, cancel := context.WithCancel(ctx)
	w := &worker[K]{start: wake.NewSignal(), cancel: cancel}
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
	t := w.target
	last := len(m.running) - 1
	m.running[last].index = w.index
	m.running[w.index] = m.running[last]
	m.running = slices.Delete(m.running, last, last+1)
	m.limits.addSockets(t.tenant, -w.sockets)
	m.releaseLocked(t.tenant)
	wasBusy := m.limits.leaveHost(w.flow)
	if len(m.turns) > 0 && (wasBusy || w.ended) {
		m.wake.Raise()
	}
	t.worker = nil
	w.attempt = attempt[K]{}
	if !t.deleted {
		m.scheduleLocked(t)
	}
	if w.ended || len(m.idle) >= maxIdleWorkers {
		return false
	}
	m.idle = append(m.idle, w)
	return true
}
