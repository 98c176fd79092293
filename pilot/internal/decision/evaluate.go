package decision

import (
	"cmp"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/decide"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/guards"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// evaluate takes one target from evidence to decision: the source gives the evidence, an
// inquiry finds out what a failure may do, decide gives the decision, the ledger keeps it and
// Decided stores it. retargeted has the decision handed on even if it is the same.
func (c *Core) evaluate(t *tracked, retargeted bool) {
	in := decide.Input{Target: t.Target, Now: time.Now()}
	if t.own.source != nil {
		in.Evidence = t.own.source.Evidence(t.Key)
	}
	if t.FollowsGateway() && t.Drain == "" {
		in.Evidence = c.gatewayEvidence(t, in.Now)
	}
	if in.Evidence.Final && in.Evidence.Verdict.Same(t.Stored.Health) {
		c.startOver(t, 0)
		in.Evidence = api.Evidence{}
	}
	in.Last, _ = c.options.Ledger.Decision(t.Key)
	in.StartedAt = t.own.startedAt
	t.own.penalty = t.damping().Decay(t.own.penalty, in.Now)

	if in.GetsTraffic() {
		c.weighFailure(t, &in)
	} else {
		t.own.inquiry = nil
		in.ComesBack = c.comesBack(t, in.Evidence, in.Now)
	}
	t.chargeFall(in.Evidence.Failure, in.Now)
	in.Flapping = t.own.penalty.Flapping()

	next := decide.Next(in)
	next.Role = t.sight(in)
	c.count(t, next, in.Evidence.Fails())
	if next != in.Last || retargeted {
		c.publish(t, in.Last, next, in.Now)
	}
	c.followUp(t, in, next)
}

// weighFailure says whether the failure of a target that gets traffic, if it has one, is kept in.
func (c *Core) weighFailure(t *tracked, in *decide.Input) {
	e := in.Evidence
	if !e.Fails() {
		t.own.inquiry = nil
		return
	}
	c.count(t, in.Last, true)
	if t.own.inquiry == nil || !t.own.inquiry.since.Equal(e.Failure.Since) {
		t.own.inquiry = &inquiry{since: e.Failure.Since}
		c.hastenFellows(t.Key)
	}
	t.own.troubled().failed(e.Failure, in.Now)
	hasVerdict := e.Verdict.Status == health.Unhealthy
	c.inquire(t, guards.Subject{
		Target:      t.Target,
		Failure:     e.Failure,
		Proven:      t.proven() || in.Last.CameBack(),
		Believed:    c.believes(t),
		NeededUntil: t.own.overload.neededUntil,
		Fleet:       c.fleet,
		Now:         in.Now,
	}, hasVerdict)

	switch {
	case !hasVerdict:
	case t.own.inquiry.phase != confirmed:
		in.KeptIn = true
		in.Hold = c.holdOf(t, e.Verdict, in.Last.Hold, in.Now)
	default:
		t.own.fell = in.Last.Health.Reason == health.ProbeSucceeded && t.Probe != nil
		t.own.overload.fellMildly = e.Failure.Fault.Mild()
	}
}

// chargeFall adds a fall to the damping penalty once it has lasted as long as the usual rechecks
// take. A shorter restart is noticed only through a kept connection, and that must not cost it minutes.
func (t *tracked) chargeFall(failure api.Failure, now time.Time) {
	if !t.own.fell || !failure.Active() || t.Probe == nil {
		t.own.fell = false
		return
	}
	rules := t.Probe.Rules()
	rechecksTake := time.Duration(rules.FailureThreshold-1) * min(cmp.Or(rules.Recheck, rules.Period), rules.Period)
	// Attempts fall on a grid, so they can be a little less than a recheck apart.
	if failure.Ended.Sub(failure.Since) >= rechecksTake*9/10 {
		t.own.penalty = rules.Damping.Fall(t.own.penalty, now)
		t.own.fell = false
	}
}

// followUp does what a decision calls for, besides storing it.
func (c *Core) followUp(t *tracked, in decide.Input, next api.Decision) {
	e := in.Evidence
	wasIn := in.Last.Health.Status == health.Healthy
	isIn := next.Health.Status == health.Healthy
	if isIn && next.Health.Same(e.Pass) {
		t.passed = t.Probe
	}
	assumeAt := in.StartedAt.Add(decide.AssumeAfter)
	switch {
	case t.WasServing && next.Health.Status == health.Undecided && in.Now.Before(assumeAt):
		c.wakeAt(t, assumeAt)
	case next.Health.Reason == health.Flapping && t.Probe != nil:
		// A steady pass is no news to the source, but it ends flapping.
		c.wakeAt(t, in.Now.Add(t.Probe.Rules().Period))
	case !isIn:
	case !wasIn:
		if in.ComesBack || t.own.overload != nil {
			t.own.troubled().returned(in.ComesBack, e.Passes(), in.Now)
		}
		if e.Fails() {
			c.mark(t.Key) // It has come in without a pass, so now the guards have a say.
		}
	case e.Pass.Status == health.Healthy && e.Verdict.Status == health.Unhealthy:
		c.restart(t, next, 0) // A failure that was kept in owes no run of passes.
	}
}

func (c *Core) believes(t *tracked) bool { return t.Unbraked || c.options.Brake.Threshold <= 0 }

func (c *Core) publish(t *tracked, last, next api.Decision, now time.Time) {
	c.options.Ledger.Put(t.Target, &next)
	if transition, changed := decide.Transition(t.Target, last, next, now); changed {
		c.options.Transition(transition)
	}
	if next.Inherited && (t.Owner == api.OwnerIstiod || t.Owner == api.OwnerOther) {
		// The health is not ours; only a hold of ours is to be removed.
		c.options.Decided(t.Target, &api.Decision{Inherited: true})
	} else {
		c.options.Decided(t.Target, &next)
	}
}
