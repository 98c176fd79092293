package shard

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// unclaimedRoom is the most bytes of names that a Lease gives to unclaimed entries.
const unclaimedRoom = 32 << 10

// envelope is the JSON in a Lease's noticeAnnotation.
type envelope struct {
	// Process tells a notice from one that an earlier holder left in the Lease.
	Process string `json:"process"`
	// Sequence orders a process's notices, which arrive both by watch and by list.
	Sequence uint64 `json:"sequence"`
	// Unclaimed has the entries whose agents are connected to the replica, and on which it
	// cannot write its claim, as sorted NAMESPACE/NAME. An empty part stands for all.
	Unclaimed []string `json:"unclaimed,omitempty"`
	api.Notice
}

// notices is what this replica says in its Lease, and what it has read in those of its pool.
type notices struct {
	mu  sync.Mutex
	own envelope
	// read is by replica id.
	read    map[string]readNotice
	handler func(replica string, notice *api.Notice)
}

type readNotice struct {
	text string
	envelope
}

// Post puts a Notice in this replica's Lease: at once if it is urgent, else with the next
// renewal. It does not block.
func (s *Shard) Post(notice api.Notice, urgent bool) {
	s.notices.mu.Lock()
	s.notices.own.Notice = notice
	s.notices.own.Sequence++
	s.notices.mu.Unlock()
	if urgent {
		s.hurry.Raise()
	}
}

// OnNotice sets the handler of every new Notice in the pool, this replica's own too. It gets
// nil for a replica that has left. It must not block, nor call the Shard.
func (s *Shard) OnNotice(handler func(replica string, notice *api.Notice)) {
	s.notices.mu.Lock()
	defer s.notices.mu.Unlock()
	s.notices.handler = handler
}

// SetUnclaimed tells peers of the entries whose agents are here, but whose claims cannot be
// written. A peer that has such an entry would otherwise take its agent for lost.
func (s *Shard) SetUnclaimed(entries []types.NamespacedName) {
	names := fitNames(entries)
	s.notices.mu.Lock()
	defer s.notices.mu.Unlock()
	if own := &s.notices.own; !slices.Equal(own.Unclaimed, names) {
		own.Unclaimed = names
		own.Sequence++
		s.hurry.Raise()
	}
}

// widening returns the ways to name an entry, each of which covers more than the last.
func widening(entry types.NamespacedName) [3]string {
	return [...]string{entry.String(), entry.Namespace + "/", "/"}
}

// fitNames names entries as closely as there is room for.
func fitNames(entries []types.NamespacedName) (names []string) {
	for width, size := 0, unclaimedRoom+1; size > unclaimedRoom; width++ {
		names, size = names[:0], 0
		for _, entry := range entries {
			names = append(names, widening(entry)[width])
		}
		slices.Sort(names)
		names = slices.Compact(names)
		for _, name := range names {
			size += len(name) + len(`"",`)
		}
	}
	return names
}

// Unclaimed returns a peer that has an entry's agent, but cannot write its claim.
func (s *Shard) Unclaimed(entry types.NamespacedName) (replica string, found bool) {
	s.notices.mu.Lock()
	defer s.notices.mu.Unlock()
	for id, notice := range s.notices.read {
		if id == s.identity.ID || len(notice.Unclaimed) == 0 || found && replica < id {
			continue
		}
		for _, name := range widening(entry) {
			if _, listed := slices.BinarySearch(notice.Unclaimed, name); listed {
				replica, found = id, true
			}
		}
	}
	return replica, found
}

func (n *notices) text() string {
	n.mu.Lock()
	own := n.own
	n.mu.Unlock()
	text, _ := json.Marshal(own) // It holds only strings and numbers.
	return string(text)
}

// hear takes a Lease of the pool, from the watch.
func (n *notices) hear(lease *coordinationv1.Lease) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hearLocked(lease)
}

// hearAll takes the Leases of all live members.
func (n *notices) hearAll(leases []*coordinationv1.Lease) {
	n.mu.Lock()
	defer n.mu.Unlock()
	gone := maps.Clone(n.read)
	for _, lease := range leases {
		if n.hearLocked(lease) {
			delete(gone, memberOf(lease).ID)
		}
	}
	for id := range gone {
		delete(n.read, id)
		n.handler(id, nil)
	}
}

// hearLocked reports whether the Lease has a notice of its holder's.
func (n *notices) hearLocked(lease *coordinationv1.Lease) bool {
	id, process := memberOf(lease).ID, lease.Annotations[processAnnotation]
	last, next := n.read[id], readNotice{text: lease.Annotations[noticeAnnotation]}
	switch {
	case id == "" || next.text == "":
		return false
	case next.text == last.text:
		return last.Process == process
	case json.Unmarshal([]byte(next.text), &next.envelope) != nil, next.Process != process:
		return false
	case next.Process != last.Process || next.Sequence > last.Sequence:
		n.read[id] = next
		n.handler(id, &next.Notice)
	}
	return true
}
