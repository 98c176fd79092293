package services

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// rig stands in for the share and the write queue.
type rig struct {
	*Reporter
	t           *testing.T
	wanted      map[string]string
	sets        int
	unchecked   int
	pods        mesh.Pods
	podsUnknown bool
}

func (*rig) Has(api.Placement) bool             { return true }
func (*rig) Fenced() bool                       { return false }
func (r *rig) Forget(name types.NamespacedName) { delete(r.wanted, name.Name) }

func (r *rig) Set(name types.NamespacedName, value status.Value) {
	conditions := value.Merger.(status.Conditions)
	said := []string{"remove " + strings.Join(conditions.Remove, " ")}
	if len(conditions.Set) > 0 {
		said = nil
	}
	for _, c := range conditions.Set {
		said = append(said, c.Status+" "+c.Reason+" "+c.Message)
	}
	r.wanted[name.Name], r.sets = strings.Join(said, " | "), r.sets+1
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, wanted: map[string]string{}}
	r.Reporter = New(Options{
		NewProducer:   func(api.Kind) status.Writer { return r },
		Share:         r,
		Unchecked:     func(api.Key) int { return r.unchecked },
		Pods:          func(api.Key) (mesh.Pods, bool) { return r.pods, !r.podsUnknown },
		StatusRefused: func(api.Key) bool { return false },
		CannotPatch:   func(string) string { return "" },
	})
	return r
}

func (r *rig) service(kind api.Kind, name string, annotations map[string]string, stored api.Stored) api.Key {
	key := api.Key{Kind: kind, Name: name}
	r.PutService(key, &api.Service{Key: key, Object: &metav1.ObjectMeta{Generation: 1, Annotations: annotations}, Selector: map[string]string{"app": name}, Stored: stored})
	return key
}

func (r *rig) entry(name string, status health.Status, hold health.Reason, services ...api.Key) {
	r.Put(&api.Target{
		Key: api.Key{Name: name}, Checked: true, Enforced: true,
		Stored: api.Stored{Health: health.Verdict{Status: status}, Hold: api.Hold{Reason: hold, Message: "why"}},
		Serves: services,
	})
}

func (r *rig) expect(name, want string) {
	r.t.Helper()
	for _, key := range r.work.Take() {
		r.publish(key)
	}
	if got := r.wanted[name]; got != want {
		r.t.Errorf("%s has %q, want %q", name, got, want)
	}
}

func ours() api.Stored {
	return api.Stored{Generation: 1, Health: health.Verdict{Status: health.Healthy, Reason: health.ProbeSucceeded}}
}

func optedIn() map[string]string { return map[string]string{api.OptIn: "true"} }

func TestOnlyACountWaitsForTheMembersFirstResults(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		r := newRig(t)
		g := r.service(api.KindGroup, "g", nil, ours())
		r.entry("late", health.Undecided, "", g)
		r.entry("a", health.Healthy, "", g)
		r.expect("g", "True Degraded 1 of 2 healthy")
		r.entry("b", health.Healthy, "", g)
		r.expect("g", "True Degraded 1 of 2 healthy")
		time.Sleep(startingPace + time.Second)
		r.expect("g", "True Degraded 2 of 3 healthy")
		r.entry("a", health.Unhealthy, "", g)
		r.entry("b", health.Unhealthy, "", g)
		r.expect("g", "False NoReadyReplicas 0 of 3 healthy")
		r.entry("late", health.Healthy, "", g)
		r.expect("g", "True Degraded 1 of 3 healthy")
	})
}

func TestARollUpCountsOnlyWhatPassesAsHealthy(t *testing.T) {
	r := newRig(t)
	services := []api.Key{r.service(api.KindGroup, "g", nil, api.Stored{}), r.service(api.KindServiceEntry, "plain", nil, api.Stored{})}
	r.entry("a", health.Undecided, "", services...)
	r.expect("g", "")
	r.entry("a", health.Healthy, "", services...)
	r.entry("b", health.Healthy, "", services...)
	r.expect("g", "True ProbeSucceeded 2 of 2 healthy")
	r.expect("plain", "")
	r.entry("b", health.Healthy, health.MassFailure, services...)
	r.expect("g", "True Degraded 1 of 2 healthy, 1 failing but kept in | True MassFailure 1 of 2 held; b: why")
	r.entry("a", health.Healthy, "", services[1])
	r.entry("b", health.Unhealthy, "", services...)
	r.expect("g", "False NoReadyReplicas 0 of 1 healthy")
}

