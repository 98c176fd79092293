package topology

import (
	"cmp"
	"sync"
	"time"

	"golang.org/x/time/rate"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// afterlife is how long a deleted service still counts, so that re-creating it changes nothing.
const afterlife = time.Minute

// Options connect a Tracker. The functions are called one at a time, and must not block.
type Options struct {
	// Ours reports whether an object belongs to this revision.
	Ours func(metav1.Object) bool
	// Put is given each version of an entry of this revision, and the same again when its drain ends. The
	// Target of one that is not Checked tells only of its services, its drain, its labels and what is stored.
	Put func(*istiov1.WorkloadEntry, *api.Target)
	// Delete is told of an entry that was checked, and is gone or no longer checked here.
	Delete func(api.Key)
	// Ambient says that the mesh has ambient callers, even if no namespace is seen to.
	Ambient bool
	// Networks are those that can be dialled. The default is that of the namespace Home, or all if it names none.
	Networks []string
	Home     string
	// Service is given each version of a service, after the Targets that it shapes, and the same again
	// when its drain ends or a network's gateway changes. It is given nil for one that is gone or of another revision.
	Service func(api.Key, *api.Service)
	// PodsChanged is told of a service whose ready pods have been counted anew. It may be called
	// at the same time as the others.
	PodsChanged func(api.Key)
}

// Tracker keeps a Target for every checked entry. An entry's own change is handed on at
// once. A service's change can touch thousands of entries, so Run hands those on.
type Tracker struct {
	options Options
	counts  *counts
	pods    *pods
	// due has the entries and services whose drains have ended and, as keys with no kind, the
	// namespaces whose backlogs have a turn.
	due *kube.Worklist[api.Key]

	// mu is held until a Target is handed on, so that an older one never overtakes a newer.
	mu      sync.RWMutex
	started bool
	// loading holds the kinds of services whose caches may lack objects.
	loading  map[api.Kind]bool
	mesh     *Mesh
	members  map[types.NamespacedName]*member
	backlogs map[string]*backlog
	// budgets, in nanoseconds, are those of the namespaces that have had a slow probe.
	budgets           map[string]*rate.Limiter
	ambientNamespaces int
}

// member is an entry, checked or not.
type member struct {
	// entry is nil once it is deleted.
	entry *istiov1.WorkloadEntry
	// target is nil unless it is checked here.
	target     *api.Target
	counted    counted
	wasServing bool
	// lostEnforcement is set once our annotations have gone from an entry, as kubectl replace makes them.
	lostEnforcement bool
	// stale is set while a change has not reached its Target.
	stale bool
}

// NewTracker returns a Tracker that hands on nothing until Resync is first called.
func NewTracker(c *kube.Cluster, options Options) *Tracker {
	t := newTracker(options, c)
	c.Entries().OnChange(t.entryChanged)
	follow(t, api.KindGroup, c.Groups(), mesh.FromGroup)
	follow(t, api.KindServiceEntry, c.ServiceEntries(), mesh.FromServiceEntry)
	follow(t, api.KindService, c.Services(), mesh.FromService)
	followGateways(t, c.Gateways(), mesh.NetworkGatewayOf)
	followGateways(t, c.Services(), mesh.NetworkGatewayOfService)
	if c.Watches(metav1.NamespaceAll) {
		c.Namespaces().OnChange(t.namespaceChanged)
	}
	return t
}

func newTracker(options Options, c *kube.Cluster) *Tracker {
	model := NewMesh(nil, nil, nil)
	model.Ambient = options.Ambient
	model.networks.ours = options.Networks
	return &Tracker{
		options:  options,
		counts:   newCounts(),
		pods:     newPods(c, options.PodsChanged),
		loading:  map[api.Kind]bool{},
		mesh:     model,
		members:  map[types.NamespacedName]*member{},
		backlogs: map[string]*backlog{},
		budgets:  map[string]*rate.Limiter{},
		due:      kube.NewWorklist[api.Key](),
	}
}

func follow[T kube.Object](t *Tracker, kind api.Kind, cache *kube.Cache[T], convert func(T) *mesh.Service) {
	var none T
	cache.OnChange(func(old, current T) {
		if current == none {
			t.serviceDeleted(api.KeyOf(kind, old))
		} else {
			t.serviceChanged(convert(current))
		}
	})
	cache.OnState(func() { t.setLoading(kind, cache.State() == kube.Loading) })
	t.setLoading(kind, cache.State() == kube.Loading)
}

// Resync recomputes every Target. Call it when the caches have loaded, and whenever
// the answers of Ours may have changed.
func (t *Tracker) Resync() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.started = true
	t.resyncLocked()
}

func (t *Tracker) setLoading(kind api.Kind, loading bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if loading {
		t.loading[kind] = true
	} else if t.loading[kind] {
		delete(t.loading, kind)
		t.resyncLocked()
	}
}

func (t *Tracker) readyLocked() bool { return t.started && len(t.loading) == 0 }

func (t *Tracker) resyncLocked() {
	if !t.readyLocked() {
		return
	}
	clear(t.backlogs)
	for _, m := range t.members {
		m.stale = false
		t.updateOrDeferLocked(m)
	}
	for s := range t.mesh.Services() {
		if deferred := t.backlogs[s.Key.Namespace]; deferred != nil {
			deferred.nextServices[s.Key] = true
		} else {
			t.handOnLocked(s.Key)
		}
	}
}

