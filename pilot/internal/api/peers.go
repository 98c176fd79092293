package api

import (
	"cmp"
	"slices"
	"time"
)

// Notice is what a replica tells its peers through its Lease. Its JSON is a protocol:
// during an upgrade, two releases must agree on it.
type Notice struct {
	Requests []Request `json:"requests,omitempty"`
	// Answers are by the id of the replica that asked.
	Answers map[string]Answers `json:"answers,omitempty"`
}

// Request asks peers to try a target once. It names the object and never an address, so
// that a peer dials only what its own cache and dial policy give.
type Request struct {
	ID uint64   `json:"id"`
	To []string `json:"to"`
	// Object is a Key as text.
	Object string `json:"object"`
	// Probe is a hash of the object's UID and probe. A peer that has another one abstains.
	Probe uint32 `json:"probe"`
}

// Answers are the ids of one replica's requests, by what came of them.
type Answers struct {
	Passed    []uint64 `json:"passed,omitempty"`
	Failed    []uint64 `json:"failed,omitempty"`
	Abstained []uint64 `json:"abstained,omitempty"`
}

// Opinion is what peers made of one request. The zero Opinion is none.
type Opinion struct {
	Asked, Ended time.Time
	// ReachedBy is a peer for which the target passed, if there is one.
	ReachedBy string
	// Abstained is set when a peer could not try the target, or did not answer in time.
	Abstained bool
	// FailedFor has the peers for which the target failed.
	FailedFor []string
}

// Opinions is what peers have said of a target during one Failure.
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

// Missed reports whether the latest opinion speaks against the last pass of a peer: the target
// failed for that peer, or for all that were asked.
func (o Opinions) Missed() bool {
	return !o.Latest.Abstained || slices.Contains(o.Latest.FailedFor, o.lastReachedBy)
}

// With returns the Opinions after one more.
func (o Opinions) With(latest Opinion) Opinions {
	switch o.Latest = latest; {
	case latest.ReachedBy != "":
		return Opinions{Latest: latest, ReachedBy: cmp.Or(o.ReachedBy, latest.ReachedBy), lastReachedBy: latest.ReachedBy}
	case !o.Missed():
	case o.Misses == 0:
		o.Misses, o.MissedAt = 1, latest.Ended
	default:
		o.Misses++
	}
	return o
}
