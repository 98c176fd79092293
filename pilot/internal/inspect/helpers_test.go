package inspect

import (
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/types/known/timestamppb"
	istiometa "istio.io/api/meta/v1alpha1"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// world is a Fleet on replica "a" of two, with the other stages as plain data.
type world struct {
	*Fleet
	targets  map[api.Key]*api.Target
	details  map[api.Key]api.Detail
	behind   map[api.Key][]api.GatewayPod
	disowned map[string]bool
	pending  []status.Pending

	meshMu sync.Mutex
	mesh   *mesh.Mesh
}

func newWorld() *world {
	w := &world{
		targets: map[api.Key]*api.Target{}, details: map[api.Key]api.Detail{},
		behind: map[api.Key][]api.GatewayPod{}, disowned: map[string]bool{}, mesh: mesh.New(nil, nil, nil),
	}
	w.Fleet = NewFleet(Options{
		Self: "a", Version: "v1.2.3",
		Owns:        func(object metav1.Object) bool { return !w.disowned[object.GetName()] },
		Target:      func(key api.Key) (*api.Target, bool) { t, ok := w.targets[key]; return t, ok },
		Detail:      func(key api.Key) (api.Detail, bool) { d, ok := w.details[key]; return d, ok },
		View:        w.view,
		Ask:         w.ask,
		GatewayPods: func(key api.Key) []api.GatewayPod { return w.behind[key] },
		Stale:       func() *api.StaleView { return nil },
		Ready:       func() bool { return true },
		Split: func() ([]Member, Assign) {
			return []Member{{ID: "b"}, {ID: "a", Self: true}}, func(p api.Placement) string {
				if p.Replica != "" {
					return p.Replica
				}
				return "a"
			}
		},
		Queue: func() status.Stats {
			return status.Stats{Pending: len(w.pending), Oldest: append([]status.Pending(nil), w.pending...)}
		},
	})
	return w
}

func (w *world) ask(question func(*mesh.Mesh)) {
	w.meshMu.Lock()
	defer w.meshMu.Unlock()
	question(w.mesh)
}

func (w *world) view(key api.Key) (view *mesh.View) {
	w.ask(func(m *mesh.Mesh) { view = m.View(key, nil) })
	return view
}

// put tells the model before the Fleet, as the caches do.
func (w *world) put(key api.Key, previous, present metav1.Object) {
	w.ask(func(m *mesh.Mesh) {
		switch o := present.(type) {
		case *istiov1.WorkloadEntry:
			m.PutEntry(o)
		case *istiov1.WorkloadGroup:
			m.Put(mesh.FromGroup(o))
		case *istiov1.ServiceEntry:
			m.Put(mesh.FromServiceEntry(o))
		}
	})
	w.Fleet.put(key, previous, present)
}

// object returns an object of the key's kind with these conditions.
func object(key api.Key, annotations map[string]string, stored api.Stored) metav1.Object {
	meta := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Generation: 1, Annotations: annotations}
	verdict := stored.Health
	conditions := []*istiometa.IstioCondition{{
		Type: api.Healthy, Status: verdict.Status.String(), Reason: string(verdict.Reason), Message: verdict.Message,
		LastTransitionTime: timestamppb.New(stored.Since), ObservedGeneration: stored.Generation,
	}}
	if stored.Hold.Active() {
		conditions = append(conditions, &istiometa.IstioCondition{Type: api.Held, Reason: string(stored.Hold.Reason), Message: stored.Hold.Message})
	}
	switch key.Kind { //nolint:exhaustive // The other kinds are Gateway API's Gateway here.
	case api.KindEntry:
		return &istiov1.WorkloadEntry{ObjectMeta: meta, Status: istiometa.IstioStatus{Conditions: conditions}}
	case api.KindGroup:
		return &istiov1.WorkloadGroup{ObjectMeta: meta, Status: istiometa.IstioStatus{Conditions: conditions}}
	case api.KindIstioGateway:
		return &istiov1.Gateway{ObjectMeta: meta, Status: istiometa.IstioStatus{Conditions: conditions}}
	case api.KindServiceEntry:
		service := &istiov1.ServiceEntry{ObjectMeta: meta}
		service.Status.Conditions = conditions
		return service
	default:
		return &gatewayv1.Gateway{ObjectMeta: meta, Status: gatewayv1.GatewayStatus{Conditions: []metav1.Condition{
			{Type: api.PrefixedHealthy, Status: metav1.ConditionStatus(verdict.Status.String()), Reason: string(verdict.Reason), Message: verdict.Message},
		}}}
	}
}

func entry(namespace, name string) api.Key {
	return api.Key{Kind: api.KindEntry, Namespace: namespace, Name: name}
}

// store puts a checked object with these conditions.
func (w *world) store(key api.Key, stored api.Stored) {
	if _, known := w.targets[key]; !known && key.Kind == api.KindEntry {
		w.targets[key] = &api.Target{Key: key, Owner: api.OwnerProber}
	}
	w.mu.RLock()
	previous := w.objects[key].object
	w.mu.RUnlock()
	w.put(key, previous, object(key, map[string]string{api.OptIn: "true"}, stored))
}

func storedAs(s health.Status, reason health.Reason, message string) api.Stored {
	return api.Stored{Health: health.Verdict{Status: s, Reason: reason, Message: message}, Since: time.Unix(900_000_000, 0), Generation: 1}
}

func passing() api.Stored { return storedAs(health.Healthy, health.ProbeSucceeded, "passed") }
func failing() api.Stored { return storedAs(health.Unhealthy, health.Timeout, "timed out") }

func held(stored api.Stored, reason health.Reason) api.Stored {
	stored.Hold = api.Hold{Reason: reason, Message: "held"}
	return stored
}

func (w *world) mustDetail(t *testing.T, key api.Key) Detail {
	t.Helper()
	detail, ok := w.detail(key)
	if !ok {
		t.Fatalf("%s is not in the fleet", key)
	}
	return detail
}

func namesOf(targets []Summary) []string {
	var names []string
	for i := range targets {
		names = append(names, targets[i].Name)
	}
	return names
}
