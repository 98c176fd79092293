package decision

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
)

// reachEvery is the pause between two comparisons of this replica's reach with its peers'.
const reachEvery = 3 * time.Second

// reach finds out whether this replica is cut off: most of the fleet fails here, and passes for
// its peers. It then gives its share up, since it could bring no entry back in. The sample is
// of the whole fleet, so the answer does not depend on the share.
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
	failsHere, known := c.fleetFails(false)
	failsForPeers := false
	if known && failsHere {
		failsForPeers, known = c.fleetFails(true)
	}
	if !known {
		return now.Add(alarmGrain)
	}
	cutOff := failsHere && !failsForPeers

	r.since = time.Time{}
	r.endedAt = now
	if cutOff {
		r.doubt(now)
	}
	if cutOff == r.cutOff {
		return r.since
	}
	r.cutOff = cutOff
	if cutOff {
		c.options.Log.Warn("most targets fail for this replica and pass for its peers, so it gives its share to them")
	} else {
		c.options.Log.Info("this replica reaches as much as its peers again, and takes its share back")
	}
	c.options.CutOff(cutOff)
	return r.since
}

// fleetFails reports whether most of the fleet has failed since the comparison began, or all of
// a small one. If that is not known yet, it asks.
func (c *Core) fleetFails(byPeers bool) (fails, known bool) {
	question := survey.Question{Scope: survey.Fleet(api.KindEntry, api.OwnerProber), ByPeers: byPeers}
	if c.surveys.In(question.Scope) == 0 {
		return false, true
	}
	answer := c.surveys.Latest(question)
	if answer.Began.Before(c.reach.since) {
		c.surveys.Request(question, api.Key{})
		return false, false
	}
	return answer.OverThreshold || len(answer.Passed) == 0, true
}
