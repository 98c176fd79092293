package monitor

import "time"

const (
	// slot is the grain of the schedule. Attempts that start together share their
	// wake-ups, which cost more than the attempts do.
	slot = 25 * time.Millisecond
	// phaseGrain is the least time between two phases of a period.
	phaseGrain = 4 * slot
	// heartbeat is the longest that the scheduler sleeps while attempts are running.
	heartbeat = 50 * time.Millisecond
	// jitter is how late the scheduler may wake on a machine that is merely busy.
	jitter = 20 * time.Millisecond
)

// onPhase returns the first time after now at which a target with this hash is due.
func onPhase(hash uint64, period time.Duration, now time.Time) time.Time {
	period = max(period.Truncate(slot), slot)
	phase := (time.Duration(hash%uint64(period/slot)) * slot).Truncate(phaseGrain)
	return now.Add(period - (time.Duration(now.UnixNano())+period-phase)%period)
}

// slotOf returns the start of the slot that t is in. Unlike Truncate, it keeps the
// monotonic reading.
func slotOf(t time.Time) time.Time { return t.Add(-time.Duration(t.UnixNano()) % slot) }

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// stallClock adds up the time in which this process did not get to run, going by how
// late the scheduler wakes.
type stallClock struct {
	// alarm is when the scheduler means to wake.
	alarm time.Time
	lost  time.Duration
}

// read includes a stall that the scheduler has not woken from yet: after a pause, an
// attempt's deadline may well fire first.
func (c *stallClock) read(now time.Time) time.Duration {
	if c.alarm.IsZero() {
		return c.lost
	}
	return c.lost + max(now.Sub(c.alarm)-jitter, 0)
}

// set notes that the scheduler is awake at now, and will next wake at alarm.
func (c *stallClock) set(now, alarm time.Time) { c.lost, c.alarm = c.read(now), alarm }
