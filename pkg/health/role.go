package health

// Role is a server's part in replication. The zero value is none.
type Role string

// The values of Role, as the label pilot-status/role spells them.
const (
	// Primary takes writes.
	Primary Role = "primary"
	// Replica takes reads.
	Replica Role = "replica"
)

// Claim is what a server says of its part in replication. The zero value means that it has
// said nothing. Replicas tell each other claims, so the spelling is the same in every release.
type Claim string

// The values of Claim.
const (
	// SoleWriter takes writes, and knows of no other server that does.
	SoleWriter Claim = "sole-writer"
	// OneOfWriters takes writes, as the other nodes of its cluster do.
	OneOfWriters Claim = "one-of-writers"
	// Following is a replica whose replication runs, or that may not be asked about it.
	Following Claim = "following"
	// NotFollowing is a replica whose replication has stopped.
	NotFollowing Claim = "not-following"
	// NeverSynced is a replica that has never had its primary's data.
	NeverSynced Claim = "never-synced"
	// NoTraffic is a server that wants neither writes nor reads.
	NoTraffic Claim = "no-traffic"
)

// Writes reports whether the server claims to be a primary.
func (c Claim) Writes() bool { return c == SoleWriter || c == OneOfWriters }
