// Package decide gives a target's next decision from the last one, the evidence and what
// the core has found out about it. Its functions are pure.
//
// In order: health that is someone else's is left alone; a drain beats all else; a probe
// that cannot run, or a source in trouble, keeps the health in force under a hold; and a
// verdict counts unless it is kept in.
package decide

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// AssumeAfter is how long an entry that was serving waits for its first pass, before it is
// called healthy without one. istiod sends it no traffic meanwhile.
const AssumeAfter = 200 * time.Millisecond

const (
	assumedMessage  = "was serving when it was opted in, and its probe has not passed yet"
	cameBackMessage = "is back in rotation without a pass, because nothing else of its service passes"
	foreignMessage  = "someone else wrote Healthy, and this entry has no probe but a connect to its ports: " +
		"set " + api.Probe + " to a probe to hand it over to pilot-status, or to " + api.ProbeNone + " to leave it to them"
)

// Input is all that a decision depends on.
type Input struct {
	Last     api.Decision
	Target   *api.Target
	Evidence api.Evidence
	// KeptIn is set while a failure may not take the target out. Hold says why, or is zero to leave the last hold.
	KeptIn bool
	Hold   api.Hold
	// Flapping keeps a target out although it passes, and ComesBack lets one in because its service fails open.
	Flapping, ComesBack bool
	// StartedAt is when the source began with the target.
	StartedAt, Now time.Time
}

// Inherit returns the decision that repeats what is stored.
func Inherit(stored api.Stored) api.Decision {
	return api.Decision{Health: stored.Health, Since: stored.Since, Generation: stored.Generation, Inherited: true, Hold: stored.Hold}
}

// Next returns the decision that follows. It is equal to the last unless it says something new.
func Next(in Input) api.Decision {
	verdict, hold := in.follow()
	if verdict.Status == health.Undecided && in.assumesHealth() {
		verdict = health.Verdict{Status: health.Healthy, Reason: health.Unproven, Message: assumedMessage}
	}
	last := in.Last
	same := !last.Inherited && verdict.Same(last.Health) && in.Target.Generation == last.Generation
	if verdict.Status == health.Undecided || same {
		last.Hold = hold
		return last
	}
	next := api.Decision{Health: verdict, Since: last.Since, Generation: in.Target.Generation, Hold: hold}
	if verdict.Status != last.Health.Status {
		next.Since = in.Now
	}
	return next
}

// follow returns the verdict that should be in force, which is Undecided to keep the present
// one, and the hold on it.
func (in Input) follow() (health.Verdict, api.Hold) {
	t := in.Target
	switch {
	case t.Owner == api.OwnerOther, t.Owner == api.OwnerIstiod && in.Evidence.Verdict.Status == health.Undecided:
		return health.Verdict{}, api.Hold{}
	case in.Last.Inherited && t.HasForeignHealth():
		return health.Verdict{}, api.Hold{Reason: health.InvalidProbe, Message: foreignMessage}
	case t.Drain != "" && t.Owner != api.OwnerIstiod:
		return health.Verdict{Status: health.Unhealthy, Reason: health.Drained, Message: t.Drain}, ptr.Deref(t.DrainOrder, api.DrainOrder{}).Problem
	case t.FollowsGateway() && t.Gateway.Reason == health.OtherNetwork:
		return *t.Gateway, api.Hold{Reason: t.Gateway.Reason, Message: t.Gateway.Message}
	case t.Problem.Active() && !t.FollowsGateway():
		return health.Verdict{}, t.Problem
	case in.Evidence.Trouble.Active():
		return health.Verdict{}, in.Evidence.Trouble
	case in.KeptIn:
		return health.Verdict{}, cmp.Or(in.Hold, in.keptHold())
	case in.Last.Health.Status == health.Healthy || in.wasServing():
		return in.whileIn()
	default:
		return in.whileOut()
	}
}

// GetsTraffic reports whether the target would lose traffic by its failure. Besides one that is
// healthy, that is a member whose service will enforce it once its first failure is let through.
func (in Input) GetsTraffic() bool {
	last := in.Last.Health
	noVerdict := last.Status == health.Undecided || last.Reason.IsHold()
	awaitsEnforcement := in.Target.Enforce && !in.Target.Enforced && noVerdict
	return last.Status == health.Healthy || awaitsEnforcement && in.Evidence.Verdict.Reason != health.Starting
}

// whileIn follows a target that is healthy. One pass keeps it in, whatever came before:
// a failure that was never stored owes no recovery.
func (in Input) whileIn() (health.Verdict, api.Hold) {
	switch e := in.Evidence; {
	case e.Pass.Status == health.Healthy:
		return e.Pass, api.Hold{}
	case e.Verdict.Status != health.Unhealthy:
		return health.Verdict{}, in.keptHold()
	case in.wasServing() && e.Failure.Fault != health.AgentReport:
		return health.Verdict{}, api.Hold{} // The guards have their say once it counts as healthy.
	case in.Flapping:
		return health.Damped(e.Verdict), api.Hold{}
	default:
		return e.Verdict, api.Hold{}
	}
}

// whileOut follows a target that is unhealthy, or has no health yet.
func (in Input) whileOut() (health.Verdict, api.Hold) {
	switch e := in.Evidence; {
	case e.Verdict.Status == health.Undecided, e.Verdict.Status == health.Healthy && e.Failure.Active():
		return health.Verdict{}, in.keptHold()
	case in.ComesBack && e.Verdict.Status == health.Unhealthy:
		back := health.Verdict{Status: health.Healthy, Reason: health.MassFailure, Message: cameBackMessage, ProbedAt: e.Verdict.ProbedAt}
		return back, api.NonePasses.Hold("", e.Verdict)
	case in.Flapping && !in.ComesBack:
		return health.Damped(e.Verdict), api.Hold{}
	default:
		return e.Verdict, api.Hold{}
	}
}

// keptHold returns the last hold, unless there is evidence against it. That is why a
// restart writes nothing.
func (in Input) keptHold() api.Hold {
	hold := in.Last.Hold
	probed := in.Evidence.Failure.Active() || in.Evidence.Pass.Status == health.Healthy
	couldNotProbe := hold.BarsProbe() || hold.Reason == health.ProberOverloaded
	if probed && couldNotProbe || !hold.Reason.IsHold() {
		return api.Hold{}
	}
	return hold
}

// wasServing reports whether the entry has no health yet, and would lose traffic for that.
func (in Input) wasServing() bool {
	t := in.Target
	return t.WasServing && len(t.Protected) > 0 && in.Last.Health.Status == health.Undecided &&
		(t.Owner == api.OwnerProber || t.Owner == api.OwnerAgent)
}

func (in Input) assumesHealth() bool {
	withoutPass := in.Evidence.Failure.Active() || in.Evidence.Trouble.Active() || in.Target.Problem.Active()
	return in.wasServing() && (withoutPass || in.Now.Sub(in.StartedAt) >= AssumeAfter)
}

// Transition returns the change from one decision to the next, if health, its reason or
// the hold's reason has changed.
func Transition(target *api.Target, last, next api.Decision, now time.Time) (api.Transition, bool) {
	changed := next.Health.Status != last.Health.Status || next.Health.Reason != last.Health.Reason || next.Hold.Reason != last.Hold.Reason
	return api.Transition{
		Key: target.Key, UID: target.UID, At: now,
		From: last.Health.Status, FromHold: last.Hold.Reason, Health: next.Health, Hold: next.Hold,
	}, changed
}