func TestAMassFailureShowsBesideAnEarlierHold(t *testing.T) {
	r := newRig(t)
	stored := ours()
	stored.Health.Message = "3 of 3 healthy"
	stored.Hold = api.Hold{Reason: health.InvalidProbe, Message: "1 of 3 held"}
	key := r.service(api.KindGroup, "g", nil, stored)
	r.entry("a", health.Healthy, health.InvalidProbe, key)
	r.entry("b", health.Healthy, health.MassFailure, key)
	r.entry("c", health.Healthy, health.MassFailure, key)
	r.expect("g", "False NoReadyReplicas 0 of 3 healthy, 2 failing but kept in | True MassFailure 2 of 3 held; b: why")
	r.entry("b", health.Healthy, "", key)
	r.entry("c", health.Unhealthy, "", key)
	r.expect("g", "True Degraded 1 of 3 healthy | True InvalidProbe 1 of 3 held; a: why")
}

func TestReadyPodsCountOnceTheyAreKnown(t *testing.T) {
	r := newRig(t)
	r.podsUnknown = true
	key := r.service(api.KindServiceEntry, "s", optedIn(), ours())
	r.entry("a", health.Unhealthy, "", key)
	r.entry("b", health.Healthy, health.MinHealthy, key)
	r.expect("s", "")
	r.podsUnknown = false
	r.pods = mesh.Pods{"p": "", "q": "", "r": ""}
	r.unchecked = 1
	r.Touch(key)
	r.expect("s", "True Degraded 0 of 2 healthy, 1 failing but kept in, and 3 ready pods | True MinHealthy 1 of 2 held; b: why")
	const want = `
# HELP pilot_status_service_endpoints Entries and ready pods of each service that this replica looks after.
# TYPE pilot_status_service_endpoints gauge
pilot_status_service_endpoints{kind="ServiceEntry",name="s",namespace="",state="in_rotation"} 5
pilot_status_service_endpoints{kind="ServiceEntry",name="s",namespace="",state="passing"} 3
# HELP pilot_status_service_holds Held members of each service that this replica looks after.
# TYPE pilot_status_service_holds gauge
pilot_status_service_holds{kind="ServiceEntry",name="s",namespace="",reason="MassFailure"} 0
pilot_status_service_holds{kind="ServiceEntry",name="s",namespace="",reason="MinHealthy"} 1
`
	if err := testutil.CollectAndCompare(r.Metrics(), strings.NewReader(want), "pilot_status_service_endpoints", "pilot_status_service_holds"); err != nil {
		t.Error(err)
	}
}

func TestAGroupWhoseMembersHaveGoneIsFalseButNotOneWhoseMembersAreUnchecked(t *testing.T) {
	r := newRig(t)
	key := r.service(api.KindGroup, "g", nil, ours())
	r.service(api.KindGroup, "never-checked", nil, api.Stored{})
	r.expect("g", "False NoReadyReplicas 0 of 0 healthy: the group has no entries")
	r.expect("never-checked", "")
	r.unchecked = 1
	r.Touch(key)
	r.expect("g", "remove Healthy")
}

func TestAChangeReachesOnlyTheServicesThatItIsAbout(t *testing.T) {
	r := newRig(t)
	var keys []api.Key
	for i := range 100 {
		keys = append(keys, r.service(api.KindServiceEntry, fmt.Sprintf("s%02d", i), optedIn(), api.Stored{}))
	}
	r.entry("everywhere", health.Healthy, "", keys[1:]...)
	r.entry("a", health.Healthy, "", keys[:2]...)
	r.expect("s01", "True ProbeSucceeded 2 of 2 healthy")
	r.sets = 0
	r.entry("everywhere", health.Healthy, "", keys...)
	r.entry("a", health.Unhealthy, "", keys[:2]...)
	if r.expect("s00", "True Degraded 1 of 2 healthy"); r.sets != 2 {
		t.Errorf("%d services were published, want 2", r.sets)
	}
}

func TestSeriesAreCappedAndThoseInTroubleKept(t *testing.T) {
	r := newRig(t)
	for i := range maxExported + 7 {
		name := fmt.Sprint("s", i)
		r.entry(name, health.Healthy, "", r.service(api.KindServiceEntry, name, nil, api.Stored{}))
	}
	r.entry("z", health.Unhealthy, "", r.service(api.KindServiceEntry, "z", nil, api.Stored{}))
	registry := prometheus.NewRegistry()
	registry.MustRegister(r.Metrics())
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]int{}
	for i, family := range families {
		byName[family.GetName()] = i
	}
	members := families[byName["pilot_status_service_members"]].GetMetric()
	omitted := families[byName["pilot_status_services_omitted"]].GetMetric()[0].GetGauge().GetValue()
	if last := members[len(members)-1].GetLabel()[1].GetValue(); len(members) != 6*maxExported || omitted != 8 || last != "z" {
		t.Errorf("%d series up to %s, and %v services omitted", len(members), last, omitted)
	}
}
