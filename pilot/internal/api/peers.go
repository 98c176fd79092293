package api

import "github.com/pilot-status/pilot-status/pkg/health"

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
	// Claims has the places in Passed of the targets that made each claim. Places are shorter than ids.
	Claims map[health.Claim][]int `json:"claims,omitempty"`
}

// AddPass adds a request whose target passed, with its claim if it made one.
func (a *Answers) AddPass(id uint64, claim health.Claim) {
	if claim != "" {
		if a.Claims == nil {
			a.Claims = map[health.Claim][]int{}
		}
		a.Claims[claim] = append(a.Claims[claim], len(a.Passed))
	}
	a.Passed = append(a.Passed, id)
}

// ClaimsByID returns the claims of the requests in Passed.
func (a *Answers) ClaimsByID() map[uint64]health.Claim {
	claims := map[uint64]health.Claim{}
	for claim, places := range a.Claims {
		for _, place := range places {
			if place >= 0 && place < len(a.Passed) {
				claims[a.Passed[place]] = claim
			}
		}
	}
	return claims
}
