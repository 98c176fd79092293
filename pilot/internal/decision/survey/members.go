// Package survey finds out how the targets of a service, a namespace or the fleet fare, by
// trying a sample of them now. A target that is tried for this is a witness.
//
// The results that happen to come in would make a skewed sample: failing targets are probed
// more often, periods differ, and a replica probes only its share. So witnesses are drawn from
// all replicas' shares, and their results count towards no threshold.
//
// Nothing here is safe for concurrent use.
package survey

import (
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

const (
	// sweepEvery is the default period, so that a sweep adds no more probes than there are anyway.
	sweepEvery = 10 * time.Second
	mostSwept  = 256
)

// Standing is what the decision on a target says of it.
type Standing uint8

const (
	// Out is a target that cannot be a witness: it gets no traffic, or we do not check it.
	Out Standing = iota
	// Held gets traffic, and is not known to pass.
	Held
	// Passing gets traffic, and passes.
	Passing
)

// Member is a target's place in its scopes.
type Member struct {
	key      api.Key
	standing Standing
	// failing is set while this replica's own attempts on the target fail.
	failing bool
	// in is nil once the member has left.
	in []*population
}

// population is the members of one scope.
type population struct {
	scope Scope
	// members are in random order, so any run of them is a fair sample. The next begins at next.
	// Up to half of them may have left.
	members []*Member
	next    int
	// survivor is the last witness that passed where it took a search to find one.
	survivor *Member
	// count counts those that have not left.
	count             [Passing + 1]int
	editedAt, sweptAt time.Time
	// own and byPeers are nil until they are asked for.
	own, byPeers *survey
}

// Join adds a target to scopes, as Out.
func (s *Surveys) Join(key api.Key, scopes []Scope) *Member {
	m := &Member{key: key, in: make([]*population, 0, len(scopes))}
	for _, scope := range scopes {
		p := s.populations[scope]
		if p == nil {
			p = &population{scope: scope}
			s.populations[scope] = p
		}
		p.count[Out]++
		p.members = append(p.members, m)
		last := len(p.members) - 1
		other := s.random.IntN(last + 1)
		p.members[last], p.members[other] = p.members[other], p.members[last]
		m.in = append(m.in, p)
	}
	return m
}

// IsIn reports whether these are the member's scopes.
func (m *Member) IsIn(scopes []Scope) bool {
	return slices.EqualFunc(m.in, scopes, func(p *population, scope Scope) bool { return p.scope == scope })
}

// Leave removes a member from its scopes.
func (s *Surveys) Leave(m *Member) {
	s.Set(m, Out, false)
	populations := m.in
	m.in = nil
	for _, p := range populations {
		p.count[Out]--
		size := p.count[Out] + p.count[Held] + p.count[Passing]
		if size == 0 {
			delete(s.populations, p.scope)
		}
		if size < len(p.members)/2 {
			p.members = slices.DeleteFunc(p.members, func(m *Member) bool { return m.in == nil })
		}
	}
}

// Set gives a member's standing, and says whether this replica's own attempts on it fail. When a
// service gains its first passing member or loses its last, all of its members are woken.
func (s *Surveys) Set(m *Member, standing Standing, failing bool) {
	wasSound := m.sound()
	last := m.standing
	m.standing = standing
	m.failing = failing
	for _, p := range m.in {
		hadPassing := p.count[Passing] > 0
		p.count[last]--
		p.count[standing]++
		if m.sound() && !wasSound {
			p.own.outdate()
			p.byPeers.outdate()
		}
		if p.scope.isService() && hadPassing != (p.count[Passing] > 0) {
			for _, member := range p.members {
				s.options.Wake(member.key)
			}
		}
	}
}

// sound reports whether the member is expected to pass.
func (m *Member) sound() bool { return m.standing == Passing && !m.failing }

// Edited notes that a member's probe has changed.
func (m *Member) Edited(now time.Time) {
	for _, p := range m.in {
		p.editedAt = now
	}
}

// EditedAt returns when the probe of a member of a service last changed.
func (s *Surveys) EditedAt(service api.Key) time.Time { return s.of(Service(service)).editedAt }

// Sweep returns the members of a scope that are expected to pass, within a budget: up to
// mostSwept of them, and none if it was asked in the last sweepEvery.
func (s *Surveys) Sweep(scope Scope, now time.Time) []api.Key {
	p := s.of(scope)
	if now.Sub(p.sweptAt) < sweepEvery {
		return nil
	}
	p.sweptAt = now
	return s.Sample(scope, mostSwept)
}

// In counts the members of a scope that are not Out.
func (s *Surveys) In(scope Scope) int { return s.of(scope).in() }

// Passing counts the members of a scope that are Passing.
func (s *Surveys) Passing(scope Scope) int { return s.of(scope).count[Passing] }

// Sample returns up to n members of a scope that are expected to pass.
func (s *Surveys) Sample(scope Scope, n int) (keys []api.Key) {
	for _, m := range s.of(scope).pick(nil, n, (*Member).sound) {
		keys = append(keys, m.key)
	}
	return keys
}

func (p *population) in() int { return p.count[Held] + p.count[Passing] }

func (s *Surveys) of(scope Scope) *population {
	if p := s.populations[scope]; p != nil {
		return p
	}
	return &population{scope: scope}
}

// Standing returns what was last Set.
func (m *Member) Standing() Standing { return m.standing }
