package decision

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/decide"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/guards"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// failure is what has been gathered on one api.Failure of a target that is in.
type failure struct {
	since    time.Time
	memory   guards.Memory
	opinions api.Opinions
	// asking is set while peers are being asked, and reachedVerdict once thresholds are met.
	asking, reachedVerdict bool
	alarm                  time.Time
}

// evaluate takes one target from evidence to decision: the source gives the evidence, the
// guards rule on it, decide gives the decision, the ledger keeps it and Decided stores it.
// retargeted says that the target has changed, so that the decision is handed on in any case.
func (c *Core) evaluate(t *tracked, retargeted bool) {
	now := time.Now()
	last, _ := c.options.Ledger.Decision(t.Key)
	var evidence api.Evidence
	if t.own.source != nil {
		evidence = t.own.source.Evidence(t.Key)
	}
	if evidence.Final && evidence.Verdict.Same(t.Stored.Health) {
		c.startOver(t, 0, false)
		last, evidence = decide.Inherit(t.Stored), api.Evidence{}
	}
	passed, in := evidence.Pass.Status == health.Healthy, last.Health.Status == health.Healthy
	wasHeld := t.own.failure != nil && t.own.failure.reachedVerdict
	t.own.unproven = t.own.unproven && !passed

	ruling := c.rule(t, last, evidence, now)
	next := decide.Next(decide.Input{Last: last, Target: t.Target, Evidence: evidence, Ruling: ruling, StartedAt: t.own.startedAt, Now: now})
	c.count(t, next)
	if next != last || retargeted {
		c.publish(t, last, next, now)
	}

	switch stillIn := next.Health.Status == health.Healthy; {
	case in && passed && t.Owner == api.OwnerProber && (wasHeld || evidence.Verdict.Status == health.Unhealthy):
		c.restart(t, next, 0) // The failure was never stored, so thresholds and damping forget it.
	case !in && stillIn && evidence.Failure.Active():
		c.mark(t.Key) // It has just come to count as healthy, so now the guards have a say.
	case in && t.member != nil, !in && !stillIn:
		c.meet(t, ruling.Needs)
	}
	if ruling.ByPeers {
		c.reach.doubt(now)
	}
}

// rule asks the guards, and remembers what they need of the failure for next time.
func (c *Core) rule(t *tracked, last api.Decision, evidence api.Evidence, now time.Time) guards.Ruling {
	subject := guards.Subject{
		Target: t.Target, In: last.Health.Status == health.Healthy, Held: last.Hold, Evidence: evidence,
		Fleet: fleet{c.surveys, c}, Replica: c.options.Replica, Brake: c.options.Brake, Now: now,
	}
	failing := subject.In && evidence.Failure.Active() && !evidence.Trouble.Active()
	if failing && barsProbe(last.Hold) {
		last.Hold = api.Hold{} // The attempt has shown that it can be probed.
	}
	// The guards count on the subject being in its own scopes.
	if c.count(t, last); t.member != nil {
		t.member.SetFailing(failing)
	}
	if !failing {
		if t.own.failure = nil; subject.In {
			return guards.Ruling{}
		}
		return guards.Check(c.options.Guards, subject)
	}
	f := t.own.failure
	if f == nil || !f.since.Equal(evidence.Failure.Since) {
		f = &failure{since: evidence.Failure.Since}
		t.own.failure = f
	}
	subject.Opinions, subject.Memory = f.opinions, f.memory
	ruling := guards.Check(c.options.Guards, subject)
	f.memory, f.reachedVerdict = ruling.Memory, evidence.Verdict.Status == health.Unhealthy
	return ruling
}

func (c *Core) publish(t *tracked, last, next api.Decision, now time.Time) {
	if transition, changed := decide.Transition(t.Target, last, next, now); changed {
		c.options.Ledger.PutOwn(t.Target, &next, transition)
		c.options.Transition(transition)
	} else {
		c.options.Ledger.PutOwn(t.Target, &next)
	}
	if next.Inherited && (t.Owner == api.OwnerIstiod || t.Owner == api.OwnerOther) {
		// The health is not ours; only a hold of ours is to be removed.
		c.options.Decided(t.Target, &api.Decision{Inherited: true})
	} else {
		c.options.Decided(t.Target, &next)
	}
}
