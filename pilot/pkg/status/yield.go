package status

import (
	"slices"
	"time"
)

// A value that may yield, and was overwritten maxOverwrites times with less than overwriteGap
// between any two, is not repaired for yieldTime.
const (
	maxOverwrites = 4
	overwriteGap  = 20 * time.Second
	yieldTime     = 10 * time.Minute
)

// contest is the history of one producer's value that another writer overwrites. It is guarded
// by Queue.mu.
type contest struct {
	overwrites int
	last       time.Time
	// counted is the last write before the last overwrite, which tells that one from the next.
	counted time.Time
	// until is when the yield ends, or zero if there is none.
	until time.Time
}

// contestKey names a producer's value for a part.
type contestKey struct {
	part     *part
	producer int
}

// yield counts an overwrite of the values that p would repair, and reports whether any gave way.
func (a *attempt) yield(p plan) (yielded bool) {
	for _, value := range p.changing {
		if value.Yield != nil && a.overwritten(contestKey{a.part, slices.Index(a.values, value)}) {
			value.Yield()
			yielded = true
		}
	}
	return yielded
}

func (a *attempt) overwritten(key contestKey) (yields bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c, now, lastWrite := a.contests[key], time.Now(), a.part.pacing.LastWrite
	if a.part.news != a.news || c.overwrites > 0 && c.counted.Equal(lastWrite) && c.overwrites < maxOverwrites {
		return false
	}
	if now.Sub(c.last) > overwriteGap {
		c.overwrites = 0
	}
	c.overwrites, c.last, c.counted = c.overwrites+1, now, lastWrite
	yields = c.overwrites >= maxOverwrites
	if yields {
		c.until = now.Add(yieldTime)
	}
	a.contests[key] = c
	return yields
}

// withoutYieldedLocked returns the values of a part that are to be stored now. The queue's
// resync comes back for the others.
func (q *Queue) withoutYieldedLocked(p *part, now time.Time) []*Value {
	values := p.entry.values
	for producer, value := range values {
		key := contestKey{p, producer}
		c, contested := q.contests[key]
		switch {
		case !contested:
		case value != nil && now.Before(c.until):
			values = slices.Clone(values)
			values[producer] = nil
		case value == nil || now.Sub(c.last) > overwriteGap:
			delete(q.contests, key)
			p.rightAt = ""
		}
	}
	return values
}

// resumeLocked ends a yield, since the value is new and the other writer may have gone.
func (q *Queue) resumeLocked(key contestKey) {
	if c, contested := q.contests[key]; contested {
		c.until = time.Time{}
		q.contests[key] = c
	}
}
