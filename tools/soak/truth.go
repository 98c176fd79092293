package soak

import (
	"net/http"
	"sync"
)

// state is what is true of a subject now.
type state struct {
	life    int
	failing bool
	// gone is set once a registered entry's agent has been killed.
	gone bool
}

// incarnation is one of the objects that have had a name.
type incarnation struct {
	name string
	life int
}

// truth is what the targets answer, and what they ever have. It is safe for concurrent use.
type truth struct {
	subjects []*subject

	mu      sync.Mutex
	states  map[*subject]state
	failing map[string]bool // by path
	failed  map[incarnation]bool
}

func newTruth(subjects []*subject) *truth {
	return &truth{subjects: subjects, states: map[*subject]state{}, failing: map[string]bool{}, failed: map[incarnation]bool{}}
}

// serve answers probes.
func (t *truth) serve(w http.ResponseWriter, r *http.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failing[r.URL.Path] {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (t *truth) of(s *subject) state {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.states[s]
}

func (t *truth) set(s *subject, now state) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.states[s], t.failing[s.path(now.life)] = now, now.failing
	if now.failing || now.gone {
		t.failed[incarnationOf(s, now.life)] = true
	}
}

// failsOpen reports whether a subject is one of several members of a service, all of which fail.
func (t *truth) failsOpen(s *subject) bool {
	members := 0
	for _, other := range t.subjects {
		if s.service == "" || other.service != s.service {
			continue
		}
		if !t.of(other).failing {
			return false
		}
		members++
	}
	return members > 1
}

func (t *truth) everFailed(s *subject, life int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failed[incarnationOf(s, life)]
}

// incarnationOf counts all entries of one agent as one, since it may bring an old report to a new entry.
func incarnationOf(s *subject, life int) incarnation {
	if s.hasAgent() {
		life = 0
	}
	return incarnation{s.name, life}
}
