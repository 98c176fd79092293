package decision

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// leastNeeded is the shortest time for which a member counts as needed.
const leastNeeded = 5 * time.Minute

// overload remembers that a service fails without a member that is slow, or answers with a 4xx
// such as 429. The member is then needed for as long again as that has gone on. So it is tried
// out of rotation ever more rarely, and one that has hung in the meantime still goes out in the end.
type overload struct {
	// fellMildly is set if the member last went out for such a fault.
	fellMildly         bool
	since, neededUntil time.Time
	// cameBackAt is when it last returned because nothing else passed, and troubledAt when it last failed or returned.
	cameBackAt, troubledAt time.Time
}

// troubled returns the overload of a target that has had trouble.
func (o *own) troubled() *overload {
	if o.overload == nil {
		o.overload = &overload{}
	}
	return o.overload
}

// returned notes that the member is back. One return for want of others may be any outage. It shows
// an overload if the member passed while it was idle, or if the same has happened just before.
func (o *overload) returned(forWantOfOthers, passes bool, now time.Time) {
	shown := forWantOfOthers && (passes || now.Sub(o.cameBackAt) < leastNeeded)
	goesOn := now.Sub(o.neededUntil) < leastNeeded
	o.troubledAt = now
	if forWantOfOthers {
		o.cameBackAt = now
	}
	if !o.fellMildly || !shown && !goesOn {
		return
	}
	if !goesOn {
		o.since = now
	}
	o.neededUntil = now.Add(max(leastNeeded, now.Sub(o.since)))
}

// failed notes a failure while the member gets traffic. If it had coped for a while before
// that, the overload was over.
func (o *overload) failed(failure api.Failure, now time.Time) {
	if failure.Since.Sub(o.troubledAt) > leastNeeded {
		*o = overload{}
	}
	o.troubledAt = now
}

// resume takes up an overload that a stored hold tells of.
func (o *overload) resume(now time.Time) {
	if !now.Before(o.neededUntil) {
		*o = overload{fellMildly: true, since: now, neededUntil: now.Add(leastNeeded), troubledAt: now}
	}
}
