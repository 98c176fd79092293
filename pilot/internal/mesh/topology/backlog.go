package topology

import (
	"context"
	"iter"
	"sync"
	"time"

	"golang.org/x/time/rate"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

const (
	// batch is how many entries of one namespace are updated before the next has its turn.
	batch = 32
	// A pass over n entries is followed by the next no sooner than n times restPerEntry, or
	// maxRest. So a stream of changes to a large service costs a few passes, not one each.
	restPerEntry = 500 * time.Microsecond
	maxRest      = time.Second
	// All namespaces wait while a probe is read. So one may spend slowBurst on probes that are
	// slow to read, and from then on slowShare of the time.
	slowBurst = 500 * time.Millisecond
	slowShare = 0.1
)

// backlog holds the stale entries of one namespace.
type backlog struct {
	pass, next []*member
	// passServices have changed before the pass, and are handed on after it.
	passServices, nextServices map[api.Key]bool
	restUntil                  time.Time
}

func (b *backlog) add(m *member) {
	if !m.stale {
		m.stale = true
		b.next = append(b.next, m)
	}
}

// markLocked adds those of the entries that a change has touched to their backlog.
func (t *Tracker) markLocked(entries iter.Seq[*istiov1.WorkloadEntry], touched func(*member) bool) {
	for entry := range entries {
		if m := t.members[api.NameOf(entry)]; !m.stale && touched(m) {
			t.backlogLocked(entry.Namespace).add(m)
		}
	}
}

// updateOrDeferLocked updates an entry now, unless its namespace has to pause.
func (t *Tracker) updateOrDeferLocked(m *member) {
	if t.pauseLocked(m.entry.Namespace) > 0 {
		t.backlogLocked(m.entry.Namespace).add(m)
		return
	}
	t.updateLocked(m)
}

// chargeLocked makes a namespace pay for the slow probes that have just been read.
func (t *Tracker) chargeLocked(namespace string) {
	slow := t.mesh.specs.takeSlow()
	if slow == 0 {
		return
	}
	if t.budgets[namespace] == nil {
		t.budgets[namespace] = rate.NewLimiter(slowShare*rate.Limit(time.Second), int(slowBurst))
	}
	t.budgets[namespace].ReserveN(time.Now(), int(min(slow, slowBurst)))
}

// pauseLocked returns how long a namespace has to wait for the slow probes that it has had read.
func (t *Tracker) pauseLocked(namespace string) time.Duration {
	if t.budgets[namespace] == nil {
		return 0
	}
	return time.Duration(max(0, -t.budgets[namespace].Tokens()) / slowShare)
}

func (t *Tracker) backlogLocked(namespace string) *backlog {
	if t.backlogs[namespace] == nil {
		t.backlogs[namespace] = &backlog{nextServices: map[api.Key]bool{}}
	}
	t.due.Mark(api.Key{Namespace: namespace})
	return t.backlogs[namespace]
}

// Run hands on the Targets that changes of services have touched, until ctx ends.
// Namespaces take turns, so that one with much to do delays no other.
func (t *Tracker) Run(ctx context.Context) error {
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() { t.pods.run(ctx) })
	for t.due.Wait(ctx) {
		for _, key := range t.due.Take() {
			if key.Kind == "" {
				t.turn(key.Namespace)
			} else {
				t.endDrain(key)
			}
		}
	}
	return nil
}

// turn updates one batch of a namespace, and asks for the next turn.
func (t *Tracker) turn(namespace string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := api.Key{Namespace: namespace}
	t.due.MarkAt(next, time.Time{}) // Or the last alarm of every namespace would be kept for ever.
	b := t.backlogs[namespace]
	if b == nil || !t.readyLocked() { // The end of loading updates every entry.
		delete(t.backlogs, namespace)
		return
	}
	if len(b.pass) == 0 {
		if time.Now().Before(b.restUntil) {
			t.due.MarkAt(next, b.restUntil)
			return
		}
		if len(b.next)+len(b.nextServices) == 0 {
			delete(t.backlogs, namespace)
			return
		}
		b.pass, b.next = b.next, nil
		b.passServices, b.nextServices = b.nextServices, map[api.Key]bool{}
		b.restUntil = time.Now().Add(min(time.Duration(len(b.pass))*restPerEntry, maxRest))
	}
	for range min(batch, len(b.pass)) {
		if pause := t.pauseLocked(namespace); pause > 0 {
			t.due.MarkAt(next, time.Now().Add(pause))
			return
		}
		if m := b.pass[0]; m.stale && m.entry != nil {
			t.updateLocked(m)
		}
		b.pass = b.pass[1:]
	}
	if len(b.pass) == 0 {
		for key := range b.passServices {
			if !b.nextServices[key] {
				t.handOnLocked(key)
			}
		}
	}
	t.due.Mark(next)
}
