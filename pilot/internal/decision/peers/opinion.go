package peers

import (
	"cmp"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// Opinion is what peers made of one request. The zero Opinion is none.
type Opinion struct {
	Asked, Ended time.Time
	// ReachedBy is a peer for which the target passed, if there is one.
	ReachedBy string
	// Claim is what the target told that peer of its role.
	Claim health.Claim
	// Abstained is set when a peer could not try the target, or did not answer in time.
	Abstained bool
	// FailedFor has the peers for which the target failed.
	FailedFor []string
}

// Opinions is what peers have said of a target during one failure.
type Opinions struct {
	Latest Opinion
	// ReachedBy is the first peer that reached the target, if any has: which answers first
	// varies, and must not cost a write. Misses counts the failures at peers that no pass has
	// followed, and MissedAt is when the first of those ended.
	ReachedBy string
	Misses    int
	MissedAt  time.Time
	// lastReachedBy is the peer that reached it most recently.
	lastReachedBy string
}

// Disputed reports whether a peer has reached the target, and the latest opinion does not speak against that.
func (o Opinions) Disputed() bool {
	return o.Latest.ReachedBy != "" || o.ReachedBy != "" && !o.missed()
}

// missed reports whether the target failed for the peer that last reached it, or for all that were asked.
func (o Opinions) missed() bool {
	return !o.Latest.Abstained || slices.Contains(o.Latest.FailedFor, o.lastReachedBy)
}

// With returns the Opinions after one more.
func (o Opinions) With(latest Opinion) Opinions {
	if latest.ReachedBy != "" {
		return Opinions{Latest: latest, ReachedBy: cmp.Or(o.ReachedBy, latest.ReachedBy), lastReachedBy: latest.ReachedBy}
	}
	o.Latest = latest
	if !o.missed() {
		return o
	}
	if o.Misses == 0 {
		o.MissedAt = latest.Ended
	}
	o.Misses++
	return o
}
