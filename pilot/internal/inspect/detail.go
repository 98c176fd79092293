package inspect

import (
	"slices"
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// maxTransitions bounds one object's history.
const maxTransitions = 20

// detail returns all that this replica has seen of an object, with what describe says of it.
func (f *Fleet) detail(key api.Key) (Detail, bool) {
	r := f.find(key)
	if r == nil {
		return Detail{}, false
	}
	_, assign := f.options.Split()
	detail := Detail{Summary: f.summarize(r, assign), Members: r.members(), AnsweredBy: f.options.Self, StaleView: f.options.Stale()}
	seen := f.seen(&detail.Summary)
	detail.Transitions = r.transitions(detail.Owner, seen.Decision)
	detail.Last = attemptOf(seen.Last)
	detail.Samples = attemptsOf(seen.Samples)
	detail.AgentConnected = seen.AgentConnected
	detail.GatewayPods = f.gatewayPods(key)

	s := explain.Situation{Subject: r.subject(), View: r.view}
	if target, known := f.options.Target(key); known {
		s.Target = target
		detail.Probe = probeOf(target)
		detail.ProbeSource = api.Clean(target.Source)
	}
	if entry, isEntry := r.object.(*istiov1.WorkloadEntry); isEntry {
		f.options.Ask(func(m *mesh.Mesh) { s.Routes = explain.RoutesOf(m, entry) })
		s.Routes = slices.DeleteFunc(s.Routes, func(route explain.Route) bool { return route.Service.Deleted })
	}
	for _, route := range s.Routes {
		detail.Services = append(detail.Services, route.Service.String())
	}
	detail.Traffic = s.Traffic()
	for _, step := range s.Next() {
		detail.Next = append(detail.Next, api.Clean(step))
	}
	return detail, true
}

// seen returns what only the replica that probes an object knows, and nothing on any other.
func (f *Fleet) seen(s *Summary) (seen api.Detail) {
	if s.Replica == f.options.Self {
		seen, _ = f.options.Detail(s.Key())
	}
	return seen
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

// transitions returns the stored values, and then a flip that this replica has decided and not stored yet.
func (r *record) transitions(owner api.Owner, decided api.Decision) (all []Transition) {
	for _, stored := range r.changes() {
		all = append(all, r.transitionOf(stored, owner))
	}
	if status := decided.Health.Status; status != health.Undecided && status != r.stored.Health.Status && !decided.Inherited {
		all = append(all, r.transitionOf(explain.State{Start: decided.Since, Health: decided.Health, Hold: decided.Hold}, owner))
	}
	return latest(all)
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
		LatencyMS: float64(result.Latency.Microseconds()) / 1000,
		Outcome:   result.Outcome.String(),
		Reason:    result.Reason,
		Message:   api.Clean(result.Message),
	}
}

func attemptsOf(samples []health.Result) []Attempt {
	var attempts []Attempt
	for _, sample := range samples {
		attempts = append(attempts, attemptOf(sample))
	}
	return attempts
}
