// Package survey finds out how the healthy targets of a service, a namespace or the fleet
// fare, by trying a sample of them now. A target that is tried for this is a witness.
//
// The results that happen to come in would make a skewed sample: failing targets are probed
// more often, periods differ, and a replica probes only its share. So witnesses are drawn at
// random from all replicas' shares, and their results count towards no threshold.
//
// Nothing here is safe for concurrent use.
package survey

import (
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Member is a healthy target's place in its scopes.
type Member struct {
	key api.Key
	// failing is set while this replica's own attempts on the target fail.
	failing bool
	places  []place
}

type place struct {
	zone  *zone
	index int
}

// population is the members of one scope.
type population struct {
	scope api.Scope
	size  int
	// zones has several only for a namespace.
	zones    []*zone
	byName   map[api.Zone]*zone
	editedAt time.Time
	// watchers are woken when a member leaves.
	watchers []api.Key
	// surveys has this replica's and then its peers'.
	surveys [2]*survey
}

type zone struct {
	population *population
	name       api.Zone
	// members are in random order, so any run of them is a fair sample. The next begins at next.
	members []*Member
	next    int
}

// Join adds a healthy target to its scopes.
func (s *Surveys) Join(t *api.Target) *Member {
	m := &Member{key: t.Key, places: make([]place, 0, len(t.Services)+3)}
	s.add(m, api.FleetScope(t.Key.Kind, t.Owner), api.Zone{})
	s.add(m, api.NamespaceScope(t), t.Zone)
	for _, service := range t.Services {
		s.add(m, api.ServiceScope(service), api.Zone{})
	}
	return m
}

// SameScopes reports whether two versions of a target have the same places.
func SameScopes(a, b *api.Target) bool {
	return a.Owner == b.Owner && a.Zone == b.Zone && slices.Equal(a.Services, b.Services)
}

func (s *Surveys) add(m *Member, scope api.Scope, name api.Zone) {
	p := s.populations[scope]
	if p == nil {
		p = &population{scope: scope, byName: map[api.Zone]*zone{}}
		s.populations[scope] = p
	}
	z := p.byName[name]
	if z == nil {
		z = &zone{population: p, name: name}
		p.zones, p.byName[name] = append(p.zones, z), z
	}
	p.size++
	p.outdate()
	last := len(z.members)
	z.members, m.places = append(z.members, m), append(m.places, place{z, last})
	z.swap(last, s.random.IntN(last+1))
}

// SetProven says whether a member's present probe has passed. Its place in the ProvenScope is its last.
func (s *Surveys) SetProven(m *Member, t *api.Target, proven bool) {
	last := len(m.places) - 1
	switch was := m.places[last].zone.population.scope.Proven; {
	case proven && !was:
		s.add(m, api.ProvenScope(t), t.Zone)
	case was && !proven:
		s.remove(m.places[last])
		m.places = m.places[:last]
	}
}

// Leave removes a target from its scopes.
func (s *Surveys) Leave(m *Member) {
	for _, from := range m.places {
		s.remove(from)
	}
}

func (s *Surveys) remove(from place) {
	z := from.zone
	p, last := z.population, len(z.members)-1
	z.swap(from.index, last)
	if z.members = slices.Delete(z.members, last, last+1); last == 0 {
		p.zones = slices.DeleteFunc(p.zones, func(other *zone) bool { return other == z })
		delete(p.byName, z.name)
	}
	if p.size--; p.size == 0 {
		delete(s.populations, p.scope)
	}
	for _, watcher := range p.watchers {
		s.options.Wake(watcher)
	}
	p.watchers = nil
}

func (z *zone) swap(i, j int) {
	z.members[i], z.members[j] = z.members[j], z.members[i]
	for _, index := range [...]int{i, j} {
		places := z.members[index].places
		places[slices.IndexFunc(places, func(p place) bool { return p.zone == z })].index = index
	}
}

// SetFailing says whether this replica's own attempts on a target fail.
func (m *Member) SetFailing(failing bool) {
	if m.failing && !failing {
		for _, p := range m.places {
			p.zone.population.outdate()
		}
	}
	m.failing = failing
}

func (p *population) outdate() {
	for _, survey := range p.surveys {
		if survey != nil {
			survey.latest.Outdated = true
		}
	}
}

// Edited notes that a target's probe has changed.
func (m *Member) Edited(now time.Time) {
	for _, p := range m.places {
		p.zone.population.editedAt = now
	}
}

// EditedAt returns when the probe of a healthy member of a service last changed.
func (s *Surveys) EditedAt(service api.Key) time.Time {
	if p := s.populations[api.ServiceScope(service)]; p != nil {
		return p.editedAt
	}
	return time.Time{}
}

// Healthy counts the targets of a scope.
func (s *Surveys) Healthy(scope api.Scope) int {
	if p := s.populations[scope]; p != nil {
		return p.size
	}
	return 0
}

// WatchDepartures has a target woken, once, when a member next leaves a scope.
func (s *Surveys) WatchDepartures(scope api.Scope, watcher api.Key) {
	if p := s.populations[scope]; p != nil && !slices.Contains(p.watchers, watcher) {
		p.watchers = append(p.watchers, watcher)
	}
}
