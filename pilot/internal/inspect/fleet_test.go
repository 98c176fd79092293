package inspect

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestFailuresComeFirstAndFiltersSelect(t *testing.T) {
	w := newWorld()
	w.store(entry("shop", "a-up"), passing())
	w.store(entry("shop", "b-drained"), storedAs(health.Unhealthy, health.Drained, "patching"))
	w.store(entry("shop", "c-new"), api.Stored{})
	w.store(entry("shop", "d-held"), held(passing(), health.MinHealthy))
	w.store(entry("web", "e-down"), failing())
	w.store(api.Key{Kind: api.KindGateway, Namespace: "web", Name: "f-degraded"}, storedAs(health.Healthy, health.Degraded, "1 of 2"))
	for query, want := range map[string][]string{
		"":                       {"e-down", "d-held", "c-new", "b-drained", "f-degraded", "a-up"},
		"ns=web":                 {"e-down", "f-degraded"},
		"namespace=web&name=e":   nil,
		"name=e-down":            {"e-down"},
		"kind=gateway":           {"f-degraded"},
		"state=degraded":         {"f-degraded"},
		"state=failing":          {"e-down", "d-held"},
		"state=Held":             {"d-held"},
		"state=unhealthy":        {"e-down"},
		"state=healthy&ns=shop&": {"d-held", "a-up"},
	} {
		by, err := parseFilter(query)
		if diff := cmp.Diff(want, namesOf(w.snapshot(by).targets)); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", query, err, diff)
		}
	}
}

func TestOnlyCheckedObjectsOfOurRevisionAreShown(t *testing.T) {
	for allGateways, want := range map[bool][]string{false: {"covered", "rolled-up"}, true: {"covered", "gateway", "rolled-up"}} {
		w := newWorld()
		w.options.AllGateways = allGateways
		w.store(entry("shop", "opted-out"), failing())
		delete(w.targets, entry("shop", "opted-out"))
		w.targets[entry("shop", "covered")] = &api.Target{}
		for key, stored := range map[api.Key]api.Stored{
			entry("shop", "opted-out"): failing(),
			entry("shop", "covered"):   failing(),
			{Kind: api.KindServiceEntry, Namespace: "shop", Name: "unchecked"}: {},
			{Kind: api.KindIstioGateway, Namespace: "shop", Name: "gateway"}:   {},
			{Kind: api.KindGateway, Namespace: "shop", Name: "other-class"}:    {},
			{Kind: api.KindGroup, Namespace: "shop", Name: "rolled-up"}:        passing(),
			{Kind: api.KindGroup, Namespace: "shop", Name: "no-members"}:       {},
		} {
			w.put(key, nil, object(key, nil, stored))
		}
		w.store(entry("shop", "canary"), failing())
		w.disowned["canary"] = true
		if diff := cmp.Diff(want, namesOf(w.snapshot(filter{}).targets)); diff != "" {
			t.Errorf("AllGateways %v (-want +got):\n%s", allGateways, diff)
		}
	}
}

func TestAnotherWritersTextCannotReachTheTerminal(t *testing.T) {
	w, key := newWorld(), entry("shop", "vm")
	w.store(key, storedAs(health.Unhealthy, "Od\x1b[2Jd", "one\r\ntwo\x1b]0;title\a\u202e"))
	got := w.mustDetail(t, key)
	if got.Reason != "Od[2Jd" || got.Message != "one two]0;title" || got.Transitions[0].Message != got.Message {
		t.Errorf("got %+v", got)
	}
}

func TestAMemberThatIsKeptInShowsItsFailureAndIsNotSynced(t *testing.T) {
	w, key := newWorld(), entry("shop", "vm")
	stored := passing()
	stored.Hold = api.NonePasses.Hold("", failing().Health)
	w.store(key, stored)
	got := w.mustDetail(t, key)
	if got.State != StateHealthy || got.Standing != mesh.KeptIn || got.Failure != (Hold{health.Timeout, "timed out"}) || !got.Failing {
		t.Errorf("got %+v", got.Summary)
	}
	if cell := proxyRow(&got.Summary).GetGenericXdsConfigs()[0]; cell.GetConfigStatus().String() != "STALE" {
		t.Errorf("proxy-status gets %v", cell)
	}
	for name, view := range map[string]func(snapshot) *report{"health": w.healthReport, "history": w.historyReport} {
		if text := view(w.snapshot(filter{})).table(); !strings.Contains(text, "failing but kept in   Timeout") {
			t.Errorf("%s:\n%s", name, text)
		}
	}
}

