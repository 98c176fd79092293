package backoff

import (
	"log/slog"
	"time"
)

const (
	firstRepairDelay = 250 * time.Millisecond
	// MaxRepairDelay is the longest that a repair may be put off.
	MaxRepairDelay = 30 * time.Second
	// contestedAfter is how many repairs in a row mean that another writer disagrees.
	contestedAfter = 3
)

// Contest spaces the writes that put back what another writer has undone on one object. It
// is told only of writes that succeed.
type Contest struct {
	// LastWrite is when the object was last written, as a repair or not.
	LastWrite time.Time
	repairs   int // in a row
}

// Repaired counts a repair, and warns once of a contest. The attributes name the object.
func (c *Contest) Repaired(log *slog.Logger, attributes ...any) {
	c.repairs++
	if c.repairs == contestedAfter {
		log.Warn("another writer keeps changing this object; backing off", attributes...)
	}
}

// RepairAt returns when the next repair may be written, which is at most limit after the last write.
func (c *Contest) RepairAt(limit time.Duration) time.Time {
	return c.LastWrite.Add(Delay(c.repairs, firstRepairDelay, limit))
}

// Expire forgets a contest that has been over for a while.
func (c *Contest) Expire(now time.Time) {
	if !c.IsRecent(now) {
		c.repairs = 0
	}
}

// IsRecent reports whether a repair now would continue a contest.
func (c *Contest) IsRecent(now time.Time) bool { return now.Sub(c.LastWrite) <= 2*MaxRepairDelay }

// Contested reports whether another writer disagrees.
func (c *Contest) Contested() bool { return c.repairs >= contestedAfter }
