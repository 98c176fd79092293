// Package ledger is the table of targets and of the decisions in force on them.
//
// The core writes it, and anyone may read it. Its lock is the last in the lock order: the
// ledger calls nothing while it holds it.
package ledger

import (
	"sync"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Ledger holds every target, those of other replicas too. It is safe for concurrent use.
type Ledger struct {
	mu      sync.RWMutex
	records map[api.Key]record
}

type record struct {
	target *api.Target
	// decision is nil for a target that another replica looks after.
	decision *api.Decision
}

// New returns an empty Ledger.
func New() *Ledger { return &Ledger{records: map[api.Key]record{}} }

// Put records a target with its decision, which is nil if another replica looks after it. The
// decision must not be modified afterwards.
func (l *Ledger) Put(target *api.Target, decision *api.Decision) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records[target.Key] = record{target, decision}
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
	l.mu.RLock()
	defer l.mu.RUnlock()
	if r := l.records[key]; r.decision != nil {
		return *r.decision, true
	}
	return api.Decision{}, false
}
