package topology

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/faketime"
)

const optedIn = "annotations: {" + api.OptIn + ": 'true'}"

// fleet feeds a Tracker as the caches do, and records what it hands on.
type fleet struct {
	*Tracker
	t       *testing.T
	entries map[types.NamespacedName]*istiov1.WorkloadEntry

	record  sync.Mutex
	targets map[string]*api.Target
	puts    []api.Key
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{t: t, entries: map[types.NamespacedName]*istiov1.WorkloadEntry{}, targets: map[string]*api.Target{}}
	f.Tracker = newTracker(Options{
		Ours: func(metav1.Object) bool { return true },
		Put: func(target *api.Target) {
			f.record.Lock()
			defer f.record.Unlock()
			f.targets[target.Key.Name], f.puts = target, append(f.puts, target.Key)
		},
		Delete: func(key api.Key) {
			f.record.Lock()
			defer f.record.Unlock()
			delete(f.targets, key.Name)
		},
		NotChecked: func(*istiov1.WorkloadEntry, []api.Key) {},
		Service:    func(api.Key, *api.Service) {},
	}, func() podFinder { return func(name types.NamespacedName) bool { return name.Name == "with-pods" } })
	f.Resync()
	return f
}

// run must be called in a bubble.
func (f *fleet) run() *fleet {
	ctx, cancel := context.WithCancel(f.t.Context())
	f.t.Cleanup(cancel)
	go func() { _ = f.Run(ctx) }()
	return f
}

func (f *fleet) settle() []api.Key {
	time.Sleep(3 * maxRest)
	f.record.Lock()
	defer f.record.Unlock()
	puts := f.puts
	f.puts = nil
	return puts
}

func (f *fleet) target(name string) *api.Target {
	f.record.Lock()
	defer f.record.Unlock()
	return f.targets[name]
}

func (f *fleet) entry(format string, args ...any) {
	entry := decode[istiov1.WorkloadEntry](f.t, fmt.Sprintf(format, args...))[0]
	f.entryChanged(f.entries[api.NameOf(entry)], entry)
	f.entries[api.NameOf(entry)] = entry
}

func (f *fleet) put(s *service) { f.serviceChanged(s.Key, s) }

func (f *fleet) service(manifest string) {
	f.put(fromServiceEntry(decode[istiov1.ServiceEntry](f.t, manifest)[0]))
}

func (f *fleet) group(manifest string) {
	f.put(fromGroup(decode[istiov1.WorkloadGroup](f.t, manifest)[0]))
}

func TestWorkIsInProportionToTheChange(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		const entries, services = 1000, 200
		f := newFleet(t).run()
		for i := range entries {
			f.entry("{metadata: {name: e%d, namespace: big, %s}, spec: {address: 10.0.0.1, labels: {app: pay, part: p%d}}}", i, optedIn, i%services)
		}
		f.entry("{metadata: {name: other, namespace: small, %s}, spec: {labels: {app: pay}}}", optedIn)
		f.settle()

		for i := range services {
			f.service(fmt.Sprintf("{metadata: {name: part%d, namespace: big}, spec: {workloadSelector: {labels: {app: pay, part: p%d}}}}", i, i))
		}
		if puts := len(f.settle()); puts != entries {
			t.Errorf("services of five members each cost %d updates, want one for each of %d entries", puts, entries)
		}
		f.service("{metadata: {name: part0, namespace: big}, spec: {workloadSelector: {labels: {app: pay, part: p0}}}, status: {observedGeneration: 1}}")
		if puts := len(f.settle()); puts != 0 {
			t.Errorf("a service's status cost %d updates", puts)
		}

		for i := range services {
			f.service(serviceEntry(fmt.Sprintf("all%d, namespace: big", i), "", "{number: 80}"))
			time.Sleep(5 * time.Millisecond)
		}
		if puts := len(f.settle()); puts > 4*entries {
			t.Errorf("a second of new services that select every entry cost %d updates of %d entries", puts, entries)
		}
		if got := len(f.target("e7").Services); got != services+1 {
			t.Errorf("an entry has %d services, want %d", got, services+1)
		}
	})
}

