package status

import (
	"time"

	"github.com/pilot-status/pilot-status/pkg/backoff"
)

const (
	firstRepairDelay = 250 * time.Millisecond
	maxRepairDelay   = 30 * time.Second
	// contestedAfter is how many repairs in a row mean that another writer disagrees.
	contestedAfter = 3
)

// pacing spaces the writes that succeed: news by the pace of its values, and repairs by a
// backoff. Writes that fail are the business of retry.
type pacing struct {
	lastWrite time.Time
	repairs   int // in a row
}

// newsAt returns when a new value may be written.
func (p *pacing) newsAt(pace time.Duration) time.Time { return p.lastWrite.Add(pace) }

// repairAt returns when a value that had been stored may be put back.
func (p *pacing) repairAt() time.Time {
	return p.lastWrite.Add(backoff.Delay(p.repairs, firstRepairDelay, maxRepairDelay))
}

// expire forgets a contest that has been over for a while.
func (p *pacing) expire(now time.Time) {
	if !p.isRecent(now) {
		p.repairs = 0
	}
}

// isRecent reports whether a repair now would continue a contest.
func (p *pacing) isRecent(now time.Time) bool { return now.Sub(p.lastWrite) <= 2*maxRepairDelay }

func (p *pacing) contested() bool { return p.repairs >= contestedAfter }
