package decision

import (
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/guards"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
)

// comeBackAfter is how long a member must have failed before it comes back. Without it, of
// members that start together the first to fail would be let in before the others had passed.
const comeBackAfter = 5 * time.Second

// comesBack reports whether a member that is out only for being slow, for a 4xx or for flapping
// returns, because nothing else of its services passes.
func (c *Core) comesBack(t *tracked, e api.Evidence, now time.Time) bool {
	var triedAt time.Time
	switch {
	case t.Owner != api.OwnerProber, c.believes(t):
		return false
	case e.Passes() && t.own.penalty.Flapping():
		triedAt = e.Pass.ProbedAt
	case e.Verdict.Reason.IsFailure() && e.Failure.Fault.Mild():
		if due := e.Failure.Since.Add(comeBackAfter); now.Before(due) {
			c.wakeAt(t, due)
			return false
		}
		triedAt = e.Failure.Began
	default:
		return false
	}
	// A member that has begun to fail counts as passing until it is held, so a blip brings nothing back.
	mayServe := func(service api.Key) bool {
		return c.surveys.Passing(survey.Service(service)) > 0 || c.options.Endpoints(service, "").Loading
	}
	if slices.ContainsFunc(t.Protected, mayServe) {
		return false
	}
	w := window{since: triedAt, sinceForPeers: triedAt, latest: triedAt}
	return slices.ContainsFunc(guards.OthersServe(t.Target, c.fleet).Needs, func(need guards.Need) bool {
		return c.find(t, need, w) == unmet
	})
}
