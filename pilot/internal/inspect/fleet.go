package inspect

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Options say where a Fleet learns what stored conditions do not tell. Every function
// is required, and must be safe for concurrent use.
type Options struct {
	// Self is this replica's ID.
	Self    string
	Version string
	// AllGateways makes gateways checked without the annotation.
	AllGateways bool

	// Owns reports whether an object belongs to this revision.
	Owns func(metav1.Object) bool
	// Target finds a checked entry or a gateway's pod, whichever replica probes it.
	Target func(api.Key) (*api.Target, bool)
	// Detail finds what this replica has seen of a target that it probes.
	Detail func(api.Key) (api.Detail, bool)
	// GatewayPods lists the pods or addresses behind a gateway.
	GatewayPods func(api.Key) []api.GatewayPod
	// Pods returns a service's ready pods.
	Pods func(api.Key) (ready mesh.Pods, known bool)
	// Split returns the live replicas, and how they share the work at this moment.
	Split func() ([]Member, Assign)
	Queue func() status.Stats
	// Ready reports that the caches are filled. Until then, objects may be missing.
	Ready func() bool
	// Stale returns nil while the caches follow the API server.
	Stale func() *api.StaleView
}

// Assign names the replica that a placement falls to.
type Assign func(api.Placement) string

// Fleet is every object that has health, as it is stored.
type Fleet struct {
	options Options

	// mu is never held while a function of options runs, as those take other locks.
	mu sync.RWMutex
	// objects are those that have opted in or store our conditions. mesh has every entry and service.
	objects  map[api.Key]kept
	mesh     *mesh.Mesh
	watchers map[*watcher]struct{}
}

// kept is what a Fleet holds of an object.
type kept struct {
	object metav1.Object
	// history is empty until the first change, so that a settled fleet pays nothing.
	history []explain.State
}

// record is one version of an object, with what has been read from it.
type record struct {
	kept
	key     api.Key
	address string
	stored  api.Stored
	// view is set for a service.
	view *mesh.View
}

// NewFleet returns an empty Fleet. Follow fills it.
func NewFleet(options Options) *Fleet {
	return &Fleet{options: options, objects: map[api.Key]kept{}, mesh: mesh.New(nil, nil, nil), watchers: map[*watcher]struct{}{}}
}

func read(key api.Key, k kept) *record {
	r := &record{kept: k, key: key}
	r.stored, r.address = conditionsOf(k.object)
	return r
}

// Whatever is shown is checked, with an annotation of its own or without.
func (r *record) subject() explain.Subject {
	return explain.Subject{Object: r.object, Key: r.key, Stored: r.stored, Covered: true}
}

// put takes in the present version of an object. previous is the version that it replaces, which
// was not kept if it had no health, and is nil for an object that is seen for the first time.
func (f *Fleet) put(key api.Key, previous, present metav1.Object) {
	next := read(key, kept{object: present})
	f.mu.Lock()
	defer f.mu.Unlock()
	f.touchLocked(key, previous, present)
	putInMesh(f.mesh, present)
	if !f.hasHealth(next) {
		delete(f.objects, key)
		return
	}
	if previous != nil {
		next.history = read(key, kept{previous, f.objects[key].history}).historyWith(next.stored, time.Now())
	}
	f.objects[key] = next.kept
}

func (f *Fleet) remove(key api.Key, last metav1.Object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.touchLocked(key, last)
	delete(f.objects, key)
	if key.Kind == api.KindEntry {
		f.mesh.RemoveEntry(key.NamespacedName())
	} else {
		f.mesh.Remove(key)
	}
}

func (f *Fleet) hasHealth(r *record) bool {
	decided := r.stored.Health.Status != health.Undecided
	switch kind := r.key.Kind; {
	case kind == api.KindGateway:
		// AllGateways covers only the classes of our controllers, and those soon have a condition.
		return api.Checked(r.object) || f.options.AllGateways && decided
	case isGateway(kind):
		return api.Checked(r.object) || f.options.AllGateways
	case kind == api.KindGroup:
		return r.stored.Ours() || r.stored.Hold.Active()
	case isService(kind):
		return api.Checked(r.object)
	default:
		// An entry that a service has opted in may show that only by its conditions.
		return api.Checked(r.object) || r.stored.Ours() || r.stored.Hold.Active()
	}
}

