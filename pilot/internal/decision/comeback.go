package decision

import (
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/guards"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// comeBackAfter is how long a member must have failed before it comes back. Without it, of
	// members that start together the first to fail would be let in before the others had passed.
	comeBackAfter = 5 * time.Second
	// leastNeeded is the shortest time for which a member counts as needed.
	leastNeeded = 5 * time.Minute
)

// comesBack reports whether a member that is out only for being slow, for a 4xx or for flapping
// returns, because nothing else of its services passes.
func (c *Core) comesBack(t *tracked, e api.Evidence, now time.Time) bool {
	var triedAt time.Time
	switch fault := e.Failure.Fault; {
	case t.Owner != api.OwnerProber, c.believes(t):
		return false
	case e.Passes() && t.own.penalty.Flapping():
		triedAt = e.Pass.ProbedAt
	case e.Verdict.Reason.IsFailure() && (fault == health.Slowness || fault == health.ClientError):
		if due := e.Failure.Since.Add(comeBackAfter); now.Before(due) {
			c.wakeAt(t, due)
			return false
		}
		triedAt = e.Failure.Began
	default:
		return false
	}
	// A member that has begun to fail counts as passing until it is held, so a blip brings nothing back.
	if slices.ContainsFunc(t.Protected, func(service api.Key) bool { return c.surveys.Passing(survey.Service(service)) > 0 }) {
		return false
	}
	w := window{since: triedAt, sinceForPeers: triedAt, latest: triedAt}
	return slices.ContainsFunc(guards.OthersServe(t.Target, fleet{c.surveys, c}).Needs, func(need guards.Need) bool {
		return c.find(t, need, w) == unmet
	})
}

// overload remembers that a member is slow under load and fine when idle, and that its service
// fails without it. It is then needed for as long again as that has gone on. So it is tried out
// of rotation ever more rarely, and one that has hung in the meantime still goes out in the end.
type overload struct {
	// wasSlow is set if the member last went out for being slow.
	wasSlow            bool
	since, neededUntil time.Time
}

// returned notes that the member is back with a pass, by itself or because nothing else passed.
func (o *overload) returned(forWantOfOthers bool, now time.Time) {
	goesOn := now.Sub(o.neededUntil) < leastNeeded
	if !o.wasSlow || !goesOn && !forWantOfOthers {
		return
	}
	if !goesOn {
		o.since = now
	}
	o.neededUntil = now.Add(max(leastNeeded, now.Sub(o.since)))
}