func TestADrainIsDatedFromItselfAndNotFromAnEarlierFailure(t *testing.T) {
	w, key := newWorld(), entry("shop", "vm")
	drained := storedAs(health.Unhealthy, health.Drained, "patching")
	w.store(key, drained)
	if got := w.mustDetail(t, key).Changed; !got.IsZero() {
		t.Errorf("a drain that was not seen to begin is dated %v", got)
	}
	w.store(key, failing())
	before := time.Now()
	w.store(key, drained)
	if got := w.mustDetail(t, key).Changed; got.Before(before) {
		t.Errorf("the drain is dated %v", got)
	}
}

func TestAFirstStateIsDatedOnlyIfItWasSeenToBegin(t *testing.T) {
	key := api.Key{Kind: api.KindGroup, Namespace: "shop", Name: "web"}
	version := func(stored api.Stored) metav1.Object { return object(key, nil, stored) }
	degraded := storedAs(health.Healthy, health.Degraded, "1 of 2")
	for name, c := range map[string]struct {
		previous metav1.Object
		dated    bool
	}{
		"it was there at the start": {nil, false},
		"it was there before":       {version(degraded), false},
		"there was no health":       {version(api.Stored{}), true},
	} {
		w := newWorld()
		w.put(key, c.previous, version(degraded))
		if got := w.mustDetail(t, key).Transitions; len(got) != 1 || got[0].At.IsZero() == c.dated {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestAnyReplicaHasABoundedHistoryOfStoredValues(t *testing.T) {
	w, key := newWorld(), entry("shop", "vm")
	w.targets[key] = &api.Target{Placement: api.Placement{Replica: "b"}, Owner: api.OwnerProber}
	w.details[key] = api.Detail{Samples: []health.Result{{Outcome: health.Failed}}}
	w.store(key, passing())
	w.store(key, storedAs(health.Healthy, health.ProbeSucceeded, "another message"))
	w.store(key, held(passing(), health.MassFailure))
	w.store(key, failing())
	got := w.mustDetail(t, key)
	if diff := cmp.Diff([]string{"healthy ", "healthy MassFailure", "unhealthy "}, statesOf(got.Transitions)); diff != "" {
		t.Errorf("transitions (-want +got):\n%s", diff)
	}
	if got.Replica != "b" || got.AnsweredBy != "a" || len(got.Samples) > 0 {
		t.Errorf("a target of replica b, seen from a: %+v", got)
	}
	for range maxTransitions {
		w.store(key, passing())
		w.store(key, failing())
	}
	if got := w.mustDetail(t, key).Transitions; len(got) != maxTransitions || got[len(got)-1].State != StateUnhealthy {
		t.Errorf("after many flips: %v", statesOf(got))
	}
	w.remove(key, nil)
	w.store(key, api.Stored{})
	if got := w.mustDetail(t, key).Transitions; len(got) > 0 {
		t.Errorf("a new object inherited the history of its name: %v", statesOf(got))
	}
}

func TestTheProbingReplicaAddsWhatIsNotStoredYet(t *testing.T) {
	w, key := newWorld(), entry("shop", "vm")
	w.store(key, passing())
	first := passing().Since.Add(400 * time.Millisecond)
	w.details[key] = api.Detail{
		Last:     health.Result{Outcome: health.Failed, Reason: health.Timeout, Start: first, Latency: 1500 * time.Microsecond},
		Samples:  []health.Result{{Start: first, Latency: time.Second, Outcome: health.Failed}},
		Decision: api.Decision{Since: first.Add(time.Minute), Health: failing().Health},
	}
	got := w.mustDetail(t, key)
	if diff := cmp.Diff([]string{"healthy ", "unhealthy "}, statesOf(got.Transitions)); diff != "" {
		t.Errorf("transitions (-want +got):\n%s", diff)
	}
	if got.State != StateHealthy || got.Last.LatencyMS != 1.5 || len(got.Samples) != 1 || got.Samples[0].Outcome != "failed" {
		t.Errorf("got %+v", got)
	}
}

func TestAGatewayShowsItsFailingPodsFirst(t *testing.T) {
	w, key := newWorld(), api.Key{Kind: api.KindGateway, Namespace: "web", Name: "edge"}
	w.store(key, passing())
	for i := range maxGatewayPods + 1 {
		pod, verdict := api.Key{Kind: api.KindGatewayPod, Name: fmt.Sprint(i)}, passing().Health
		if i == maxGatewayPods {
			verdict = failing().Health
		}
		w.behind[key] = append(w.behind[key], api.GatewayPod{Key: pod})
		w.targets[pod] = &api.Target{Address: fmt.Sprintf("192.0.2.%d", i)}
		w.details[pod] = api.Detail{Decision: api.Decision{Health: verdict}}
	}
	w.behind[key] = append(w.behind[key], api.GatewayPod{Key: api.Key{Name: "unprobed"}, Trouble: "is not ready"})
	got := w.mustDetail(t, key).GatewayPods
	if len(got) != maxGatewayPods || got[0].Address != "192.0.2.20" || got[1].Name != "unprobed" || got[1].State != StateUnhealthy {
		t.Errorf("got %+v", got)
	}
}

func statesOf(transitions []Transition) []string {
	var states []string
	for _, t := range transitions {
		states = append(states, fmt.Sprint(t.State, " ", t.Hold.Reason))
	}
	return states
}

func TestAStreamsUpdatesAddUpToTheFleetAndRepeatNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld()
		watcher, _ := w.watch()
		shown := map[string]Summary{}
		receive := func(t *rapid.T, sweep bool) {
			u := w.changes(watcher, sweep)
			for _, key := range u.Removed {
				delete(shown, key)
			}
			for _, s := range u.Changed {
				if cmp.Equal(shown[s.Key().String()], s.Summary) {
					t.Fatalf("%s was sent again", s.Name)
				}
				shown[s.Key().String()] = s.Summary
			}
		}
		name := rapid.SampledFrom([]string{"a", "b", "c"})
		t.Repeat(map[string]func(*rapid.T){
			"store": func(t *rapid.T) {
				w.store(entry("shop", name.Draw(t, "name")), rapid.SampledFrom([]api.Stored{{}, passing(), failing()}).Draw(t, "stored"))
			},
			"delete": func(t *rapid.T) { w.remove(entry("shop", name.Draw(t, "name")), nil) },
			"revise": func(t *rapid.T) { w.disowned[name.Draw(t, "name")] = rapid.Bool().Draw(t, "disowned") },
			"batch":  func(t *rapid.T) { receive(t, false) },
			"sweep": func(t *rapid.T) {
				receive(t, true)
				want := map[string]Summary{}
				for _, s := range w.summaries(filter{kind: api.KindEntry}) {
					want[s.Key().String()] = s
				}
				if diff := cmp.Diff(want, shown); diff != "" {
					t.Fatalf("(-fleet +shown):\n%s", diff)
				}
			},
		})
	})
}

