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
	// taken counts the entries that have a worker, and ordinary holds those of them that were not urgent.
	taken    int
	ordinary map[*entry]struct{}
	// line orders the entries in waiting as the work queue would.
	line    *lanes
	waiting map[*entry]struct{}
}

// take reports whether a worker may have e now. If not, a later release hands e back.
func (p *places) take(e *entry) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := scopeKey{e.kind, e.name.Namespace}
	s := p.scopes[key]
	if s == nil {
		s = &scope{ordinary: map[*entry]struct{}{}}
		p.scopes[key] = s
	}
	free, ordinary := workers-p.taken, e.isOrdinary()
	if s.taken < free && (!ordinary || ordinaryFits(len(s.ordinary), free)) {
		s.taken++
		p.taken++
		if ordinary {
			s.ordinary[e] = struct{}{}
		}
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

// ordinaryFits lets a scope that is alone have 29 ordinary entries at once, of its 32.
func ordinaryFits(taken, free int) bool { return taken*5/4 < free }

// release gives e's place up, and returns the waiting entries for which there is room now.
func (p *places) release(e *entry) (next []*entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := scopeKey{e.kind, e.name.Namespace}
	s := p.scopes[key]
	s.taken--
	p.taken--
	delete(s.ordinary, e)
	for len(s.waiting) > 0 && s.taken+len(next) < workers-p.taken-len(next) {
		waiter := s.line.pop(ordinaryFits(len(s.ordinary)+len(next), workers-p.taken-len(next)))
		if waiter == nil {
			break
		}
		next = append(next, waiter)
		delete(s.waiting, waiter)
	}
	if s.taken == 0 && len(s.waiting) == 0 {
		delete(p.scopes, key)
	}
	return next
}