func (t *Tracker) handOnLocked(key api.Key) {
	t.awaitEnd(key, nil)
	s := t.mesh.Service(key)
	if s == nil || s.Deleted || !t.options.Ours(s.Object) {
		t.options.Service(key, nil)
		return
	}
	if s.Checked() {
		t.pods.follow(s)
	}
	if order := api.ReadDrain(key, s.Object.GetAnnotations()); order.InForce(time.Now()) {
		t.awaitEnd(key, order)
	}
	t.options.Service(key, &s.Service)
}

func (t *Tracker) entryChanged(old, current *istiov1.WorkloadEntry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	name := api.NameOf(cmp.Or(current, old))
	if old == nil {
		t.members[name] = &member{}
	}
	m := t.members[name]
	m.entry = current
	if current == nil {
		delete(t.members, name)
		t.mesh.RemoveEntry(name)
		t.counts.move(m, counted{})
		t.deleteLocked(m, old)
		return
	}
	t.mesh.PutEntry(current)
	statusOnly := old != nil && api.SameIntent(old, current) && mesh.NamedGroup(old) == mesh.NamedGroup(current)
	stored := api.ReadIstio(current.Status.GetConditions())
	m.wasServing = api.Enforced(current) && stored.Health.Status == health.Undecided && (m.wasServing || old != nil && !api.Enforced(old))
	if old != nil && api.EnforcedForService(old.Annotations) && !api.Checked(current) {
		m.lostEnforcement = true
	}
	switch {
	case !t.readyLocked():
	case statusOnly && m.target != nil && !m.stale:
		// Most changes are our own writes, which are not worth resolving for.
		target := *m.target
		target.Annotations = current.Annotations
		target.Stored = stored
		target.WasServing = m.wasServing
		t.counts.move(m, counted{services: m.counted.services, locality: m.counted.locality, vouched: vouched(&target)})
		t.putLocked(m, &target)
	default:
		t.updateOrDeferLocked(m)
	}
}

func (t *Tracker) serviceChanged(current *mesh.Service) {
	t.mu.Lock()
	defer t.mu.Unlock()
	current.EnforcingSince = enforcingSince(t.mesh.Service(current.Key), current)
	t.replaceLocked(current.Key, current)
}

// serviceDeleted ends the service's roll-up at once, and its hold on its members after its afterlife.
func (t *Tracker) serviceDeleted(key api.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	deleted := *t.mesh.Service(key)
	deleted.Deleted = true
	t.replaceLocked(key, &deleted)
	t.handOnLocked(key)
	time.AfterFunc(afterlife, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.mesh.Service(key) == &deleted {
			t.replaceLocked(key, nil)
		}
	})
}

// replaceLocked is given nil for a service that no longer counts.
func (t *Tracker) replaceLocked(key api.Key, current *mesh.Service) {
	old := t.mesh.Service(key)
	hadFloors := t.mesh.floors[key.Namespace] > 0
	if current == nil {
		t.mesh.Remove(key)
	} else {
		t.mesh.Put(current)
	}
	t.pods.replace(key, current)
	if !t.readyLocked() {
		return
	}
	t.backlogLocked(key.Namespace).nextServices[key] = true
	if sameService(old, current) {
		return
	}
	for _, s := range []*mesh.Service{old, current} {
		if s != nil {
			t.markLocked(t.mesh.Candidates(s), func(*member) bool { return true })
		}
	}
	if takesAnyPrimary(old) != takesAnyPrimary(current) {
		t.markLocked(t.mesh.Entries(key.Namespace), func(m *member) bool { return m.target != nil })
	}
	// A service's floor decides the placement of the namespace's other floors too.
	if hadFloors != (t.mesh.floors[key.Namespace] > 0) {
		t.markLocked(t.mesh.Entries(key.Namespace), func(m *member) bool { return m.target != nil && len(m.target.Floors) > 0 })
	}
}

func (t *Tracker) updateLocked(m *member) {
	m.stale = false
	s := t.mesh.subject(m.entry)
	ours := t.options.Ours(m.entry)
	now := counted{services: keysOf(s.routes), locality: mesh.Locality(m.entry)}
	if !ours && m.entry.Labels[mesh.RevisionLabel] != "" {
		now.services = nil // This revision's istiod does not see it, so it is no endpoint for that one's callers.
	}
	checked, _, enforce := s.optIn()
	m.lostEnforcement = m.lostEnforcement && enforce
	if !ours || !checked {
		standing := mesh.StandingOf(m.entry, checked)
		now.vouched = standing.State == mesh.Passing
		if standing.InRotation {
			now.uncheckedIn = s.servedKeys()
		}
		t.counts.move(m, now)
		t.deleteLocked(m, m.entry)
		if ours {
			t.putLocked(m, s.uncheckedTarget())
		}
		return
	}
	target := s.target()
	t.chargeLocked(target.Key.Namespace)
	target.WasServing = m.wasServing
	target.FailureEnforces = target.FailureEnforces || m.lostEnforcement
	// The monitor goes on with the check that it has, so keep no second copy.
	if m.target != nil && m.target.Probe.Equal(target.Probe) {
		target.Probe = m.target.Probe
	}
	now.services = shared(now.services, target.Services)
	now.vouched = vouched(target)
	t.counts.move(m, now)
	for _, route := range s.routes {
		t.pods.follow(route)
	}
	t.putLocked(m, target)
}

func (t *Tracker) putLocked(m *member, target *api.Target) {
	if target.Checked {
		m.target = target
	}
	t.awaitEnd(target.Key, target.DrainOrder)
	t.options.Put(m.entry, target)
}

func (t *Tracker) deleteLocked(m *member, entry *istiov1.WorkloadEntry) {
	key := api.KeyOf(api.KindEntry, entry)
	t.awaitEnd(key, nil)
	if m.target != nil {
		m.target = nil
		t.options.Delete(key)
	}
}
