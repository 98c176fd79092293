package status

import (
	"slices"
	"time"

	"go.uber.org/atomic"
	"k8s.io/apimachinery/pkg/types"
)

// entry is one object's row in the table of wanted values. The work queue gives it to
// one worker at a time, and only that worker removes it from the table, so an object
// never has two writes in flight.
type entry struct {
	kind *Kind
	name types.NamespacedName

	// urgent and onlyReply are read by the lanes, under the work queue's own lock.
	urgent [sections]atomic.Bool
	// onlyReply is the reply that is ahead of the cache, from when nothing else is pending until the next turn.
	onlyReply atomic.Pointer[reply]

	// Guarded by Queue.mu.
	values   []*Value        // by producer; replaced, never modified, so a worker may keep it
	parts    [sections]*part // each nil until a value is about its section
	observed bool            // the source has changed since a worker last looked

	// Owned by the worker that holds the entry.
	inDoubt bool   // a write may have taken effect though it failed
	ahead   *reply // kept until the cache has caught up
}

func (e *entry) isUrgent() bool {
	return e.urgent[statusSection].Load() || e.urgent[metadataSection].Load()
}

func (e *entry) isOrdinary() bool { return !e.isUrgent() && !e.awaitsCache() }

// awaitsCache reports whether the entry's next turn should only have to drop a reply. Once that has
// expired, the turn takes a request.
func (e *entry) awaitsCache() bool {
	r := e.onlyReply.Load()
	return r != nil && time.Since(r.at) < replyLifetime
}

// mayBeContested reports whether the object was written so lately that its backoff must be kept,
// though nothing is wanted of it now. The queue's resync comes back for such an entry.
func (e *entry) mayBeContested() bool {
	isRecent := func(p *part) bool { return p != nil && p.pacing.IsRecent(time.Now()) }
	return slices.ContainsFunc(e.parts[:], isRecent) && e.kind.cached(e.name) != nil
}

// setLocked stores a value, and marks the parts to which it is news as pending.
func (e *entry) setLocked(producer int, value *Value, now time.Time) {
	values := make([]*Value, max(len(e.values), producer+1))
	copy(values, e.values)
	last := values[producer]
	values[producer], e.values = value, values
	for s := range section(sections) {
		if !value.isAbout(s) {
			continue
		}
		repeat := value.repeats(last, s)
		// A value that was stored long ago turns urgent when its producer sees it erased.
		if value.Urgent && (!repeat || !last.Urgent) {
			e.urgent[s].Store(true)
		}
		if repeat {
			continue
		}
		if e.parts[s] == nil {
			e.parts[s] = &part{entry: e, section: s}
		}
		p := e.parts[s]
		p.news++
		e.onlyReply.Store(nil)
		e.kind.queue.resumeLocked(contestKey{p, producer})
		e.kind.queue.markPendingLocked(p, now)
	}
}

// dropLocked reports whether any value matched.
func (e *entry) dropLocked(matches func(producer int, v *Value) bool) (dropped bool) {
	for producer, value := range e.values {
		if value != nil && matches(producer, value) {
			e.values = slices.Clone(e.values)
			e.values[producer] = nil
			dropped = true
		}
	}
	return dropped
}

// wantsLocked reports whether any value is about a section.
func (e *entry) wantsLocked(s section) bool {
	return slices.ContainsFunc(e.values, func(v *Value) bool { return v.isAbout(s) })
}
