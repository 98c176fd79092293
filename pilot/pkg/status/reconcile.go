package status

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// attempt is one worker's turn with one part of an entry.
type attempt struct {
	*Queue
	part   *part
	values []*Value
	news   uint64
	// patched is set once a write has been sent, whatever came of it.
	patched bool
}

// reconcile takes one step towards storing an entry's values, and arranges for the
// next if one is needed. It reports whether it spent a write.
func (q *Queue) reconcile(ctx context.Context, e *entry) bool {
	attempts := q.begin(e)
	for i := range attempts {
		a := &attempts[i]
		if delay := time.Until(a.retryAt()); delay > 0 {
			q.later.AddAfter(e, delay)
		} else if err := a.run(ctx); err != nil && ctx.Err() == nil {
			a.failed(err)
		}
		if a.patched {
			if len(attempts) > 1 {
				q.work.Add(e)
			}
			return true
		}
	}
	return false
}

// begin returns an attempt for each part that is wanted, and removes an entry that has none.
func (q *Queue) begin(e *entry) []attempt {
	q.mu.Lock()
	defer q.mu.Unlock()
	// Unless a reply's own watch event is due, a change with a known version is a version
	// that was given out again, after a restore of etcd.
	if e.observed && e.ahead == nil {
		e.forgetRightLocked()
	}
	e.observed = false
	e.onlyReply.Store(nil)
	var attempts []attempt
	for _, p := range e.parts {
		if p == nil {
			continue
		}
		if values := q.withoutYieldedLocked(p, time.Now()); e.wantsLocked(p.section) {
			attempts = append(attempts, attempt{Queue: q, part: p, values: values, news: p.news})
		} else {
			p.leaveBacklogLocked()
			p.retry = nil
			q.finishLocked(p)
		}
	}
	if len(attempts) == 0 && e.kind.entries[e.name] == e && !e.mayBeContested() {
		delete(e.kind.entries, e.name)
	}
	return attempts
}

func (a *attempt) run(ctx context.Context) error {
	base, err := a.latest(ctx)
	if err != nil {
		return err
	}
	if a.isRepair() && base.version() == a.part.rightAt {
		return a.settle(plan{base: base})
	}
	p := a.plan(base, a.values)
	if p.stored == nil && !base.verbatim {
		// The cache's types can read a status that they cannot write, such as one dated past the year 9999.
		if base, err = a.fetch(ctx); err != nil {
			return err
		}
		p = a.plan(base, a.values)
	}
	if a.isRepair() && a.yield(p) {
		a.work.Add(a.part.entry)
		return nil
	}
	if len(p.changes) > 0 && !a.due(p) {
		return nil
	}
	if p.retypes() {
		if base, err = a.fetch(ctx); err != nil {
			return err
		}
		p = a.plan(base, a.values)
	}
	if len(p.changes) == 0 {
		return a.settle(p)
	}
	return a.write(ctx, p)
}

func (a *attempt) plan(base *snapshot, values []*Value) plan {
	return newPlan(a.part.section, base, values, time.Now())
}

// isRepair reports whether a write would only put back what had been stored.
func (a *attempt) isRepair() bool { return a.news == a.part.handled }

// restores reports whether p only writes what its producers last had written. That is a repair
// too, even from a producer that forgets its value once it is stored and sets it again when it is lost.
func (a *attempt) restores(p plan) bool {
	written := a.part.written
	return a.isRepair() || !slices.ContainsFunc(p.changing, func(v *Value) bool {
		producer := slices.Index(a.values, v)
		return producer >= len(written) || !v.repeats(written[producer], p.section)
	})
}

// remember notes the values that p has written.
func (a *attempt) remember(p plan) {
	written := make([]*Value, len(a.values))
	copy(written, a.part.written)
	for _, value := range p.changing {
		written[slices.Index(a.values, value)] = value
	}
	a.part.written = written
}

// dropRepeated lets a written value go once a repeat has replaced it. Its functions may hold much of an old object.
func (a *attempt) dropRepeated() {
	for producer, written := range a.part.written {
		value := a.values[producer]
		if value != nil && value != written && value.repeats(written, a.part.section) {
			a.part.written[producer] = value
		}
	}
}