func TestAServiceFollowsItsMembersUntilItIsDeleted(t *testing.T) {
	w, key := newWorld(), api.Key{Kind: api.KindServiceEntry, Namespace: "shop", Name: "pay"}
	service := object(key, nil, api.Stored{}).(*istiov1.ServiceEntry)
	service.Spec.Resolution = networking.ServiceEntry_STATIC
	service.Spec.WorkloadSelector = &networking.WorkloadSelector{}
	w.put(key, nil, service)
	watcher, _ := w.watch()
	if u := w.changes(watcher, true); len(u.Changed) > 0 {
		t.Errorf("a service with no checked member is shown: %+v", u.Changed)
	}
	w.store(entry("shop", "vm"), failing())
	u := w.changes(watcher, false)
	if !slices.ContainsFunc(u.Changed, func(c card) bool { return c.Key() == key && c.Look == LookDown && len(c.Members) == 1 }) {
		t.Errorf("the failure of its only member sent %+v", u.Changed)
	}
	if got := w.mustDetail(t, entry("shop", "vm")).Services; len(got) != 1 {
		t.Errorf("the member is selected by %q", got)
	}
	w.mesh.Service(key).Deleted = true
	if got := w.mustDetail(t, entry("shop", "vm")).Services; len(got) > 0 {
		t.Errorf("the member is still selected by %q", got)
	}
}

func BenchmarkSweepOfTenThousand(b *testing.B) {
	w := newWorld()
	for i := range 10_000 {
		w.store(entry("shop", fmt.Sprint("vm-", i)), storedAs(health.Healthy, health.ProbeSucceeded, "GET http://192.0.2.1:8080/healthz answered 200"))
	}
	watcher, _ := w.watch()
	for b.Loop() {
		w.changes(watcher, true)
	}
}
