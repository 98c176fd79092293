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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/faketime"
)

const optedIn = "annotations: {" + api.OptIn + ": 'true'}"

// fleet feeds a Tracker as the caches do, and records what it hands on.
type fleet struct {
	*Tracker
	t       *testing.T
	entries map[types.NamespacedName]*istiov1.WorkloadEntry
	// ready has the pods of each service. Set it before run.
	ready map[string]mesh.Pods

	record  sync.Mutex
	targets map[string]*api.Target
	puts    []api.Key
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{t: t, entries: map[types.NamespacedName]*istiov1.WorkloadEntry{}, targets: map[string]*api.Target{}}
	f.Tracker = newTracker(Options{
		Ours: func(object metav1.Object) bool { return object.GetLabels()[mesh.RevisionLabel] != "canary" },
		Put: func(_ *istiov1.WorkloadEntry, target *api.Target) {
			if !target.Checked {
				return
			}
			f.record.Lock()
			defer f.record.Unlock()
			f.targets[target.Key.Name], f.puts = target, append(f.puts, target.Key)
		},
		Delete: func(key api.Key) {
			f.record.Lock()
			defer f.record.Unlock()
			delete(f.targets, key.Name)
		},
		Ambient:     true,
		Service:     func(api.Key, *api.Service) {},
		PodsChanged: func(api.Key) {},
	}, nil)
	f.pods.read = func(s *mesh.Service) (mesh.Pods, bool) { return f.ready[s.Key.Name], true }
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
	time.Sleep(3*maxRest + 123*time.Millisecond)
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

func (f *fleet) service(manifest string) {
	f.serviceChanged(mesh.FromServiceEntry(decode[istiov1.ServiceEntry](f.t, manifest)[0]))
}

func (f *fleet) group(manifest string) {
	f.serviceChanged(mesh.FromGroup(decode[istiov1.WorkloadGroup](f.t, manifest)[0]))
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
				key := api.Key{Kind: api.Kind(pick(string(api.KindGroup), string(api.KindServiceEntry))), Name: pick("p", "q", "r")}
				f.mu.Lock()
				known := f.mesh.Service(key)
				f.mu.Unlock()
				if known != nil && !known.Deleted {
					f.serviceDeleted(key)
				}
			}
			f.settle()
			afresh := NewMesh(nil, nil, nil)
			f.mu.Lock()
			for s := range f.mesh.Services() {
				afresh.Put(s)
			}
			f.mu.Unlock()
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

func TestEndpointsAreCountedByServiceAndLocality(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		const foreign = "{type: Healthy, status: 'True'}"
		const ours = "{type: Healthy, status: 'True', reason: ProbeSucceeded, observedGeneration: 1}"
		const checked = api.OptIn + ": 'true', "
		f := newFleet(t)
		f.ready = map[string]mesh.Pods{"s": {"p1": "a", "p2": "b", "p3": ""}}
		f.run().service(group("s", checked, "resolution: STATIC, workloadSelector: {labels: {app: pay}}"))
		f.settle()
		key := api.Key{Kind: api.KindServiceEntry, Name: "s"}
		for _, c := range []struct {
			annotations, spec, condition string
			all, vouched                 int
		}{
			{checked, "ports: {a: 1}", ours, 1, 0},
			{checked, "ports: {a: 1}", foreign, 1, 1},
			{checked + "pilot-status/probe: 'tcp://:1'", "", foreign, 1, 0},
			{checked + "pilot-status/probe: none", "", foreign, 1, 1},
			{checked + "pilot-status/probe: none", "", "{type: Healthy, status: 'False'}", 1, 0},
			{checked + "istio.io/workloadController: d", "", foreign, 1, 1},
			{checked + "istio.io/workloadController: d", "labels: {istio.io/draining: x}", foreign, 1, 0},
			{checked + "istio.io/workloadController: d", "address: pay.example", foreign, 0, 0},
		} {
			f.entry("{metadata: {name: e, generation: %d, labels: {app: pay}, annotations: {%s}}, spec: {locality: east/a, %s}, status: {conditions: [%s]}}",
				len(c.spec), c.annotations, c.spec, c.condition)
			for locality, want := range map[string]api.Endpoints{
				"":       {All: c.all + 3, Vouched: c.vouched + 3},
				"east/a": {All: c.all + 1, Vouched: c.vouched + 1},
				"east/b": {All: 1, Vouched: 1},
				"east":   {},
			} {
				if got := f.Endpoints(key, locality); got != want {
					t.Errorf("%+v: %q has %+v, want %+v", c, locality, got, want)
				}
			}
		}
	})
}

