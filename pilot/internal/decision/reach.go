package decision

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// reachEvery is the pause between two comparisons of this replica's reach with its peers'.
const reachEvery = 3 * time.Second

// reach finds out whether this replica is cut off: over the brake's threshold of the fleet
// fails for it, and not for its peers. It then gives its share up, since it could bring no
// entry back in. The sample is of the whole fleet, so the answer does not depend on the share.
type reach struct {
	cutOff bool
	// since is when the comparison that is under way began or begins, or zero if there is none.
	since time.Time
	// endedAt is when the last one ended.
	endedAt time.Time
}

// doubt asks for a comparison.
func (r *reach) doubt(now time.Time) {
	if r.since.IsZero() {
		r.since = now.Add(max(reachEvery-now.Sub(r.endedAt), 0))
	}
}

// checkReach moves the comparison along, and returns when it is next due.
func (c *Core) checkReach(now time.Time) (next time.Time) {
	r := &c.reach
	if r.since.IsZero() || now.Before(r.since) {
		return r.since
	}
	scope := api.FleetScope(api.KindEntry, api.OwnerProber)
	cutOff := c.surveys.Healthy(scope) > 0
	for _, byPeers := range [...]bool{false, true} {
		question := api.Question{Scope: scope, ByPeers: byPeers}
		survey := c.surveys.Survey(question)
		if cutOff && survey.Began.Before(r.since) {
			c.surveys.Request(question, api.Key{})
			return now.Add(alarmGrain)
		}
		// A small fleet is never over the threshold.
		failing := survey.OverThreshold || !survey.PassedBesides(api.Key{})
		cutOff = cutOff && failing != byPeers
	}

	if r.since, r.endedAt = (time.Time{}), now; cutOff {
		r.doubt(now)
	}
	if cutOff != r.cutOff {
		if r.cutOff = cutOff; cutOff {
			c.options.Log.Warn("most targets fail for this replica and pass for its peers, so it gives its share to them")
		} else {
			c.options.Log.Info("this replica reaches as much as its peers again, and takes its share back")
		}
		c.options.CutOff(cutOff)
	}
	return r.since
}