// due reports whether p may be written now, and comes back for it if not.
func (a *attempt) due(p plan) bool {
	e, pacing, now := a.part.entry, &a.part.pacing, time.Now()
	pacing.Expire(now)
	pace, repairWithin := p.waits()
	at := pacing.LastWrite.Add(pace)
	if a.restores(p) {
		at = pacing.RepairAt(repairWithin)
		e.urgent[p.section].Store(slices.ContainsFunc(p.changing, func(v *Value) bool { return v.Urgent }))
	}
	a.mu.Lock()
	a.markPendingLocked(a.part, now).contested = pacing.Contested()
	a.mu.Unlock()

	if at.After(now) && !a.flushing.Load() {
		a.later.AddAfter(e, at.Sub(now))
		return false
	}
	return true
}

func (a *attempt) write(ctx context.Context, p plan) error {
	e := a.part.entry
	err := a.patch(ctx, p)
	if p.isRefusedTogether(err) {
		// One producer's refused value must not keep the others out.
		for _, value := range p.changing {
			if alone := a.plan(p.base, []*Value{value}); len(alone.changes) > 0 && a.patch(ctx, alone) == nil {
				break
			}
		}
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		if _, fetchErr := a.fetch(ctx); fetchErr != nil {
			return fetchErr
		}
	}
	if err != nil {
		return err
	}

	a.recovered()
	a.countWrite(p)
	a.remember(p)
	// Plan once more against the reply. Finding nothing to do makes the watch event of
	// our own write free. Finding something, say a field that the server prunes, leads
	// to repairs, which back off.
	p = a.plan(e.ahead.snapshot, a.values)
	if len(p.changes) == 0 {
		return a.settle(p)
	}
	a.part.handled = a.news
	a.work.Add(e)
	return nil
}

func (a *attempt) patch(ctx context.Context, p plan) error {
	e := a.part.entry
	patch, err := p.patch()
	if err != nil {
		return unmergeable{err}
	}
	a.patched = true
	cached := e.kind.cached(e.name).version()
	object, err := a.server.patch(ctx, e.kind.resource, e.name, p.section, patch)
	how := classify(err)
	a.metrics.writes.WithLabelValues(e.kind.label, string(how)).Inc()
	if err != nil {
		e.inDoubt = how == unreachable || how == failed
		if !p.isRefusedTogether(err) {
			p.tell(nil, err)
		}
		return err
	}
	a.gate.answered()
	a.part.pacing.LastWrite = time.Now()
	e.ahead = &reply{snapshot: object, at: time.Now(), cached: cached}
	p.tell(object.Object, nil)
	return nil
}

func (a *attempt) countWrite(p plan) {
	e, pacing := a.part.entry, &a.part.pacing
	if !a.restores(p) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if w := a.pending[a.part]; w != nil {
			a.metrics.delay.Observe(time.Since(w.since).Seconds())
			w.since = time.Now()
		}
		return
	}
	a.metrics.repairs.WithLabelValues(e.kind.label).Inc()
	pacing.Repaired(a.log, "part", a.part.section.String(), "resource", e.kind.label, "object", e.name.String())
}

// settle records that p found nothing to write.
func (a *attempt) settle(p plan) error {
	part, e := a.part, a.part.entry
	if p.err != nil {
		return unmergeable{p.err}
	}
	a.dropRepeated()
	if part.retry != nil && p.base.verbatim && !a.patched {
		// The write that seemed to fail had gone through.
		a.gate.answered()
		a.recovered()
	}
	if !p.waiting {
		part.handled, part.rightAt = a.news, p.base.version()
	}
	// No event comes for a write that a restore of etcd undid before the cache saw it.
	if e.ahead != nil && e.ahead.cached != "" {
		a.later.AddAfter(e, replyLifetime-time.Since(e.ahead.at))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	part.leaveBacklogLocked()
	part.retry = nil
	switch {
	case part.news != a.news: // Set has queued the entry again.
	case p.waiting:
		a.markPendingLocked(part, time.Now()).parked = true
	default:
		a.finishLocked(part)
		if a.pending[e.parts[statusSection]] == nil && a.pending[e.parts[metadataSection]] == nil {
			e.onlyReply.Store(e.ahead)
		}
	}
	return nil
}
