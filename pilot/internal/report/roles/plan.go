package roles

import (
	"cmp"
	"slices"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// server is an entry as the plan sees it.
type server struct {
	name string
	// services are those in which it competes for the primary's role.
	services []api.Key
	// managed is unset for an entry whose label is not ours to change: its probe asks for
	// no role, or another replica looks after it.
	managed bool
	claim   claim
	// health and label are what is stored.
	health health.Status
	label  health.Role
	// promoting is set while a write that makes it the primary may be on its way.
	promoting bool
}

// outcome is what should be stored on a server.
type outcome struct {
	label health.Role
	// conflict names the entry that keeps the role which this one claims too.
	conflict string
}

func (s *server) holds() bool { return s.label == health.Primary || s.promoting }

func (s *server) stands() bool {
	return s.managed && s.health == health.Healthy && s.claim.role == health.Primary
}

// outlasts reports whether a holder was still in place after a rival had claimed its role.
// Until then the two claims may be no more than a switchover, seen in the wrong order.
func (s *server) outlasts(rival *server) bool {
	return !s.managed || s.claim.reached.After(rival.claim.since)
}

// yields reports whether a holder must give the role up to a rival that stands for it. One
// failed attempt is enough in a failover. It is not against a rival that has been in
// conflict with the holder, such as a Redis server that has restarted without its data.
func (s *server) yields(rival *server) bool {
	if s.claim.failing {
		return s.claim.down || !s.outlasts(rival)
	}
	return s.stands() && rival.holds() && rival.name < s.name
}

// plan returns an outcome for each server of a namespace. It makes a server the primary
// only while no other of its services is stored as one or may become so, which puts every
// demotion before the promotion that follows it.
func plan(servers []*server) map[string]outcome {
	slices.SortFunc(servers, func(a, b *server) int {
		return cmp.Or(a.claim.since.Compare(b.claim.since), cmp.Compare(a.name, b.name))
	})
	holders, standing := byService{}, byService{}
	for _, s := range servers {
		if s.holds() {
			holders.add(s)
		}
		if s.stands() {
			standing.add(s)
		}
	}
	outcomes := make(map[string]outcome, len(servers))
	for _, s := range servers {
		o := outcome{label: s.label}
		switch {
		case !s.managed:
		case s.health == health.Unhealthy:
			o.label = ""
		case s.claim.role == health.Replica && (s.health == health.Healthy || s.holds()):
			o.label = health.Replica
		case s.holds():
			if o.label = health.Primary; standing.find(s, s.yields) != nil {
				o.label = ""
			}
		case !s.stands():
		case holders.find(s, func(*server) bool { return true }) == nil:
			o.label = health.Primary
			holders.add(s)
		default:
			if holder := holders.find(s, func(holder *server) bool { return holder.outlasts(s) && holder.claim.role != health.Replica }); holder != nil {
				o = outcome{conflict: holder.name}
			}
		}
		outcomes[s.name] = o
	}
	return outcomes
}

// byService holds servers under each of their services.
type byService map[api.Key][]*server

func (b byService) add(s *server) {
	for _, service := range s.services {
		b[service] = append(b[service], s)
	}
}

// find returns a server that shares a service with s and matches, or nil.
func (b byService) find(s *server, matches func(*server) bool) *server {
	for _, service := range s.services {
		for _, other := range b[service] {
			if other != s && matches(other) {
				return other
			}
		}
	}
	return nil
}
