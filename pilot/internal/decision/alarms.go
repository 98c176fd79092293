package decision

import (
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// alarmGrain is the least time between two passes over the alarms.
const alarmGrain = 50 * time.Millisecond

// alarms has the targets that wait for a time. An alarm that is no longer wanted costs only
// an evaluation.
type alarms struct {
	set  []*own
	next time.Time
}

// wakeAt has a target evaluated no later than at a time, unless that is zero. A target has one
// alarm, so each evaluation asks again for the times that it needs.
func (c *Core) wakeAt(t *tracked, at time.Time) {
	if at.IsZero() {
		return
	}
	if t.own.alarm.IsZero() {
		c.alarms.set = append(c.alarms.set, t.own)
	}
	t.own.alarm = api.Sooner(t.own.alarm, at)
	c.alarms.next = api.Sooner(c.alarms.next, at)
}

func (c *Core) ringAlarms(now time.Time) {
	a := &c.alarms
	if a.next.IsZero() || now.Before(a.next) {
		return
	}
	a.next = time.Time{}
	a.set = slices.DeleteFunc(a.set, func(o *own) bool {
		if now.Before(o.alarm) {
			a.next = api.Sooner(a.next, now.Add(max(o.alarm.Sub(now), alarmGrain)))
			return false
		}
		o.alarm = time.Time{}
		c.mark(o.of.Key)
		return true
	})
}
