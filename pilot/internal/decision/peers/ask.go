package peers

import (
	"cmp"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// asked is how many peers try one target.
	asked = 2
	// A peer has the time of two attempts, as it may be in the middle of one, and roundTrip
	// more to answer. That counts from when the request is in the Lease.
	roundTrip = 750 * time.Millisecond
	// room is the most bytes of requests in a Notice: all of a Lease's annotations must fit in
	// 256 KiB. One namespace gets no more than namespaceRoom of it.
	room          = 112 << 10
	namespaceRoom = room * 7 / 8
	// syntaxBytes is what a request takes besides its names.
	syntaxBytes = 72
)

// requests is what this replica asks of its peers.
type requests struct {
	lastID uint64
	// open has the requests in the Notice, in order of id.
	open      []*request
	openBytes int
	// queues has a queue for each namespace with requests, and waiting those that have some
	// that are not open yet. They take turns.
	queues  map[string]*queue
	waiting []*queue
}

type queue struct {
	namespace string
	// requests are not open yet, and bySubject has the same ones.
	requests  []*request
	bySubject map[subject]*request
	openBytes int
}

type request struct {
	api.Request
	target  *api.Target
	callers []func(Opinion)
	bytes   int

	opinion Opinion
	// awaited has the peers that have yet to answer.
	awaited []string
	// deadline is zero until the request is in the Lease.
	deadline time.Time
}

// Ask has peers try a target once, and calls done from a later Advance. For an entry with an
// agent, it asks the replica that the agent is connected to. Callers share a request that is
// not open yet, so that a Lease that cannot be written leaves at most one Notice of copies.
func (s *Source) Ask(t *api.Target, done func(Opinion)) {
	q := s.queues[t.Key.Namespace]
	if q == nil {
		q = &queue{namespace: t.Key.Namespace, bySubject: map[subject]*request{}}
		s.queues[q.namespace] = q
	}
	if len(q.requests) == 0 {
		s.waiting = append(s.waiting, q)
	}
	of := subject{t.Key.String(), probeHash(t)}
	r := q.bySubject[of]
	if r == nil {
		r = &request{Request: api.Request{Object: of.object, Probe: of.probe}}
		q.requests, q.bySubject[of] = append(q.requests, r), r
	}
	r.target, r.callers = t, append(r.callers, done)
}

// admit opens waiting requests while there is room, one from each namespace in turn. It reports
// whether it opened any.
func (s *Source) admit(now time.Time) (opened bool) {
	for full := 0; full < len(s.waiting) && s.openBytes < room; {
		q := s.waiting[0]
		s.waiting = s.waiting[1:]
		if q.openBytes >= namespaceRoom {
			full++
		} else {
			full, opened = 0, true
			r := q.requests[0]
			q.requests[0], q.requests = nil, q.requests[1:]
			delete(q.bySubject, subject{r.Object, r.Probe})
			s.begin(r, now)
			q.openBytes += r.bytes
		}
		if len(q.requests) > 0 {
			s.waiting = append(s.waiting, q)
		}
	}
	return opened
}

func (s *Source) begin(r *request, now time.Time) {
	s.lastID++
	r.ID, r.To = s.lastID, s.choose(r.target)
	r.awaited, r.opinion = slices.Clone(r.To), Opinion{Asked: now, Abstained: len(r.To) == 0}
	r.bytes = syntaxBytes + len(r.Object)
	for _, id := range r.To {
		r.bytes += len(id)
	}
	s.open, s.openBytes = append(s.open, r), s.openBytes+r.bytes
	if len(r.To) > 0 {
		s.changed, s.urgent = true, true
	}
}

// choose returns the same peers for a target each time, so that one which disputes a failure
// is asked again.
func (s *Source) choose(t *api.Target) (ids []string) {
	if t.Owner == api.OwnerAgent {
		if slices.Contains(s.peers, t.Placement.Replica) {
			return []string{t.Placement.Replica}
		}
		return nil
	}
	first := int(hashOf(t.Key.Name) >> 1)
	for i := range min(asked, len(s.peers)) {
		ids = append(ids, s.peers[(first%len(s.peers)+i)%len(s.peers)])
	}
	return ids
}

func (s *Source) byID(id uint64) *request {
	if i, found := slices.BinarySearchFunc(s.open, id, func(r *request, id uint64) int { return cmp.Compare(r.ID, id) }); found {
		return s.open[i]
	}
	return nil
}

// stored starts the time of the requests that have reached the Lease. Until then no peer can
// know of them, and its silence would be no abstention.
func (s *Source) stored(stored []api.Request, now time.Time) {
	for _, seen := range stored {
		if r := s.byID(seen.ID); r != nil && r.deadline.IsZero() {
			rules := health.DefaultRules()
			if r.target.Probe != nil {
				rules = r.target.Probe.Rules()
			}
			r.deadline = now.Add(2*rules.Timeout + roundTrip)
		}
	}
}

func (s *Source) answered(replica string, answers api.Answers) {
	claims := answers.ClaimsByID()
	for outcome, ids := range [...][]uint64{health.Passed: answers.Passed, health.Failed: answers.Failed, health.Void: answers.Abstained} {
		for _, id := range ids {
			if r := s.byID(id); r != nil {
				r.hear(replica, health.Outcome(outcome), claims[id])
			}
		}
	}
}

func (r *request) hear(replica string, outcome health.Outcome, claim health.Claim) {
	i := slices.Index(r.awaited, replica)
	if i < 0 {
		return
	}
	switch r.awaited = slices.Delete(r.awaited, i, i+1); outcome {
	case health.Passed:
		r.opinion.ReachedBy = replica
		r.opinion.Claim = claim
		r.awaited = nil
	case health.Void, health.Barred:
		r.opinion.Abstained = true
	case health.Failed:
		r.opinion.FailedFor = append(r.opinion.FailedFor, replica)
	}
}

// close ends the requests that wait for nobody, or are out of time. It returns the next deadline, or zero.
func (s *Source) close(now time.Time) (next time.Time) {
	var ended []*request
	s.open = slices.DeleteFunc(s.open, func(r *request) bool {
		if len(r.awaited) > 0 && (r.deadline.IsZero() || now.Before(r.deadline)) {
			next = api.Sooner(next, r.deadline)
			return false
		}
		ended = append(ended, r)
		return true
	})
	for _, r := range ended {
		q := s.queues[r.target.Key.Namespace]
		if q.openBytes -= r.bytes; q.openBytes == 0 && len(q.requests) == 0 {
			delete(s.queues, q.namespace)
		}
		s.openBytes, s.changed = s.openBytes-r.bytes, true
		r.opinion.Ended, r.opinion.Abstained = now, r.opinion.Abstained || len(r.awaited) > 0
		for _, done := range r.callers {
			done(r.opinion)
		}
	}
	return next
}

func (s *Source) openRequests() []api.Request {
	open := make([]api.Request, len(s.open))
	for i, r := range s.open {
		open[i] = r.Request
	}
	return open
}
