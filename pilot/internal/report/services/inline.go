package services

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const notRouted = "istiod cannot route by this, but `pilot-status convert` prints manifests with which it can"

// Listed takes the inline endpoints of a ServiceEntry, or why it has none.
func (r *Reporter) Listed(serviceEntry api.Key, endpoints []api.Endpoint, problem api.Hold) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.touchLocked(serviceEntry)
	s.endpoints, s.problem = endpoints, problem
}

// Decided takes a decision about an inline endpoint.
func (r *Reporter) Decided(target *api.Target, decision *api.Decision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.decisions[target.Key] = *decision
	r.work.Mark(target.Placement.Key)
}

// Released forgets the decision about an inline endpoint.
func (r *Reporter) Released(key api.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.decisions, key)
}

// decisionLocked returns what is known of one endpoint.
func (r *Reporter) decisionLocked(endpoint api.Endpoint) api.Decision {
	if endpoint.Target == nil {
		return endpoint.Known
	}
	return r.decisions[endpoint.Target.Key]
}

// inlineLocked returns the zero Decision until every endpoint has been tried, so that a
// restart or a handover writes nothing.
func (r *Reporter) inlineLocked(s *service) (d api.Decision) {
	if s.problem.Active() {
		return cannotProbe(api.Hold{Reason: s.problem.Reason, Message: "nothing is probed: " + s.problem.Message})
	}
	var answering, failing int
	var firstFailure string
	for _, endpoint := range s.endpoints {
		switch of := r.decisionLocked(endpoint); {
		case of.Hold.Active():
			d.Hold = cmp.Or(d.Hold, api.Hold{Reason: of.Hold.Reason, Message: endpoint.Name + " cannot be judged: " + of.Hold.Message})
		case of.Health.Status == health.Undecided:
			return api.Decision{}
		case of.Health.Status == health.Healthy:
			answering++
		default:
			failing++
			firstFailure = cmp.Or(firstFailure, fmt.Sprintf("%.300s", endpoint.Name+" does not: "+of.Health.Message))
		}
	}
	d.Health = health.Verdict{Status: health.Healthy, Reason: health.Degraded}
	switch {
	case len(s.endpoints) == 0:
		return api.Decision{}
	case answering == 0 && failing == 0:
		return cannotProbe(d.Hold)
	case answering == 0:
		d.Health.Status, d.Health.Reason = health.Unhealthy, health.NoReadyReplicas
	case answering == len(s.endpoints):
		d.Health.Reason = health.ProbeSucceeded
	}
	parts := []string{fmt.Sprintf("%d of %d answer", answering, len(s.endpoints))}
	if failing > 0 {
		parts = append(parts, firstFailure)
	}
	d.Health.Message = strings.Join(append(parts, notRouted), "; ")
	return d
}

// cannotProbe keeps the stored health through trouble of our own. Trouble that only an
// edit can end replaces it, since it is no longer about anything.
func cannotProbe(hold api.Hold) api.Decision {
	d := api.Decision{Hold: hold}
	if hold.Reason == health.InvalidProbe || hold.Reason == health.AddressNotAllowed {
		d.Health = health.Verdict{Status: health.Unhealthy, Reason: hold.Reason, Message: hold.Message}
	}
	if hold.Reason == health.OtherNetwork {
		d.Health = health.Verdict{Status: health.Healthy, Reason: hold.Reason, Message: hold.Message}
	}
	return d
}
