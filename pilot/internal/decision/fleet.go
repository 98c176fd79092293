package decision

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// fleet is what the guards see of the core.
type fleet struct {
	*survey.Surveys
	core *Core
}

func (f fleet) Unchecked(service api.Key) bool { return f.core.options.Unchecked(service) }

func (f fleet) HasPeers() bool { return f.core.peers.Exist() }

func (f fleet) Floor(of string) (healthy, members int) {
	count := f.core.floors[of]
	return count.healthy, count.members
}

// count enters a target in its scopes and under its floors, as the decision on it demands.
// For another replica's target, that decision is what is stored.
func (c *Core) count(t *tracked, decision api.Decision) {
	healthy := decision.Health.Status == health.Healthy
	checked := t.Owner == api.OwnerAgent || t.Owner == api.OwnerProber && t.Probe != nil && !barsProbe(decision.Hold)
	if !healthy || !checked || t.Drain != "" {
		c.leave(t)
	} else {
		if t.member == nil {
			t.member = c.surveys.Join(t.Target)
		}
		proof := t.ProofOf(decision.Health)
		proven := decision.Hold.Reason != health.Unproven && proof != api.ProofOutdated
		c.surveys.SetProven(t.member, t.Target, proven)
		// The first news of a probe that may be new counts as an edit, which this process may have started too late to see.
		newProbe := !proven || proof == api.ProofUnmarked
		if newProbe && !t.newProbe {
			t.member.Edited(time.Now())
		}
		t.newProbe = newProbe
	}

	// A member is healthy for a floor only when that is both decided and stored. Then a
	// failure is never stored ahead of the recovery that made room for it.
	share := floorShare{floors: t.Floors, healthy: healthy && t.Stored.Health.Status == health.Healthy}
	if t.Drain != "" {
		share = floorShare{}
	}
	c.floors.replace(&t.floors, share)
}

// barsProbe reports whether a hold says that the target cannot be probed at all.
func barsProbe(hold api.Hold) bool {
	return hold.Reason == health.InvalidProbe || hold.Reason == health.AddressNotAllowed
}

func (c *Core) leave(t *tracked) {
	if t.member != nil {
		c.surveys.Leave(t.member)
		t.member = nil
	}
}

// floorCounts counts the members under each floor.
type floorCounts map[string]struct{ members, healthy int }

// floorShare is what one target adds to the counts.
type floorShare struct {
	floors  []api.Floor
	healthy bool
}

func (f floorCounts) replace(present *floorShare, next floorShare) {
	f.add(next, +1)
	f.add(*present, -1)
	*present = next
}

func (f floorCounts) add(share floorShare, sign int) {
	for _, floor := range share.floors {
		count := f[floor.Of]
		if count.members += sign; share.healthy {
			count.healthy += sign
		}
		if f[floor.Of] = count; count.members == 0 {
			delete(f, floor.Of)
		}
	}
}
