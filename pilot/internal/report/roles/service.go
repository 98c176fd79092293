package roles

import (
	"cmp"
	"slices"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// server is an entry whose probe asks for a role, or that carries the primary's label.
type server struct {
	facts
	target   *api.Target
	services []*service
	// leads is set while it is among its services' leaders.
	leads bool
	// promotion is set while a write that makes it the primary may be on its way.
	promotion *promotion
	// wanted are the marks of its last outcome.
	wanted marks
	// erased are marks that another writer has removed, as kubectl replace does. They count until ours are stored again.
	erased marks
	// problem is that of its last outcome or, before it has one, the one that is stored.
	problem api.RoleProblem
	// shown is the problem that the metric counts.
	shown api.RoleProblem
	// handedOn is the outcome that the write queue has, and is nil if the facts have changed since.
	handedOn *outcome
	// awaited is set from a request to see it again until its next sighting.
	awaited bool
}

// service is a set of servers that has one primary.
type service struct {
	key     api.Key
	members []*server
	// leaders are the members that hold the role, or were the last to. The plan for any other
	// member depends only on itself and on them.
	leaders []*server
}

// findMember returns another server of the same services that matches, or nil.
func (s *server) findMember(matches func(*server) bool) *server {
	return s.find(func(of *service) []*server { return of.members }, matches)
}

// findLeader is findMember among the leaders.
func (s *server) findLeader(matches func(*server) bool) *server {
	return s.find(func(of *service) []*server { return of.leaders }, matches)
}

func (s *server) find(among func(*service) []*server, matches func(*server) bool) *server {
	for _, of := range s.services {
		for _, other := range among(of) {
			if other != s && matches(other) {
				return other
			}
		}
	}
	return nil
}

// setLeads puts the server among its services' leaders, or takes it out.
func (s *server) setLeads(leads bool) {
	if leads == s.leads {
		return
	}
	s.leads = leads
	for _, of := range s.services {
		if leads {
			of.leaders = append(of.leaders, s)
		} else {
			of.leaders = without(of.leaders, s)
		}
	}
}

func without(servers []*server, s *server) []*server {
	return slices.DeleteFunc(servers, func(other *server) bool { return other == s })
}

// byClaim puts the server first that has made its claim for longest.
func byClaim(a, b *server) int {
	return cmp.Or(a.sighting.Since.Compare(b.sighting.Since), cmp.Compare(a.target.Key.Name, b.target.Key.Name))
}

// moveLocked makes a server a member of just these services.
func (k *Keeper) moveLocked(s *server, keys []api.Key) {
	if slices.EqualFunc(s.services, keys, func(of *service, key api.Key) bool { return of.key == key }) {
		return
	}
	k.touchLocked(s)
	s.setLeads(false)
	for _, of := range s.services {
		of.members = without(of.members, s)
		if len(of.members) == 0 {
			delete(k.services, of.key)
		}
	}
	s.services = nil
	s.handedOn = nil
	for _, key := range keys {
		if k.services[key] == nil {
			k.services[key] = &service{key: key}
		}
		of := k.services[key]
		of.members = append(of.members, s)
		s.services = append(s.services, of)
	}
}

// touchLocked queues the servers whose plans a change of this one can alter.
func (k *Keeper) touchLocked(s *server) {
	led := s.leads
	s.setLeads(s.holds() || s.former() == last)
	for _, of := range s.services {
		if led || s.leads {
			slices.SortFunc(of.members, byClaim)
			k.queue = append(k.queue, of.members...)
		} else {
			k.queue = append(k.queue, of.leaders...)
		}
	}
	k.queue = append(k.queue, s)
}

// planLocked plans and stores for the queued servers, and for those that this affects in turn.
func (k *Keeper) planLocked() {
	for len(k.queue) > 0 {
		s := k.queue[0]
		k.queue = k.queue[1:]
		if k.servers[s.target.Key] != s {
			continue
		}
		held := s.holds()
		k.storeLocked(s)
		if s.holds() != held || s.handedOn == nil {
			k.touchLocked(s)
		}
	}
	k.queue = nil
}
