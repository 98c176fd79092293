package decision

import (
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// count enters a target in its scopes and under its floors, as the decision on it demands.
// For another replica's target, that decision is what is stored. failing says that this
// replica's attempts on it fail.
func (c *Core) count(t *tracked, decision api.Decision, failing bool) {
	healthy := decision.Health.Status == health.Healthy
	// A probe goes on without its credential, so members that share a missing Secret still vouch for each other.
	lacksCredential := decision.Hold.Reason == health.InvalidProbe && t.Probe.HasCredential()
	canTry := t.Owner == api.OwnerAgent || t.Probe != nil && (failing || lacksCredential || !decision.Hold.BarsProbe())
	switch {
	// A pass counts only once it is stored, or a failure could be stored ahead of it and empty the service.
	case !healthy, !canTry, t.Drain != "", !mesh.StandingOfTarget(t.Target).InRotation:
		c.surveys.Set(t.member, survey.Out, failing)
	case decision.Health.Reason.IsHold(), !decision.Hold.AllowsPass() && !lacksCredential:
		c.surveys.Set(t.member, survey.Held, failing)
	default:
		c.surveys.Set(t.member, survey.Passing, failing)
	}

	// A member is healthy for a floor only when that is both decided and stored. Then a
	// failure is never stored ahead of the recovery that made room for it.
	var share floorShare
	if t.Drain == "" {
		share = floorShare{floors: t.Floors, healthy: healthy && t.Stored.Health.Status == health.Healthy && !t.Hidden}
	}
	c.floors.add(share, +1)
	c.floors.add(t.floors, -1)
	t.floors = share
}

// floorCounts counts the members under each floor.
type floorCounts map[string]struct{ members, healthy int }

// floorShare is what one target adds to the counts.
type floorShare struct {
	floors  []api.Floor
	healthy bool
}

func (f floorCounts) under(of string) (healthy, members int) { return f[of].healthy, f[of].members }

func (f floorCounts) add(share floorShare, sign int) {
	for _, floor := range share.floors {
		count := f[floor.Of]
		count.members += sign
		if share.healthy {
			count.healthy += sign
		}
		f[floor.Of] = count
		if count.members == 0 {
			delete(f, floor.Of)
		}
	}
}