// shows reports whether an object is this revision's, and more than a condition that was left behind.
func (f *Fleet) shows(key api.Key, object metav1.Object) bool {
	if key.Kind == api.KindEntry && !api.Checked(object) {
		_, checked := f.options.Target(key)
		return checked
	}
	return f.options.Owns(object)
}

// find returns one of this revision's objects, or nil. That may be a service which stores no
// health of its own, and has checked members.
func (f *Fleet) find(key api.Key) *record {
	pods, _ := f.options.Pods(key)
	f.mu.RLock()
	k, hasHealth := f.objects[key]
	service := f.mesh.Service(key)
	view := f.mesh.View(key, pods)
	f.mu.RUnlock()
	if !hasHealth && (view == nil || !slices.ContainsFunc(view.Members, func(m mesh.Member) bool { return m.State != mesh.Unchecked })) {
		return nil
	}
	if !hasHealth {
		k.object = service.Object
	}
	if !f.shows(key, k.object) {
		return nil
	}
	r := read(key, k)
	if view != nil {
		r.view = view
		r.stored = explain.RolledUp(r.stored, view)
	}
	return r
}

// keys returns the key of every object that find may know.
func (f *Fleet) keys() []api.Key {
	f.mu.RLock()
	defer f.mu.RUnlock()
	keys := slices.Collect(maps.Keys(f.objects))
	for service := range f.mesh.Services() {
		if _, listed := f.objects[service.Key]; !listed {
			keys = append(keys, service.Key)
		}
	}
	return keys
}

// summaries returns this revision's objects of the given kinds, in no order.
func (f *Fleet) summaries(kinds ...api.Kind) []Summary {
	keys := slices.DeleteFunc(f.keys(), func(key api.Key) bool { return !slices.Contains(kinds, key.Kind) })
	_, assign := f.options.Split()
	summaries := make([]Summary, 0, len(keys))
	for _, key := range keys {
		if r := f.find(key); r != nil {
			summaries = append(summaries, f.summarize(r, assign))
		}
	}
	return summaries
}

// summarize cleans all text, since anyone may have written a condition.
func (f *Fleet) summarize(r *record, assign Assign) Summary {
	summary := Summary{
		Kind:      r.key.Kind,
		Namespace: r.key.Namespace,
		Name:      r.key.Name,
		Address:   api.Clean(r.address),
		State:     stateOf(r.stored.Health),
		Reason:    cleanReason(r.stored.Health.Reason),
		Message:   api.Clean(r.stored.Health.Message),
		Since:     r.stored.Since.UTC(),
		Outdated:  r.stored.Generation != 0 && r.stored.Generation < r.object.GetGeneration(),
		Hold:      holdOf(r.stored.Hold),
		Owner:     api.OwnerProber,
	}
	placement := api.Placement{Key: r.key}
	r.judge(&summary)
	if r.key.Kind == api.KindEntry {
		summary.Enforced = api.Enforced(r.object)
		target, resolved := f.options.Target(r.key)
		if !resolved {
			return summary
		}
		summary.Group, summary.Owner, placement = api.Clean(target.Group), target.Owner, target.Placement
		if target.Group == "" && len(target.Services) > 0 {
			summary.Service = target.Services[0].String()
		}
	}
	if summary.Owner == api.OwnerProber || summary.Owner == api.OwnerAgent {
		summary.Replica = assign(placement)
	}
	return summary
}

func stateOf(verdict health.Verdict) State {
	switch {
	case verdict.Status == health.Healthy:
		return StateHealthy
	case verdict.Status == health.Undecided:
		return StatePending
	case verdict.Reason == health.Drained:
		return StateDrained
	default:
		return StateUnhealthy
	}
}

func holdOf(hold api.Hold) Hold {
	return Hold{Reason: cleanReason(hold.Reason), Message: api.Clean(hold.Message)}
}

func cleanReason(reason health.Reason) health.Reason {
	if reason == "" || reason.Known() {
		return reason
	}
	return health.Reason(api.Clean(string(reason)))
}

// byUrgency puts first what an operator who was paged wants to see first.
func byUrgency(a, b Summary) int {
	return cmp.Or(
		cmp.Compare(a.urgency(), b.urgency()),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Kind, b.Kind),
	)
}

func (s *Summary) urgency() int {
	switch {
	case s.Look == LookDown:
		return -1
	case s.State == StateUnhealthy:
		return 0
	case s.Hold.Reason != "":
		return 1
	case s.State == StatePending:
		return 2
	case s.State == StateDrained:
		return 3
	case s.Reason == health.Degraded:
		return 4
	default:
		return 5
	}
}
