// Package decide gives a target's next decision from the last one, the evidence and the
// guards' ruling. Its functions are pure.
//
// In order: health that is someone else's is left alone; a drain beats all else; a probe
// that cannot run, or a source in trouble, keeps the health in force under a hold; and a
// verdict counts if the guards allow it.
package decide

import (
	"cmp"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/guards"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// AssumeAfter is how long an entry that was serving waits for its first pass, before it is
// called healthy without one. istiod sends it no traffic meanwhile.
const AssumeAfter = 200 * time.Millisecond

const (
	assumedMessage = "was serving when it was opted in, and its probe has not passed yet"
	foreignMessage = "someone else wrote Healthy, and this entry has no probe but a connect to its ports: " +
		"set " + api.Probe + " to a probe to hand it over to pilot-status, or to " + api.ProbeNone + " to leave it to them"
)

// Input is all that a decision depends on.
type Input struct {
	Last     api.Decision
	Target   *api.Target
	Evidence api.Evidence
	Ruling   guards.Ruling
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
	next, generation := in.Last, in.Target.Generation
	next.Hold = hold
	if verdict.Status == health.Undecided || !next.Inherited && verdict.Same(next.Health) && generation == next.Generation {
		return next
	}
	if verdict.Status != next.Health.Status {
		next.Since = in.Now
	}
	next.Health, next.Generation, next.Inherited = verdict, generation, false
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
		return health.Verdict{Status: health.Unhealthy, Reason: health.Drained, Message: t.Drain}, api.Hold{}
	case t.Problem.Active():
		return health.Verdict{}, t.Problem
	case in.Evidence.Trouble.Active():
		return health.Verdict{}, in.Evidence.Trouble
	case in.Last.Health.Status == health.Healthy || in.wasServing():
		return in.whileIn()
	default:
		return in.whileOut()
	}
}

// whileIn follows a target that gets traffic. One pass keeps it in, whatever came before:
// a failure that was never stored owes no recovery.
func (in Input) whileIn() (health.Verdict, api.Hold) {
	e, ruling := in.Evidence, in.Ruling
	switch {
	case e.Pass.Status == health.Healthy:
		return e.Pass, api.Hold{}
	case e.Verdict.Status != health.Unhealthy, ruling.Action == guards.Wait && !ruling.Overdue:
		return health.Verdict{}, in.keptHold()
	case ruling.Action == guards.Wait:
		return health.Verdict{}, cmp.Or(in.keptHold(), ruling.Hold)
	case ruling.Action == guards.Hold:
		return health.Verdict{}, ruling.Hold
	case in.wasServing() && e.Failure.Kind != api.Reported:
		return health.Verdict{}, api.Hold{} // The guards rule once it counts as healthy.
	default:
		return cmp.Or(e.Damped, e.Verdict), api.Hold{}
	}
}

// whileOut follows a target that is unhealthy, or has no health yet.
func (in Input) whileOut() (health.Verdict, api.Hold) {
	switch e := in.Evidence; {
	case e.Damped.Status != health.Undecided && !in.Ruling.Undamped:
		return e.Damped, api.Hold{}
	case e.Verdict.Status == health.Undecided, e.Verdict.Status == health.Healthy && e.Failure.Active():
		return health.Verdict{}, in.keptHold()
	default:
		return e.Verdict, api.Hold{}
	}
}

// keptHold returns the last hold, unless there is evidence against it. That is why a
// restart writes nothing.
func (in Input) keptHold() api.Hold {
	hold := in.Last.Hold
	probed := in.Evidence.Failure.Active() || in.Evidence.Pass.Status == health.Healthy
	couldNotProbe := hold.Reason == health.InvalidProbe || hold.Reason == health.AddressNotAllowed || hold.Reason == health.ProberOverloaded
	if probed && couldNotProbe || !hold.Reason.IsHold() {
		return api.Hold{}
	}
	return hold
}

// wasServing reports whether the entry has no health yet, and would lose traffic for that.
func (in Input) wasServing() bool {
	t := in.Target
	return t.WasServing && len(t.Services) > 0 && in.Last.Health.Status == health.Undecided &&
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
		Key: target.Key, UID: target.UID, At: now, By: target.Owner,
		From: last.Health.Status, FromHold: last.Hold.Reason, Health: next.Health, Hold: next.Hold,
	}, changed
}
