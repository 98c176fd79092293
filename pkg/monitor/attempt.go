package monitor

import (
	"context"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// attempt is one run of a target's probe.
type attempt[K comparable] struct {
	target *target[K]
	check  *probe.Check
	// kept makes the attempt, if it is not nil.
	kept       Kept
	due, began time.Time
	// flow and sockets are what it holds of the limits.
	flow    flow
	sockets int
	// counts is unset for an attempt that is made only as a witness.
	counts bool
	long   bool
	// obstacle, if not empty, says why there is no room for it. It is then only reported.
	obstacle string
	// stalled is the reading of the stall clock at the start.
	stalled time.Duration
}

// makeAttempt makes a worker's attempt under its own context, and reports it. It returns false,
// with no report, once the Monitor's context has ended.
func (m *Monitor[K]) makeAttempt(ctx, own context.Context, w *worker[K]) bool {
	result := m.probe(own, w)
	if ctx.Err() != nil {
		return false
	}
	// The target waits for its next attempt only after this one is reported, which
	// keeps its reports in order.
	if report, current := m.conclude(w, result); current {
		m.metrics.concluded(w.check.Protocol(), report.Result)
		m.options.Report(report)
	}
	return true
}

func (m *Monitor[K]) probe(ctx context.Context, w *worker[K]) health.Result {
	if w.obstacle != "" {
		return void(health.Result{Start: time.Now()}, w.obstacle)
	}
	m.metrics.lag.Observe(time.Since(w.due).Seconds())
	m.metrics.inFlight.Inc()
	defer m.metrics.inFlight.Dec()
	if w.kept != nil {
		return w.kept.Probe(ctx)
	}
	return m.options.Probe(ctx, w.check)
}

// conclude adds a result to its target's state. It also reports whether the target
// was still being monitored.
func (m *Monitor[K]) conclude(w *worker[K], result health.Result) (Report[K], bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t, rules, now := w.target, w.check.Rules(), time.Now()
	switch {
	case t.deleted:
		return Report[K]{}, false
	case w.ended && result.Outcome != health.Passed:
		result = void(result, noSockets)
	case result.Outcome == health.Failed && m.clock.read(now)-w.stalled > rules.Timeout/4:
		result = void(result, "this process was paused or short of CPU")
	case result.Partial && result.Alive() && (t.once || t.state.OutForDead()):
		result.Outcome = health.Passed
		result.Reason = health.ProbeSucceeded
		result.Message = w.check.PassMessage() + " (checked without its credential)"
	}
	if result.Outcome == health.Void {
		t.slow = t.slow || w.long
	} else {
		t.slow = w.long || result.Reason == health.Timeout
		t.silent = result.Fault == health.Silence
	}
	if w.counts {
		before := t.state
		t.state = before.Step(rules, result)
		// An attempt that outlasts its period is not the scheduler's lag.
		t.next = later(now, m.nextLocked(&w.attempt, before, result, now))
	}
	if t.once {
		t.worker = nil // The attempt is over, so there is nothing to end.
		m.deleteLocked(t.key)
	}
	return Report[K]{Key: t.key, Result: result, Verdict: t.state.Verdict()}, true
}

func void(result health.Result, cause string) health.Result {
	return health.Result{Outcome: health.Void, Reason: health.ProberOverloaded, Message: "could not probe: " + cause, Start: result.Start, Latency: result.Latency}
}
