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
	set  []alarm
	next time.Time
}

type alarm struct {
	key api.Key
	at  time.Time
}

func (a *alarms) add(key api.Key, at time.Time) {
	a.set, a.next = append(a.set, alarm{key, at}), api.Sooner(a.next, at)
}

func (a *alarms) ring(now time.Time, wake func(api.Key)) {
	if a.next.IsZero() || now.Before(a.next) {
		return
	}
	a.next = time.Time{}
	a.set = slices.DeleteFunc(a.set, func(one alarm) bool {
		if now.Before(one.at) {
			a.next = api.Sooner(a.next, now.Add(max(one.at.Sub(now), alarmGrain)))
			return false
		}
		wake(one.key)
		return true
	})
}
