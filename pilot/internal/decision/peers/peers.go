// Package peers is the source of second opinions: it asks other replicas to try a target, and
// tries targets for them.
//
// Requests and answers travel in batches, in the Notice that each replica keeps in its Lease.
// A request is for one attempt. It stays in the Notice until it is answered or its time is
// up, and its answers stay until the request has gone.
//
// Nothing here is safe for concurrent use.
package peers

import (
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// postGap is the least time after an urgent Notice, in which changes gather for the next.
const postGap = 20 * time.Millisecond

// Options connect a Source.
type Options struct {
	// Self is this replica's id.
	Self string
	// Post puts a Notice in the Lease: at once if it is urgent, else with the next renewal.
	Post func(notice api.Notice, urgent bool)
	// Lookup returns a target, whichever replica looks after it.
	Lookup func(api.Key) (*api.Target, bool)
	// Try tries a target once. It calls done later, on the goroutine that calls everything else.
	Try func(t *api.Target, done func(health.Result))
}

// Source exchanges Notices with the other replicas.
type Source struct {
	options Options
	// peers are those that have posted a Notice, in order of id. A release that takes no
	// requests posts none.
	peers []string
	requests
	// answers has each peer's requests that are answered or being tried, by id, and answerCount counts them all.
	answers     map[string]map[uint64]*attempt
	answerCount int
	// changed is set when the Notice is to be posted again, and urgent when someone waits for it.
	changed, urgent bool
	postedAt        time.Time
}

// New returns a Source that knows no peers.
func New(options Options) *Source {
	// A process must not use the ids of an earlier one that had the same replica id.
	own := requests{lastID: uint64(time.Now().UnixMicro()), queues: map[string]*queue{}}
	return &Source{options: options, requests: own, answers: map[string]map[uint64]*attempt{}}
}

// Exist reports whether there is a peer to ask.
func (s *Source) Exist() bool { return len(s.peers) > 0 }

// Heard takes the Notice that a replica's Lease holds, this replica's own too.
func (s *Source) Heard(replica string, notice api.Notice, now time.Time) {
	if replica == s.options.Self {
		s.stored(notice.Requests, now)
		return
	}
	if i, known := slices.BinarySearch(s.peers, replica); !known {
		s.peers = slices.Insert(s.peers, i, replica)
	}
	s.answered(replica, notice.Answers[s.options.Self])
	s.answer(replica, notice.Requests)
}

// Left says that a replica is gone, or takes no requests any more.
func (s *Source) Left(replica string) {
	if i, known := slices.BinarySearch(s.peers, replica); known {
		s.answer(replica, nil)
		delete(s.answers, replica)
		s.peers = slices.Delete(s.peers, i, i+1)
		for _, r := range s.open {
			r.hear(replica, health.Void, "")
		}
	}
}

// Advance ends the requests that have their answers or are out of time, and posts what has
// changed. It returns when it is next due, or zero if only a call can move anything.
func (s *Source) Advance(now time.Time) (next time.Time) {
	// Requests that end make room, and one that has nobody to ask ends as soon as it begins.
	next = s.close(now)
	for s.admit(now) {
		next = s.close(now)
	}
	if !s.changed {
		return next
	}
	if due := s.postedAt.Add(postGap); now.Before(due) {
		return api.Sooner(next, due)
	}
	s.options.Post(api.Notice{Requests: s.openRequests(), Answers: s.allAnswers()}, s.urgent)
	if s.urgent {
		s.postedAt = now
	}
	s.changed, s.urgent = false, false
	return next
}

// subject is what a request is about: one object under one probe.
type subject struct {
	object string
	probe  uint32
}

// probeHash tells whether two replicas mean the same object and the same probe.
func probeHash(t *api.Target) uint32 {
	if t.Probe == nil {
		return hashOf(string(t.UID))
	}
	return hashOf(string(t.UID) + t.Probe.String() + t.Mark())
}

func hashOf(text string) uint32 {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(text)) // A hash never fails to write.
	return hash.Sum32()
}

func keyOf(object string) api.Key {
	kind, rest, _ := strings.Cut(object, "/")
	namespace, name, _ := strings.Cut(rest, "/")
	return api.Key{Kind: api.Kind(kind), Namespace: namespace, Name: name}
}
