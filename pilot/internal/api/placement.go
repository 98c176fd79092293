package api

// Placement says which replica looks after an object.
type Placement struct {
	// Key is hashed over the live replicas. Objects with one Key stay together. The
	// zero Placement belongs to whichever replica asks.
	Key Key
	// Replica, while it is live, wins over Key: it holds the entry's agent.
	Replica string
}

// Share is one replica's view of how the work is split.
type Share interface {
	// Has reports that this replica probes and writes the placement. The answer stays as it was
	// while the replica cannot renew its Lease, so that probing goes on through an outage of the API server.
	Has(Placement) bool
	// Fenced reports that the replica cannot be sure of its share and must not write.
	Fenced() bool
}

// MayWrite is the check to make just before a write.
func MayWrite(share Share, placement Placement) bool {
	return share.Has(placement) && !share.Fenced()
}