func TestAnEntryOfAnotherRevisionIsNoEndpoint(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		f := newFleet(t)
		f.run().service(group("s", api.OptIn+": 'true'", "resolution: STATIC, workloadSelector: {labels: {app: pay}}"))
		f.entry("{metadata: {name: e, labels: {app: pay, istio.io/rev: canary}}, status: {conditions: [{type: Healthy, status: 'True'}]}}")
		f.settle()
		if got := f.Endpoints(api.Key{Kind: api.KindServiceEntry, Name: "s"}, ""); got != (api.Endpoints{}) {
			t.Errorf("got %+v, want none", got)
		}
	})
}

func TestADeletedServiceCountsForAMinuteMore(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		manifest := serviceEntry("s", api.OptIn+": 'true', pilot-status/probe: 'tcp://:7', pilot-status/min-healthy: '1', pilot-status/drain: work", "")
		key := api.Key{Kind: api.KindServiceEntry, Name: "s"}
		f := newFleet(t).run()
		f.service(manifest)
		f.entry("{metadata: {name: e}, spec: {address: 192.0.2.1, labels: {app: pay}}}")
		before := f.target("e")
		unchanged := func(after time.Duration) {
			t.Helper()
			time.Sleep(after)
			if diff := cmp.Diff(before, f.target("e")); diff != "" || f.Endpoints(key, "").All != 1 {
				t.Errorf("%+v: %s", f.Endpoints(key, ""), diff)
			}
		}
		f.serviceDeleted(key)
		unchanged(afterlife - time.Second)
		f.service(manifest)
		unchanged(afterlife)
		f.serviceDeleted(key)
		unchanged(afterlife - time.Second)
		f.settle()
		if got := f.target("e"); got != nil || f.Endpoints(key, "").All != 0 {
			t.Errorf("after a minute the entry has the target %+v", got)
		}
	})
}

func TestADeletedServiceGivesWayToItsReplacement(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		f := newFleet(t).run()
		f.entry("{metadata: {name: e, %s}, spec: {address: 192.0.2.1, labels: {app: pay}}}", optedIn)
		f.service(serviceEntry("a", "pilot-status/probe: 'tcp://:7'", ""))
		f.group(group("a", "", payLabels))
		f.serviceDeleted(api.Key{Kind: api.KindServiceEntry, Name: "a"})
		f.serviceDeleted(api.Key{Kind: api.KindGroup, Name: "a"})
		f.service(serviceEntry("b", "pilot-status/probe: 'tcp://:8'", ""))
		f.group(group("b", "", payLabels))
		f.settle()
		if got := f.target("e"); got.Group != "b" || got.Source != "annotation pilot-status/probe of ServiceEntry b" || got.Problem.Active() {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAServicesWaypointLabelReachesItsMembers(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		f := newFleet(t).run()
		f.entry("{metadata: {name: e, %s}, spec: {address: 192.0.2.1, serviceAccount: pay, labels: {app: pay}}}", optedIn)
		for _, step := range []struct {
			waypoint  string
			ignoredBy int
		}{{"none", 1}, {"east", 0}, {"none", 1}} {
			f.service("{metadata: {name: s, labels: {istio.io/use-waypoint: " + step.waypoint + "}}, spec: {workloadSelector: {labels: {app: pay}}}}")
			f.settle()
			if got := f.target("e").IgnoredBy; len(got) != step.ignoredBy {
				t.Errorf("%+v: its health is ignored by %v", step, got)
			}
		}
	})
}

func TestAnEntrysEqualListsOfServicesAreKeptOnce(t *testing.T) {
	f := newFleet(t)
	f.group(group("g", "", ""))
	f.service(serviceEntry("s", api.OptIn+": 'true'", "{number: 80}"))
	f.entry("{metadata: {name: e, annotations: {%s: g}}, spec: {address: 10.0.0.1, labels: {app: pay}}}", api.Group)
	target := f.target("e")
	counted := f.members[target.Key.NamespacedName()].counted
	for i, last := range []*api.Key{&target.RoleServices[1], &target.Serves[1], &target.Routes[0], &target.Protected[0], &counted.services[0]} {
		if last != &target.Services[1] {
			t.Errorf("list %d has a copy of its own", i)
		}
	}
}
