package status

import "sync"

// places shares the workers out. The objects of one resource in one namespace get another only
// while they have fewer than are free. So some stay free for the rest, even while a webhook
// makes each write hang in several namespaces. Ordinary work leaves a few of its scope's to flips,
// which such a webhook does not as a rule apply to.
type places struct {
	mu     sync.Mutex
	scopes map[scopeKey]*scope
	taken  int
}

type scopeKey struct {
	kind      *Kind
	namespace string
}

type scope struct {
	taken load
	// line orders the entries in waiting as the work queue would.
	line    *lanes
	waiting map[*entry]struct{}
}

// load counts the entries of a scope that have a worker.
type load struct{ ordinary, urgent int }

func (l *load) add(ordinary bool, count int) {
	if ordinary {
		l.ordinary += count
	} else {
		l.urgent += count
	}
}

// fits reports whether one more entry may have one of the free workers. A scope that is alone gets 32,
// and 29 of them for ordinary work. When other scopes have taken workers since, its ordinary work
// may hold more than its share. Its flips then still get a few, though never the last.
func (l *load) fits(ordinary bool, free int) bool {
	withinShare := l.ordinary+l.urgent < free
	if ordinary {
		return withinShare && l.ordinary*5/4 < free
	}
	return withinShare || l.urgent*16 < free-1
}

// take reports whether a worker may have e now. If not, a later release hands e back.
func (p *places) take(e *entry, ordinary bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := scopeKey{e.kind, e.name.Namespace}
	s := p.scopes[key]
	if s == nil {
		s = &scope{}
		p.scopes[key] = s
	}
	if s.taken.fits(ordinary, workers-p.taken) {
		s.taken.add(ordinary, 1)
		p.taken++
		return true
	}
	if s.line == nil {
		s.line, s.waiting = newLanes(), map[*entry]struct{}{}
	}
	if _, waits := s.waiting[e]; waits {
		s.line.Touch(e)
	} else {
		s.waiting[e] = struct{}{}
		s.line.Push(e)
	}
	return false
}

// release gives e's place up, and returns the waiting entries for which there is room now.
func (p *places) release(e *entry, ordinary bool) (next []*entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := scopeKey{e.kind, e.name.Namespace}
	s := p.scopes[key]
	s.taken.add(ordinary, -1)
	p.taken--
	planned := s.taken
	for free := workers - p.taken; len(s.waiting) > 0 && planned.fits(false, free); free-- {
		waiter := s.line.pop(planned.fits(true, free))
		if waiter == nil {
			break
		}
		planned.add(waiter.isOrdinary(), 1)
		next = append(next, waiter)
		delete(s.waiting, waiter)
	}
	if s.taken == (load{}) && len(s.waiting) == 0 {
		delete(p.scopes, key)
	}
	return next
}