func TestOneNamespacesBacklogDelaysNoOther(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		f := newFleet(t)
		for i := range 10 * batch {
			f.entry("{metadata: {name: e%d, namespace: big, %s}, spec: {labels: {app: pay}}}", i, optedIn)
		}
		f.entry("{metadata: {name: other, namespace: small, %s}, spec: {labels: {app: pay}}}", optedIn)
		f.settle()
		f.service(serviceEntry("s, namespace: big", "", "{number: 80}"))
		f.group(group("g, namespace: small", "pilot-status/drain: ''", payLabels))
		before := slices.IndexFunc(f.run().settle(), func(key api.Key) bool { return key.Namespace == "small" })
		if before > batch || f.target("other").Drain == "" {
			t.Errorf("the drain is %q and came after %d other updates, want at most %d", f.target("other").Drain, before, batch)
		}
	})
}

func TestTrackingAgreesWithResolvingAfresh(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		random, f := rand.New(rand.NewPCG(1, 2)), newFleet(t).run()
		pick := func(options ...string) string { return options[random.IntN(len(options))] }
		labels := func() string { return "labels: {" + pick("", "a: x", "a: z", "b: x", "a: x, b: x") + "}" }
		for step := range 1500 {
			meta := fmt.Sprintf("metadata: {name: %s, generation: %d, annotations: {%s}}", pick("p", "q", "r"), step,
				pick("", api.OptIn+": 'true'", api.MinHealthy+": '1'", api.Group+": p", api.OptIn+": x, "+api.Group+": q"))
			switch random.IntN(4) {
			case 0:
				f.entry("{%s, spec: {%s}}", meta, labels())
			case 1:
				f.service("{" + meta + ", spec: {workloadSelector: {" + labels() + "}}}")
			case 2:
				f.group("{" + meta + ", spec: {metadata: {" + labels() + "}}}")
			case 3:
				f.serviceChanged(api.Key{Kind: api.Kind(pick(string(api.KindGroup), string(api.KindServiceEntry))), Name: pick("p", "q", "r")}, nil)
			}
			f.settle()
			afresh := NewMesh(nil, nil, nil)
			for _, s := range f.mesh.services {
				afresh.put(s)
			}
			for name, entry := range f.entries {
				want, got := afresh.Resolve(entry), f.target(name.Name)
				if !want.Checked {
					want = nil
				} else if got != nil {
					want.WasServing = got.WasServing
				}
				if diff := cmp.Diff(want, got); diff != "" {
					t.Fatalf("step %d, entry %s: %s", step, name, diff)
				}
			}
		}
	})
}

func TestAnEntryWasServingFromItsOptInUntilHealthIsStored(t *testing.T) {
	f := newFleet(t)
	f.entry("{metadata: {name: new, %s}}", optedIn)
	f.entry("{metadata: {name: e}}")
	f.entry("{metadata: {name: e, %s}}", optedIn)
	f.entry("{metadata: {name: e, generation: 2, %s}}", optedIn)
	if f.target("new").WasServing || !f.target("e").WasServing {
		t.Errorf("WasServing is %t for a new entry and %t for one that was opted in", f.target("new").WasServing, f.target("e").WasServing)
	}
	f.entry("{metadata: {name: e, generation: 2, %s}, status: {conditions: [{type: Healthy, status: 'True'}]}}", optedIn)
	if f.target("e").WasServing {
		t.Error("WasServing outlasts stored health")
	}
}

func TestEndpointsThatWeDoNotCheck(t *testing.T) {
	f := newFleet(t)
	f.service(serviceEntry("s", "", ""))
	f.service(group("inline", "", "endpoints: [{address: 10.0.0.1}]"))
	for _, object := range decode[corev1.Service](t, kubeService("with-pods", "", ""), kubeService("without", "", "")) {
		f.put(fromService(object))
	}
	unchecked := func(kind api.Kind, name string) bool { return f.Unchecked(api.Key{Kind: kind, Name: name}) }
	for _, c := range []struct {
		annotations string
		want        bool
	}{{"", true}, {api.OptIn + ": x, pilot-status/probe: none", true}, {api.OptIn + ": x", false}, {api.OptIn + ": x, istio.io/workloadController: d", true}, {api.OptIn + ": 'true'", false}} {
		f.entry("{metadata: {name: e, annotations: {%s}}, spec: {labels: {app: pay}}}", c.annotations)
		if got := unchecked(api.KindServiceEntry, "s"); got != c.want {
			t.Errorf("with a member that has %q, Unchecked is %t", c.annotations, got)
		}
	}
	if !unchecked(api.KindServiceEntry, "inline") || !unchecked(api.KindService, "with-pods") || unchecked(api.KindService, "without") {
		t.Error("want inline endpoints and pods to count, and nothing else")
	}
}
