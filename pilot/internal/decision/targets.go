package decision

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/decide"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// How soon a target with stored health is probed after its probe has changed, and after it
// has come from another replica, with thousands of others.
const (
	afterEdit     = 500 * time.Millisecond
	afterHandover = 3 * time.Second
)

// tracked is a target with the core's working state. Its decision is in the ledger.
type tracked struct {
	*api.Target
	// passed is the last probe that is known to have passed on the target.
	passed *probe.Check
	member *survey.Member
	floors floorShare
	// own is set while this replica looks after the target.
	own *own
}

type own struct {
	of *tracked
	// source is nil for a target whose health is another controller's.
	source    Source
	startedAt time.Time
	// inquiry is set while the target fails and gets traffic.
	inquiry *inquiry
	// marked is set while the target waits to be evaluated, and alarm is when it next will.
	alarm  time.Time
	marked bool
	// fell is set from when the target goes out until that is added to its penalty, or forgiven.
	fell    bool
	penalty health.Penalty
	// overload is nil until the target has had trouble, as most never do.
	overload *overload
	// roleWantedAt is when a new Sighting was last asked for.
	roleWantedAt time.Time
}

// proven reports whether the target's probe, if it has one, has passed on it.
func (t *tracked) proven() bool { return t.Probe == nil || t.Probe.Equal(t.passed) }

// damping is off for a target that we do not probe. An agent damps its own reports.
func (t *tracked) damping() health.Damping {
	if t.Probe == nil {
		return health.Damping{}
	}
	return t.Probe.Rules().Damping
}

func (c *Core) put(target *api.Target) {
	if t := c.targets[target.Key]; t != nil && t.UID != target.UID {
		c.remove(target.Key)
	}
	switch t := c.targets[target.Key]; {
	case t == nil:
		// As a rule this is our own start, where the whole fleet keeps its phases.
		c.targets[target.Key] = &tracked{Target: target}
		c.update(c.targets[target.Key], target, 0)
	case t.own == nil:
		c.update(t, target, afterHandover)
	default:
		c.update(t, target, afterEdit)
	}
}

func (c *Core) remove(key api.Key) {
	t := c.targets[key]
	if t == nil {
		return
	}
	c.cancelTries(t.Target)
	c.release(t)
	c.surveys.Leave(t.member)
	c.floors.add(t.floors, -1)
	delete(c.targets, key)
	c.options.Ledger.Delete(key)
}

func (c *Core) reshare() {
	var moved []*tracked
	for _, t := range c.targets {
		if c.options.Share.Has(t.Placement) != (t.own != nil) {
			moved = append(moved, t)
		}
	}
	slices.SortFunc(moved, func(a, b *tracked) int { return a.Key.Compare(b.Key) })
	for _, t := range moved {
		c.inbox.progress()
		c.update(t, t.Target, afterHandover)
	}
}

// update gives a target its new version and its new owner, and keeps what evidence still applies.
func (c *Core) update(t *tracked, target *api.Target, within time.Duration) {
	last := t.Target
	t.Target = target
	edited := !last.Probe.Equal(target.Probe)
	if edited {
		c.cancelTries(last)
	}
	if !t.proven() && target.HasPassed() {
		t.passed = target.Probe
	}
	joined := c.join(t)
	// A True under another probe is an edit too, which this process may have started too late to see.
	if edited || joined && !t.proven() && target.Stored.Health.Status == health.Healthy {
		t.member.Edited(time.Now())
	}

	switch {
	case !c.options.Share.Has(t.Placement):
		c.release(t)
		c.options.Ledger.Put(target, nil)
		c.count(t, decide.Inherit(target.Stored), false)
	case t.own == nil, edited, !sameSubject(last, target):
		c.startOver(t, within)
		c.evaluate(t, true)
	default:
		c.followStored(t)
		c.evaluate(t, true)
	}
}

// join puts a target in its scopes, and reports whether they are new to it. It leaves the old
// ones last, so that a scope which it stays in keeps what it knows.
func (c *Core) join(t *tracked) bool {
	last := t.member
	scopes := survey.AppendScopes(make([]survey.Scope, 0, 8), t.Target) // With that room, they stay on the stack.
	if last != nil && last.IsIn(scopes) {
		return false
	}
	t.member = c.surveys.Join(t.Key, scopes)
	if last != nil {
		c.surveys.Set(t.member, last.Standing(), false)
		c.surveys.Leave(last)
	}
	return true
}

// sameSubject reports whether evidence on one target holds for another with the same probe.
func sameSubject(a, b *api.Target) bool {
	sameDrain := (a.Drain == "") == (b.Drain == "") || b.Owner == api.OwnerIstiod
	return a.Owner == b.Owner && a.Problem == b.Problem && ptr.Equal(a.Gateway, b.Gateway) && a.Startup.Equal(b.Startup) && sameDrain
}

func (c *Core) release(t *tracked) {
	if t.own == nil {
		return
	}
	if t.own.source != nil {
		t.own.source.Stop(t.Key)
	}
	t.own = nil
	c.options.Released(t.Key)
}

// startOver drops all evidence, and goes on from what is stored.
func (c *Core) startOver(t *tracked, within time.Duration) {
	source := c.options.Sources[t.Owner]
	if t.own == nil {
		t.own = &own{of: t}
	} else if t.own.source != nil && t.own.source != source {
		t.own.source.Stop(t.Key)
	}
	t.own.source = source
	t.own.penalty = t.damping().Resume(t.Stored.Health, time.Now())
	if t.Stored.Hold.Cause() == api.Overloaded {
		t.own.troubled().resume(time.Now())
	}
	decision := decide.Inherit(t.Stored)
	c.options.Ledger.Put(t.Target, &decision)
	c.restart(t, decision, within)
}

// restart has the source begin again from a decision.
func (c *Core) restart(t *tracked, from api.Decision, within time.Duration) {
	t.own.startedAt = time.Now()
	t.own.inquiry = nil
	if t.own.source == nil {
		return
	}
	start := api.Start{From: from.Health, Within: within}
	if t.WasServing && from.Health.Status == health.Undecided {
		start.From = health.Verdict{Status: health.Healthy}
		start.AtOnce = true
	}
	t.own.source.Start(t.Target, start)
}

// followStored takes over what another writer, such as the last replica, has stored, for as
// long as this one has decided nothing itself.
func (c *Core) followStored(t *tracked) {
	last, _ := c.options.Ledger.Decision(t.Key)
	stored := t.Stored.Health
	erased := stored.Status == health.Undecided && (t.Owner == api.OwnerProber || t.Owner == api.OwnerAgent)
	if !last.Inherited || erased { // Keeping the decision puts back what was erased.
		return
	}
	decision := decide.Inherit(t.Stored)
	decision.Hold = cmp.Or(last.Hold, decision.Hold)
	c.options.Ledger.Put(t.Target, &decision)
	isVerdict := stored.Status == health.Healthy || !stored.Reason.IsHold()
	if t.Owner == api.OwnerProber && last.Health.Status != stored.Status && isVerdict {
		t.own.penalty = t.damping().Resume(stored, time.Now())
		c.restart(t, decision, afterEdit)
	}
}
