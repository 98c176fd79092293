package inspect

import (
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// maxTransitions bounds one object's history.
const maxTransitions = 20

// detailOf returns all that this replica has seen of one object.
func (f *Fleet) detailOf(r *record, assign Assign) Detail {
	key := r.key
	detail := Detail{Summary: f.summarize(r, assign), AnsweredBy: f.options.Self, StaleView: f.options.Stale()}
	for _, change := range r.changes() {
		detail.Transitions = append(detail.Transitions, r.transitionOf(change, detail.Owner))
	}
	if isGateway(key.Kind) {
		detail.GatewayPods = f.gatewayPods(key)
	}
	if target, ok := f.options.Target(key); ok {
		detail.Probe, detail.ProbeSource = probeOf(target), api.Clean(target.Source)
	}
	if seen, ok := f.options.Detail(key); ok && detail.Replica == f.options.Self {
		detail.Last, detail.Samples = attemptOf(seen.Last), attemptsOf(seen.Samples)
		detail.AgentConnected = seen.AgentConnected
		detail.Transitions = r.withDecided(detail.Transitions, seen.Transitions)
	}
	return detail
}

func probeOf(target *api.Target) string {
	if target.Probe == nil {
		return ""
	}
	return api.Clean(target.Probe.String())
}

// changes returns the stored values that were seen, of which there is at least the present one.
func (r *record) changes() []explain.State {
	if len(r.history) > 0 || r.stored.Health.Status == health.Undecided {
		return r.history
	}
	return []explain.State{explain.StoredState(r.key.Kind, r.stored)}
}

// historyWith returns the history once next is stored. A new message alone is no transition.
func (r *record) historyWith(stored api.Stored, now time.Time) []explain.State {
	next := explain.State{Start: now, Health: stored.Health, Hold: stored.Hold}
	if next.Same(explain.State{Health: r.stored.Health, Hold: r.stored.Hold}) {
		return r.history
	}
	return latest(slices.Concat(r.changes(), []explain.State{next}))
}

func latest[T any](history []T) []T { return history[max(len(history)-maxTransitions, 0):] }

// withDecided prefers this replica's own decisions for the time that they cover: they
// have exact times, and include what is not stored yet.
func (r *record) withDecided(stored []Transition, decided api.History) []Transition {
	if len(decided) == 0 {
		return stored
	}
	merged := slices.DeleteFunc(stored, func(t Transition) bool { return !t.At.Before(decided[0].At) })
	for _, d := range decided {
		t := r.transitionOf(explain.State{Start: d.At, Health: d.Health, Hold: d.Hold}, d.By)
		// A stored time is cut to the second, so the same transition can be in both lists.
		if n := len(merged) - 1; n >= 0 && merged[n].State == t.State && merged[n].Reason == t.Reason && merged[n].Hold.Reason == t.Hold.Reason {
			continue
		}
		merged = append(merged, t)
	}
	return latest(merged)
}

func (r *record) transitionOf(state explain.State, by api.Owner) Transition {
	look := lookOfHealth(r.subject(), state.Health, state.Hold)
	return Transition{
		At:      state.Start.UTC(),
		State:   stateOf(state.Health),
		Reason:  cleanReason(state.Health.Reason),
		Message: api.Clean(state.Health.Message),
		Hold:    holdOf(state.Hold),
		Failure: failureOf(look, state.Health, state.Hold),
		Look:    look,
		By:      by,
	}
}

func attemptOf(result health.Result) Attempt {
	if result.Start.IsZero() {
		return Attempt{}
	}
	return Attempt{
		At:        result.Start.UTC(),
		LatencyMS: milliseconds(result.Latency),
		Outcome:   result.Outcome.String(),
		Reason:    result.Reason,
		Message:   api.Clean(result.Message),
	}
}

func attemptsOf(samples []api.Sample) []Attempt {
	var attempts []Attempt
	for _, sample := range samples {
		attempts = append(attempts, Attempt{At: sample.At.UTC(), LatencyMS: milliseconds(sample.Latency), Outcome: sample.Outcome.String()})
	}
	return attempts
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
