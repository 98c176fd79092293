package mesh

import (
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// State is where a member stands. Every count and every word that is shown comes from it.
type State string

// The values of State.
const (
	Passing State = "passing"
	// KeptIn is failing, and gets traffic all the same: a hold keeps it in, or it is not enforced.
	KeptIn State = "failing but kept in"
	Out    State = "out"
	// Drained is in rotation nonetheless if nothing enforces the drain.
	Drained State = "drained"
	// Pending has no result to go by: none so far, or a hold says that it cannot be judged.
	Pending State = "pending"
	// Unchecked has not opted in, and nobody vouches for it.
	Unchecked State = "unchecked"
)

// Standing is what an entry's own conditions, annotations and labels make of it, in any service.
type Standing struct {
	State State
	// InRotation is set unless istiod leaves it out for its health or for a label.
	InRotation bool
	// Enforced is set when istiod routes by its health.
	Enforced bool
	// Status is that of its Healthy condition.
	Status health.Status
	// Hold is the reason of its hold, if it has one.
	Hold health.Reason
}

// StandingOf returns the standing of an entry. Membership.Checked says whether it is checked.
func StandingOf(entry *istiov1.WorkloadEntry, checked bool) Standing {
	return StandingOfTarget(&api.Target{
		Checked:  checked,
		Enforced: api.Enforced(entry),
		Draining: IsDraining(entry),
		Hidden:   IsHidden(entry),
		Stored:   api.ReadIstio(entry.Status.GetConditions()),
	})
}

// StandingOfTarget returns the standing of an entry that has been resolved.
func StandingOfTarget(t *api.Target) Standing {
	s := StandingByHealth(t.Stored.Health, t.Stored.Hold, t.Enforced)
	switch {
	case t.Draining:
		s.State = Drained
		s.InRotation = false
	case t.Hidden:
		s.InRotation = false
		if s.State == Passing || s.State == KeptIn {
			s.State = Out
		}
	case !t.Checked && (s.State != Passing || t.Stored.Ours()):
		s.State = Unchecked
	}
	return s
}

// StandingByHealth returns the standing of something checked whose labels play no part.
func StandingByHealth(verdict health.Verdict, hold api.Hold, enforced bool) Standing {
	return Standing{
		State:      stateOf(verdict, hold, enforced),
		InRotation: !enforced || verdict.Status == health.Healthy,
		Enforced:   enforced,
		Status:     verdict.Status,
		Hold:       hold.Reason,
	}
}

func stateOf(verdict health.Verdict, hold api.Hold, enforced bool) State {
	healthy := verdict.Status == health.Healthy
	unhealthy := verdict.Status == health.Unhealthy
	// A member that is in on trust, and not for a pass, has a hold's reason as its own.
	onTrust := verdict.Reason.IsHold() && verdict.Reason != health.Disputed
	switch {
	case healthy && hold.AllowsPass() && !onTrust:
		return Passing
	case unhealthy && verdict.Reason == health.Drained:
		return Drained
	case unhealthy && enforced:
		return Out
	case unhealthy, hold.Failing() && (healthy || !enforced):
		return KeptIn
	default:
		return Pending
	}
}
