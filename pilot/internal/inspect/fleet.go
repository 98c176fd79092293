package inspect

import (
	"cmp"
	"slices"
	"sync"
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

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
	// View returns a service with its members, or nil. Ask lends the model that it comes from, which
	// has each change of the caches before the Fleet does.
	View func(api.Key) *mesh.View
	Ask  func(func(*mesh.Mesh))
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
	// objects are the services, and whatever else has opted in or stores our conditions.
	objects  map[api.Key]kept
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
	key    api.Key
	stored api.Stored
	// view is set for a service.
	view *mesh.View
}

// NewFleet returns an empty Fleet. Follow fills it.
func NewFleet(options Options) *Fleet {
	return &Fleet{options: options, objects: map[api.Key]kept{}, watchers: map[*watcher]struct{}{}}
}

func read(key api.Key, k kept) *record {
	return &record{kept: k, key: key, stored: api.StoredOn(k.object)}
}

// Whatever is shown is checked, with an annotation of its own or without.
func (r *record) subject() explain.Subject {
	return explain.Subject{Object: r.object, Key: r.key, Stored: r.stored, Covered: true}
}

// put takes in the present version of an object. previous is the version that it replaces, which
// was not kept if it had no health, and is nil for an object that is seen for the first time.
func (f *Fleet) put(key api.Key, previous, present metav1.Object) {
	defer f.touch(key, previous, present)
	next := read(key, kept{object: present})
	hasHealth := f.hasHealth(next)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !hasHealth && !isService(key.Kind) {
		delete(f.objects, key)
		return
	}
	if hasHealth && previous != nil {
		next.history = read(key, kept{previous, f.objects[key].history}).historyWith(next.stored, time.Now())
	}
	f.objects[key] = next.kept
}

func (f *Fleet) remove(key api.Key, last metav1.Object) {
	defer f.touch(key, last)
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.objects, key)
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
	f.mu.RLock()
	k, known := f.objects[key]
	f.mu.RUnlock()
	if !known || !f.shows(key, k.object) {
		return nil
	}
	r := read(key, k)
	if !isService(key.Kind) {
		return r
	}
	r.view = f.options.View(key)
	if r.view == nil || !f.hasHealth(r) && !slices.ContainsFunc(r.view.Members, func(m mesh.Member) bool { return m.State != mesh.Unchecked }) {
		return nil
	}
	r.stored = explain.RolledUp(r.stored, r.view)
	return r
}

// keys returns the key of every object that find may know, of those that a filter names.
func (f *Fleet) keys(by filter) []api.Key {
	f.mu.RLock()
	defer f.mu.RUnlock()
	var keys []api.Key
	for key := range f.objects {
		if by.selectsKey(key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// summaries returns those of this revision's objects that a filter selects, in no order.
func (f *Fleet) summaries(by filter) []Summary {
	_, assign := f.options.Split()
	summaries := []Summary{}
	for _, key := range f.keys(by) {
		r := f.find(key)
		if r == nil {
			continue
		}
		if summary := f.summarize(r, assign); by.selectsState(&summary) {
			summaries = append(summaries, summary)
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
		Address:   api.Clean(addressOf(r.object)),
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
		summary.Group = api.Clean(target.Group)
		summary.Owner = target.Owner
		placement = target.Placement
		if target.Group == "" && len(target.Services) > 0 {
			summary.Service = target.Services[0].String()
		}
	}
	if summary.Owner == api.OwnerProber || summary.Owner == api.OwnerAgent {
		summary.Replica = assign(placement)
	}
	return summary
}

func addressOf(object metav1.Object) string {
	switch o := object.(type) {
	case *istiov1.WorkloadEntry:
		return o.Spec.GetAddress()
	case *gatewayv1.Gateway:
		if len(o.Status.Addresses) > 0 {
			return o.Status.Addresses[0].Value
		}
	}
	return ""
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

func cleanReason(reason health.Reason) health.Reason { return health.Reason(api.Clean(string(reason))) }

// byUrgency puts first what an operator who was paged wants to see first.
func byUrgency(a, b Summary) int {
	return cmp.Or(cmp.Compare(a.urgency(), b.urgency()), a.Key().Compare(b.Key()))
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
