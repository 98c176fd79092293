package api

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
