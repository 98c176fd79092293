package topology

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

const (
	// batch is how many entries of one namespace are updated before the next has its turn.
	batch = 32
	// A pass over n entries is followed by the next no sooner than n times restPerEntry, or
	// maxRest. So a stream of changes to a large service costs a few passes, not one each.
	restPerEntry = 500 * time.Microsecond
	maxRest      = time.Second
)

// backlog holds the stale entries of one namespace.
type backlog struct {
	pass, next []*member
	// passServices have changed before the pass, and are handed on after it.
	passServices, nextServices map[api.Key]bool
	restUntil                  time.Time
}

// markLocked adds the entries under a label that a change has touched to their backlog.
func (t *Tracker) markLocked(l label, touched func(*member) bool) {
	b := t.backlogLocked(l.namespace)
	for m := range t.byLabel[l] {
		if !m.stale && touched(m) {
			m.stale, b.next = true, append(b.next, m)
		}
	}
}

func (t *Tracker) backlogLocked(namespace string) *backlog {
	if t.backlogs[namespace] == nil {
		t.backlogs[namespace] = &backlog{nextServices: map[api.Key]bool{}}
	}
	signal(t.wake)
	return t.backlogs[namespace]
}

// Run hands on the Targets that changes of services have touched, until ctx ends.
// Namespaces take turns, so that one with much to do delays no other.
func (t *Tracker) Run(ctx context.Context) error {
	for {
		t.mu.Lock()
		namespaces := slices.Collect(maps.Keys(t.backlogs))
		t.mu.Unlock()
		var due <-chan time.Time
		if len(namespaces) > 0 {
			wait := maxRest
			for _, namespace := range namespaces {
				wait = min(wait, t.turn(namespace))
			}
			due = time.After(wait)
		}
		select {
		case <-due:
		case <-t.wake:
		case <-ctx.Done():
			return nil
		}
	}
}

// turn updates one batch of a namespace, and returns the time until the next is due.
func (t *Tracker) turn(namespace string) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	b := t.backlogs[namespace]
	if b == nil || !t.readyLocked() { // The end of loading updates every entry.
		delete(t.backlogs, namespace)
		return maxRest
	}
	if len(b.pass) == 0 {
		if rest := time.Until(b.restUntil); rest > 0 {
			return rest
		}
		if len(b.next)+len(b.nextServices) == 0 {
			delete(t.backlogs, namespace)
			return maxRest
		}
		b.pass, b.next = b.next, nil
		b.passServices, b.nextServices = b.nextServices, map[api.Key]bool{}
		b.restUntil = time.Now().Add(min(time.Duration(len(b.pass))*restPerEntry, maxRest))
	}
	n := min(batch, len(b.pass))
	for _, m := range b.pass[:n] {
		if m.stale && m.entry != nil {
			t.updateLocked(m)
		}
	}
	if b.pass = b.pass[n:]; len(b.pass) == 0 {
		for key := range b.passServices {
			if !b.nextServices[key] {
				t.handOnLocked(key)
			}
		}
	}
	return 0
}
