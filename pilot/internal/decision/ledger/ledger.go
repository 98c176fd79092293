// Package ledger is the table of targets and of the decisions in force on them.
//
// The core writes it, and anyone may read it. Its lock is the last in the lock order: the
// ledger calls nothing while it holds it.
package ledger

import (
	"sync"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

const keptTransitions = 10

// Ledger holds every target, those of other replicas too. It is safe for concurrent use.
type Ledger struct {
	mu      sync.RWMutex
	records map[api.Key]record
}

type record struct {
	target *api.Target
	// decision is nil for a target that another replica looks after.
	decision    *api.Decision
	transitions api.History
}

// New returns an empty Ledger.
func New() *Ledger { return &Ledger{records: map[api.Key]record{}} }

// PutOther records a target that another replica looks after.
func (l *Ledger) PutOther(target *api.Target) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records[target.Key] = record{target: target}
}

// PutOwn records a target that this replica looks after, with its decision and any
// transitions that led to it. The decision must not be modified afterwards.
func (l *Ledger) PutOwn(target *api.Target, decision *api.Decision, transitions ...api.Transition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.records[target.Key]
	r.target = target
	r.decision = decision
	for _, t := range transitions {
		r.transitions = r.transitions.With(api.Change{At: t.At, Health: t.Health, Hold: t.Hold, By: t.By}, keptTransitions)
	}
	l.records[target.Key] = r
}

// Delete removes a target.
func (l *Ledger) Delete(key api.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.records, key)
}

// Lookup returns a target, whichever replica looks after it.
func (l *Ledger) Lookup(key api.Key) (*api.Target, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	r, known := l.records[key]
	return r.target, known
}

// Decision returns the decision in force on a target, if this replica looks after it.
func (l *Ledger) Decision(key api.Key) (api.Decision, bool) {
	detail, own := l.Detail(key)
	return detail.Decision, own
}

// Detail returns a target's decision and latest transitions, if this replica looks after it.
func (l *Ledger) Detail(key api.Key) (api.Detail, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if r := l.records[key]; r.decision != nil {
		return api.Detail{Decision: *r.decision, Transitions: r.transitions}, true
	}
	return api.Detail{}, false
}
