package decision

import (
	"cmp"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/decide"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
	"github.com/pilot-status/pilot-status/pkg/health"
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
	// member is set while the target is healthy, and so can be a witness.
	member *survey.Member
	floors floorShare
	// newProbe is set once count has noted the present probe as new, until it is seen to have passed.
	newProbe bool
	// own is set while this replica looks after the target.
	own *own
}

type own struct {
	// source is nil for a target whose health is another controller's.
	source    Source
	startedAt time.Time
	// unproven is set when the probe has changed, and has not passed since.
	unproven bool
	changed  bool
	// failure is set while the target fails and is still in.
	failure *failure
}

func (c *Core) lookup(key api.Key) *api.Target {
	if t := c.targets.Get(key); t != nil {
		return t.Target
	}
	return nil
}

func (c *Core) put(target *api.Target) {
	if t := c.targets.Get(target.Key); t != nil && t.UID != target.UID {
		c.remove(target.Key)
	}
	t, within := c.targets.Get(target.Key), afterEdit
	if t == nil {
		// As a rule this is our own start, where the whole fleet keeps its phases.
		t, within = &tracked{Target: target}, 0
		c.targets.Put(target.Key, t)
	} else if t.own == nil {
		within = afterHandover
	}
	c.update(t, target, within)
}

func (c *Core) remove(key api.Key) {
	t := c.targets.Get(key)
	if t == nil {
		return
	}
	c.cancelTries(t.Target)
	c.release(t)
	c.leave(t)
	c.floors.replace(&t.floors, floorShare{})
	c.targets.Delete(key)
	c.options.Ledger.Delete(key)
}

func (c *Core) reshare() {
	var moved []*tracked
	for _, t := range c.targets.All() {
		if c.owns(t.Target) != (t.own != nil) {
			moved = append(moved, t)
		}
	}
	slices.SortFunc(moved, func(a, b *tracked) int { return a.Key.Compare(b.Key) })
	for _, t := range moved {
		c.inbox.progress()
		c.update(t, t.Target, afterHandover)
	}
}

func (c *Core) owns(target *api.Target) bool {
	return c.options.Share.Has(target.Placement())
}

// update gives a target its new version and its new owner, and keeps what evidence still applies.
func (c *Core) update(t *tracked, target *api.Target, within time.Duration) {
	last := t.Target
	edited := !last.Probe.Equal(target.Probe)
	if edited {
		c.cancelTries(last)
		t.newProbe = false // So count notes this edit, also if the target is no member until later.
	}
	if t.Target = target; !survey.SameScopes(last, target) {
		c.leave(t)
		t.newProbe = false // Its new services have not heard of it.
	}
	switch {
	case !c.owns(target):
		c.release(t)
		c.options.Ledger.PutOther(target)
		c.count(t, decide.Inherit(target.Stored))
	case t.own == nil, edited, !sameSubject(last, target):
		c.startOver(t, within, edited)
		c.evaluate(t, true)
	default:
		c.followStored(t)
		c.evaluate(t, true)
	}
	if t.member != nil && edited {
		t.member.Edited(time.Now())
	}
}

// sameSubject reports whether evidence on one target holds for another with the same probe.
func sameSubject(a, b *api.Target) bool {
	return a.Owner == b.Owner && a.Problem == b.Problem && a.Startup.Equal(b.Startup) &&
		((a.Drain == "") == (b.Drain == "") || b.Owner == api.OwnerIstiod)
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
func (c *Core) startOver(t *tracked, within time.Duration, edited bool) {
	source := c.options.Sources[t.Owner]
	if t.own == nil {
		t.own = &own{}
	} else if t.own.source != nil && t.own.source != source {
		t.own.source.Stop(t.Key)
	}
	t.own.source, t.own.unproven = source, edited || t.own.unproven
	decision := decide.Inherit(t.Stored)
	c.options.Ledger.PutOwn(t.Target, &decision)
	c.restart(t, decision, within)
}

// restart has the source begin again from a decision.
func (c *Core) restart(t *tracked, from api.Decision, within time.Duration) {
	t.own.startedAt, t.own.failure = time.Now(), nil
	if t.own.source == nil {
		return
	}
	proof := t.ProofOf(from.Health)
	start := api.Start{
		From: from.Health, Within: within, Mark: t.Mark(),
		Unproven: t.own.unproven || proof == api.ProofOutdated || from.Hold.Reason == health.Unproven,
	}
	if proof == api.ProofUnmarked && !start.Unproven {
		// Either a release without marks stored it, and taking it over is to cost no write, or the
		// probe was edited while no replica ran.
		start.Mark, start.Unproven = "", true
	}
	if t.WasServing && from.Health.Status == health.Undecided {
		start.From, start.AtOnce = health.Verdict{Status: health.Healthy}, true
		c.alarms.add(t.Key, t.own.startedAt.Add(decide.AssumeAfter))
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
	c.options.Ledger.PutOwn(t.Target, &decision)
	if t.Owner == api.OwnerProber && last.Health.Status != stored.Status && (stored.Status == health.Healthy || !stored.Reason.IsHold()) {
		c.restart(t, decision, afterEdit)
	}
}
