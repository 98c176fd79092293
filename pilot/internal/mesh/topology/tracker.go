package topology

import (
	"maps"
	"slices"
	"sync"
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Options connect a Tracker. The functions are called one at a time, and must not block.
type Options struct {
	// Ours reports whether an object belongs to this revision.
	Ours   func(metav1.Object) bool
	Put    func(*api.Target)
	Delete func(api.Key)
	// NotChecked is given each version of an entry of this revision that has no Target,
	// with its services.
	NotChecked func(*istiov1.WorkloadEntry, []api.Key)
	// Service is given each version of a service, after the Targets that it shapes. It is
	// given nil for one that is gone or of another revision.
	Service func(api.Key, *api.Service)
}

// Tracker keeps a Target for every checked entry. An entry's own change is handed on at
// once. A service's change can touch thousands of entries, so Run hands those on.
type Tracker struct {
	options   Options
	unchecked *unchecked
	wake      chan struct{}

	// mu is held until a Target is handed on, so that an older one never overtakes a newer.
	mu      sync.Mutex
	started bool
	// loading holds the kinds of services whose caches may lack objects.
	loading  map[api.Kind]bool
	mesh     *Mesh
	members  api.Table[*member]
	byLabel  index[*member]
	backlogs map[string]*backlog
	// drainEnds holds a timer for each entry whose drain has an end.
	drainEnds map[*member]*time.Timer
}

// member is an entry, checked or not.
type member struct {
	// entry is nil once it is deleted.
	entry  *istiov1.WorkloadEntry
	target *api.Target
	// uncheckedIn are the services in which it counts as an endpoint that we do not check.
	uncheckedIn []api.Key
	wasServing  bool
	// stale is set while a change of a service has not reached it.
	stale bool
}

// NewTracker returns a Tracker that hands on nothing until Resync is first called.
func NewTracker(c *kube.Cluster, options Options) *Tracker {
	t := newTracker(options, readyPods(c))
	c.Entries().OnChange(t.entryChanged)
	follow(t, api.KindGroup, c.Groups(), fromGroup)
	follow(t, api.KindServiceEntry, c.ServiceEntries(), fromServiceEntry)
	follow(t, api.KindService, c.Services(), fromService)
	return t
}

func newTracker(options Options, pods func() podFinder) *Tracker {
	return &Tracker{
		options:   options,
		unchecked: newUnchecked(pods),
		wake:      make(chan struct{}, 1),
		loading:   map[api.Kind]bool{},
		mesh:      NewMesh(nil, nil, nil),
		byLabel:   index[*member]{},
		backlogs:  map[string]*backlog{},
		drainEnds: map[*member]*time.Timer{},
	}
}

func follow[T kube.Object](t *Tracker, kind api.Kind, cache *kube.Cache[T], convert func(T) *service) {
	var none T
	cache.OnChange(func(old, current T) {
		if current == none {
			t.serviceChanged(api.KeyOf(kind, old), nil)
		} else {
			t.serviceChanged(api.KeyOf(kind, current), convert(current))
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
	for _, m := range t.members.All() {
		t.updateLocked(m)
	}
	for key := range t.mesh.services {
		t.handOnLocked(key)
	}
}

func (t *Tracker) handOnLocked(key api.Key) {
	if s := t.mesh.services[key]; s != nil && t.options.Ours(s.Object) {
		t.options.Service(key, &s.Service)
	} else {
		t.options.Service(key, nil)
	}
}

func (t *Tracker) entryChanged(old, current *istiov1.WorkloadEntry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := api.KeyOf(api.KindEntry, kube.Either(old, current))
	if old == nil {
		t.members.Put(key, &member{})
	}
	m := t.members.Get(key)
	m.entry = current
	statusOnly := old != nil && current != nil && sameIntent(old, current) && maps.Equal(old.Labels, current.Labels) && namedGroup(old) == namedGroup(current)
	if !statusOnly {
		t.reindexLocked(m, old, current)
	}
	if current == nil {
		t.members.Delete(key)
		t.unchecked.move(m, nil)
		t.deleteLocked(m)
		return
	}
	stored := api.ReadIstio(current.Status.GetConditions())
	m.wasServing = api.Enforced(current) && stored.Health.Status == health.Undecided && (m.wasServing || old != nil && !api.Enforced(old))
	switch {
	case !t.readyLocked():
	case statusOnly && m.target != nil:
		// Most changes are our own writes, which are not worth resolving for.
		target := *m.target
		target.Annotations, target.Stored, target.WasServing = current.Annotations, stored, m.wasServing
		t.putLocked(m, &target)
	default:
		t.updateLocked(m)
	}
}

func (t *Tracker) reindexLocked(m *member, old, current *istiov1.WorkloadEntry) {
	if old != nil {
		for _, l := range labelsOf(old) {
			t.byLabel.remove(l, m)
		}
	}
	if current != nil {
		for _, l := range labelsOf(current) {
			t.byLabel.add(l, m)
		}
	}
}

// serviceChanged is given nil for a service that is gone.
func (t *Tracker) serviceChanged(key api.Key, current *service) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, hadFloors := t.mesh.services[key], t.mesh.floors[key.Namespace] > 0
	if current == nil {
		t.mesh.remove(key)
		t.handOnLocked(key)
	} else {
		t.mesh.put(current)
	}
	t.unchecked.setInline(key, current.hasOwnEndpoints())
	if !t.readyLocked() {
		return
	}
	if t.backlogLocked(key.Namespace).nextServices[key] = true; old.sameAs(current) {
		return
	}
	for _, s := range []*service{old, current} {
		if s != nil && s.Selector != nil {
			t.markLocked(t.byLabel.rarest(key.Namespace, s.Selector), func(m *member) bool { return s.selects(m.entry) })
		}
	}
	if key.Kind == api.KindGroup {
		t.markLocked(label{key.Namespace, "", key.Name}, func(*member) bool { return true })
	}
	if old.takesAnyPrimary() != current.takesAnyPrimary() {
		t.markLocked(label{namespace: key.Namespace}, func(m *member) bool { return m.target != nil })
	}
	// A service's floor decides the placement of the namespace's other floors too.
	if hadFloors != (t.mesh.floors[key.Namespace] > 0) {
		t.markLocked(label{namespace: key.Namespace}, func(m *member) bool { return m.target != nil && len(m.target.Floors) > 0 })
	}
}

func (t *Tracker) updateLocked(m *member) {
	m.stale = false
	s, ours := t.mesh.subject(m.entry), t.options.Ours(m.entry)
	if checked, _, _ := s.optIn(); !ours || !checked {
		t.unchecked.move(m, t.mesh.shared.setup(&api.Setup{Services: s.keys()}).Services)
		t.deleteLocked(m)
		if ours {
			t.options.NotChecked(m.entry, m.uncheckedIn)
		}
		return
	}
	target := s.target()
	target.WasServing = m.wasServing
	// The monitor goes on with the check that it has, so keep no second copy.
	if m.target != nil && m.target.Probe.Equal(target.Probe) {
		target.Probe = m.target.Probe
	}
	switch target.Owner {
	case api.OwnerIstiod, api.OwnerOther:
		t.unchecked.move(m, target.Services)
	case api.OwnerProber, api.OwnerAgent:
		t.unchecked.move(m, nil)
	}
	if slices.ContainsFunc(target.Services, func(key api.Key) bool { return key.Kind == api.KindService }) {
		t.unchecked.watchPods()
	}
	t.putLocked(m, target)
}

func (t *Tracker) putLocked(m *member, target *api.Target) {
	m.target = target
	t.scheduleDrainEndLocked(m, target.DrainOrder)
	t.options.Put(target)
}

func (t *Tracker) deleteLocked(m *member) {
	if target := m.target; target != nil {
		m.target = nil
		t.scheduleDrainEndLocked(m, nil)
		t.options.Delete(target.Key)
	}
}
