package topology

import (
	"slices"
	"sync"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/api/nested"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Endpoints counts the endpoints of a routed service, with its standbys: all of them for the
// locality "", and else those of one locality. A pod is of every locality that has its zone.
// It takes constant time and never waits for the Tracker's work, so it may be called from within Put.
func (t *Tracker) Endpoints(service api.Key, locality string) api.Endpoints {
	followed := t.pods.of(service)
	pods := len(followed.ready)
	if locality != "" {
		pods = followed.byZone[mesh.ZoneOf(locality)]
	}
	t.counts.mu.RLock()
	defer t.counts.mu.RUnlock()
	return api.Endpoints{
		All:     t.counts.all[place{service, locality}] + pods,
		Vouched: t.counts.vouched[place{service, locality}] + pods,
		Loading: followed.loading,
	}
}

// Unchecked counts the entries in rotation that a service or group has and that are not checked
// here. Like Endpoints, it never waits.
func (t *Tracker) Unchecked(service api.Key) int {
	t.counts.mu.RLock()
	defer t.counts.mu.RUnlock()
	return t.counts.unchecked[service]
}

// View returns a service with its members, or nil if there is none. It waits for the Tracker's work.
func (t *Tracker) View(service api.Key) *mesh.View {
	pods, _ := t.Pods(service)
	t.mu.RLock()
	defer t.mu.RUnlock()
	if s := t.mesh.Service(service); s == nil || s.Deleted {
		return nil
	}
	return t.mesh.View(service, pods)
}

// Ask lends the Mesh to a question, which must not keep it. Like View, it waits for the Tracker's work.
func (t *Tracker) Ask(question func(*mesh.Mesh)) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	question(t.mesh.Mesh)
}

// vouched reports whether a target passes on the word of its gateway or of another writer. What is
// left of such a writer's on an entry that we judge ourselves says nothing.
func vouched(t *api.Target) bool {
	if t.FollowsGateway() && !t.HasForeignHealth() {
		return t.Gateway.Reason == health.ProbeSucceeded && mesh.StandingOfTarget(t).State == mesh.Passing
	}
	theirs := t.Owner == api.OwnerIstiod || t.Owner == api.OwnerOther || t.HasForeignHealth()
	return theirs && !t.Stored.Ours() && mesh.StandingOfTarget(t).State == mesh.Passing
}

// place is a service, or one of its localities.
type place struct {
	service  api.Key
	locality string
}

// counted is what one entry adds to the counts.
type counted struct {
	services []api.Key
	locality string
	vouched  bool
	// uncheckedIn are the services that it serves without being checked.
	uncheckedIn []api.Key
}

func (c counted) equal(other counted) bool {
	return c.locality == other.locality && c.vouched == other.vouched &&
		slices.Equal(c.services, other.services) && slices.Equal(c.uncheckedIn, other.uncheckedIn)
}

// counts are those of entries. They are written under the Tracker's lock too.
type counts struct {
	mu           sync.RWMutex
	all, vouched map[place]int
	unchecked    map[api.Key]int
}

func newCounts() *counts {
	return &counts{all: map[place]int{}, vouched: map[place]int{}, unchecked: map[api.Key]int{}}
}

// move counts a member as given, and nowhere else.
func (c *counts) move(m *member, now counted) {
	if now.equal(m.counted) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addLocked(now, +1)
	c.addLocked(m.counted, -1)
	m.counted = now
}

func (c *counts) addLocked(entry counted, n int) {
	for _, service := range entry.uncheckedIn {
		nested.Add(c.unchecked, service, n)
	}
	for _, service := range entry.services {
		for _, locality := range slices.Compact([]string{"", entry.locality}) {
			nested.Add(c.all, place{service, locality}, n)
			if entry.vouched {
				nested.Add(c.vouched, place{service, locality}, n)
			}
		}
	}
}
