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

// detail returns all that this replica knows of one object.
func (f *Fleet) detail(key api.Key, assign Assign) (Detail, bool) {
	r := f.find(key)
	if r == nil {
		return Detail{}, false
	}
	return f.detailOf(r, assign), true
}

func (f *Fleet) detailOf(r *record, assign Assign) Detail {
	key := r.key
	detail := Detail{Summary: f.summarize(r, assign), AnsweredBy: f.options.Self, StaleView: f.options.Stale()}
	for _, change := range r.changes() {
		detail.Transitions = append(detail.Transitions, transitionOf(change, detail.Owner))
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
		detail.Transitions = withDecided(detail.Transitions, seen.Transitions)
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
func (r *record) changes() api.History {
	if len(r.history) > 0 || r.stored.Health.Status == health.Undecided {
		return r.history
	}
	return api.History{api.NewChange(explain.StoredState(r.key.Kind, r.stored).Start, r.stored.Health, r.stored.Hold, "")}
}

// historyWith returns the history once next is stored. A new message alone is no transition.
func (r *record) historyWith(next api.Stored, now time.Time) api.History {
	last := r.stored
	if last.Health.Status == next.Health.Status && last.Health.Reason == next.Health.Reason && last.Hold.Reason == next.Hold.Reason {
		return r.history
	}
	return r.changes().With(api.NewChange(now, next.Health, next.Hold, ""), maxTransitions)
}

// withDecided prefers this replica's own decisions for the time that they cover: they
// have exact times, and include what is not stored yet.
func withDecided(stored []Transition, decided api.History) []Transition {
	if len(decided) == 0 {
		return stored
	}
	merged := slices.DeleteFunc(stored, func(t Transition) bool { return !t.At.Before(decided[0].At()) })
	for _, d := range decided {
		t := transitionOf(d, d.By())
		// A stored time is cut to the second, so the same transition can be in both lists.
		if n := len(merged) - 1; n >= 0 && merged[n].State == t.State && merged[n].Reason == t.Reason && merged[n].Hold.Reason == t.Hold.Reason {
			continue
		}
		merged = append(merged, t)
	}
	return merged[max(len(merged)-maxTransitions, 0):]
}

func transitionOf(change api.Change, by api.Owner) Transition {
	verdict := change.Health()
	return Transition{
		At:      change.At(),
		State:   stateOf(verdict),
		Reason:  cleanReason(verdict.Reason),
		Message: api.Clean(verdict.Message),
		Hold:    holdOf(change.Hold()),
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
