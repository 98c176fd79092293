package shard

import (
	"slices"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Member is one live replica.
type Member struct {
	ID string `json:"id"`
	// Blind is set while the replica cannot tell its targets' health, for a Cause, and
	// leaves its share to the others.
	Blind bool `json:"blind,omitempty"`
	// Self marks the replica that gave the answer.
	Self bool `json:"self,omitempty"`
	// Scope is the namespaces that the replica watches, and empty for all.
	Scope []string `json:"scope,omitempty"`
}

// Watches reports whether the member looks after objects in a namespace.
func (m Member) Watches(namespace string) bool {
	return len(m.Scope) == 0 || slices.Contains(m.Scope, namespace)
}

// Assign returns the id of the member that writes for a placement, or "" if there is none.
func Assign(placement api.Placement, members []Member) string {
	if writer := newSplit(members).writer(placement); writer != nil {
		return writer.ID
	}
	return ""
}

// split divides placements among members. It is never modified.
type split struct {
	candidates []candidate
	self       *candidate
}

type candidate struct {
	Member
	seed uint64
	// hashed is false for a blind member, unless all are blind.
	hashed bool
}

func newSplit(members []Member) split {
	allBlind := !slices.ContainsFunc(members, func(m Member) bool { return !m.Blind })
	s := split{candidates: make([]candidate, len(members))}
	for i, member := range members {
		s.candidates[i] = candidate{member, scramble(hash(member.ID)), allBlind || !member.Blind}
		if member.Self {
			s.self = &s.candidates[i]
		}
	}
	return s
}

func (s split) find(id string) *candidate {
	for i := range s.candidates {
		if s.candidates[i].ID == id {
			return &s.candidates[i]
		}
	}
	return nil
}

func (s split) writer(placement api.Placement) *candidate {
	if holder := s.find(placement.Replica); holder != nil {
		return holder
	}
	key := hashKey(placement.Key)
	var best *candidate
	for i := range s.candidates {
		// Members are in order of id, so all replicas break a tie alike.
		if next := &s.candidates[i]; next.hashed && (best == nil || scramble(key^next.seed) > scramble(key^best.seed)) {
			best = next
		}
	}
	return best
}

func (s split) has(placement api.Placement) bool {
	return s.self != nil && (placement == api.Placement{} || s.writer(placement) == s.self)
}

// The hashes below are a protocol: during an upgrade, two versions must agree on them.

func hashKey(key api.Key) uint64 { return hash(string(key.Kind), key.Namespace, key.Name) }

// hash is FNV-1a with a zero byte after each part. It is written out because hash/fnv
// would copy each string.
func hash(parts ...string) uint64 {
	const offset, prime = 14695981039346656037, 1099511628211
	sum := uint64(offset)
	for _, part := range parts {
		for i := range len(part) {
			sum = (sum ^ uint64(part[i])) * prime
		}
		sum *= prime
	}
	return sum
}

// scramble is the SplitMix64 finaliser, a bijection. FNV alone ranks similar names alike.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
