package roles

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	istiometa "istio.io/api/meta/v1alpha1"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

type values map[string]status.Value

func (v values) Set(name types.NamespacedName, value status.Value) { v[name.Name] = value }
func (v values) Forget(name types.NamespacedName)                  { delete(v, name.Name) }

// world is a Keeper with a store whose writes take time, as the write queue's do.
type world struct {
	*Keeper
	t                  rapid.TB
	entries            map[string]*istiov1.WorkloadEntry
	labels, conditions values
	// sent holds the writes that are on their way. Each lands only on the version that it was made for.
	sent      map[string]func()
	now       time.Time
	writes    int
	retried   []string
	bystander bool
	refusal   string
}

func (w *world) Fenced() bool { return false }

func (w *world) Has(api.Placement) bool { return !w.bystander }

// newWorld starts with healthy entries, each given as NAME=LABEL. The first letter of a name is its service.
func newWorld(t rapid.TB, stored ...string) *world {
	w := &world{t: t, entries: map[string]*istiov1.WorkloadEntry{}, labels: values{}, conditions: values{}, sent: map[string]func(){}, now: time.Unix(1, 0)}
	w.Keeper = New(Options{
		Entry: func(name types.NamespacedName) (*istiov1.WorkloadEntry, bool) {
			return w.entries[name.Name], w.entries[name.Name] != nil
		},
		Share:       w,
		Labels:      w.labels,
		Conditions:  w.conditions,
		CannotPatch: func(string) string { return w.refusal },
		Retry:       func(key api.Key) { w.retried = append(w.retried, key.Name) },
		Log:         slog.New(slog.DiscardHandler),
	})
	for _, pair := range stored {
		name, label, _ := strings.Cut(pair, "=")
		w.entries[name] = &istiov1.WorkloadEntry{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{api.RoleLabel: label}}}
		w.store(name, health.Healthy)
		w.put(name, "redis: {}\nrole: true")
	}
	return w
}

func keyOf(name string) api.Key { return api.Key{Kind: api.KindEntry, Name: name} }

func (w *world) put(name, text string) {
	spec, err := probe.Parse(text)
	if err != nil {
		w.t.Fatal(err)
	}
	check, err := spec.Bind(probe.Endpoint{Address: name})
	if err != nil {
		w.t.Fatal(err)
	}
	w.Put(&api.Target{Key: keyOf(name), Probe: check, RoleServices: []api.Key{{Name: name[:1]}}})
}

func (w *world) change(name string, edit func(*istiov1.WorkloadEntry)) {
	old := w.entries[name]
	w.entries[name] = old.DeepCopy()
	edit(w.entries[name])
	w.Stored(old, w.entries[name])
}

func (w *world) store(name string, stored health.Status) {
	w.change(name, func(e *istiov1.WorkloadEntry) {
		e.Status.Conditions = []*istiometa.IstioCondition{{Type: api.Healthy, Status: stored.String()}}
	})
}

// says gives one result: a role, a pass with none, "fails", "down" or "barred".
func (w *world) says(name, what string) {
	w.now = w.now.Add(time.Second)
	result, verdict := health.Result{Outcome: health.Failed, Start: w.now}, health.Healthy
	switch what {
	case "fails":
	case "down":
		verdict = health.Unhealthy
	case "barred":
		result.Outcome = health.Barred
	default:
		result.Outcome, result.Claim = health.Passed, map[string]health.Claim{"primary": health.SoleWriter, "replica": health.Following}[what]
	}
	w.Result(keyOf(name), result, verdict)
}

func (w *world) send(name string) {
	value, wanted := w.labels[name]
	version := w.entries[name]
	if !wanted || w.sent[name] != nil || !value.Allowed(version) {
		return
	}
	w.sent[name] = func() {
		if w.entries[name] != version {
			return
		}
		w.writes++
		w.change(name, func(e *istiov1.WorkloadEntry) {
			if delete(e.Labels, api.RoleLabel); value.Labels[api.RoleLabel] != nil {
				e.Labels[api.RoleLabel] = *value.Labels[api.RoleLabel]
			}
		})
	}
}

func (w *world) land(name string) {
	if write := w.sent[name]; write != nil {
		delete(w.sent, name)
		write()
	}
}

func (w *world) names() []string { return slices.Sorted(maps.Keys(w.entries)) }

// expect lets all writes land, and checks each entry's label and the reason of its condition.
func (w *world) expect(want string) {
	w.t.Helper()
	for range 4 {
		for _, name := range w.names() {
			w.send(name)
			w.land(name)
		}
	}
	var got []string
	for _, name := range w.names() {
		word := name + "=" + string(labelOf(w.entries[name]))
		if conditions, _ := w.conditions[name].Merger.(status.Conditions); len(conditions.Set) > 0 {
			word += conditions.Set[0].Reason
		}
		got = append(got, word)
	}
	if strings.Join(got, " ") != want {
		w.t.Fatalf("got %s, want %s", got, want)
	}
}

func pair(t *testing.T) *world {
	w := newWorld(t, "a1=primary", "a2=replica")
	w.says("a1", "primary")
	w.says("a2", "replica")
	return w
}

func TestATakeoverWritesNothing(t *testing.T) {
	w := newWorld(t, "a1=primary", "a2=replica", "b1=primary")
	w.expect("a1=primary a2=replica b1=primary")
	w.says("a2", "replica")
	w.says("a1", "primary")
	w.says("b1", "primary")
	if w.expect("a1=primary a2=replica b1=primary"); w.writes > 0 || len(w.retried) > 0 {
		t.Errorf("%d writes, and %v were probed early", w.writes, w.retried)
	}
}

func TestASwitchoverSeenInTheWrongOrderIsNoConflict(t *testing.T) {
	w := pair(t)
	w.says("a2", "primary")
	if w.expect("a1=primary a2=replica"); !slices.Equal(w.retried, []string{"a1"}) {
		t.Errorf("%v were probed early", w.retried)
	}
	w.says("a1", "replica")
	if w.expect("a1=replica a2=primary"); w.writes != 2 {
		t.Errorf("%d writes", w.writes)
	}
}

func TestAFailoverWaitsForNoThresholdButAFailureAloneTakesNoRole(t *testing.T) {
	w := pair(t)
	w.says("a1", "fails")
	w.expect("a1=primary a2=replica")
	w.says("a2", "primary")
	w.expect("a1= a2=primary")
}

func TestOfTwoPrimariesThePresentOneStaysUntilItIsDown(t *testing.T) {
	w := pair(t)
	w.says("a2", "primary")
	w.says("a1", "primary")
	w.expect("a1=primary a2=RoleConflict")
	w.says("a1", "fails")
	w.expect("a1=primary a2=RoleConflict")
	w.says("a1", "down") // A floor keeps it stored as healthy.
	w.expect("a1= a2=primary")
	w.says("a1", "primary")
	w.says("a2", "primary")
	w.expect("a1=RoleConflict a2=primary")
	w.says("a1", "replica")
	w.expect("a1=replica a2=primary")
}

func TestAnEntryThatIsOutHasNoRoleAndOneWithErasedHealthKeepsIts(t *testing.T) {
	w := pair(t)
	w.store("a1", health.Undecided)
	w.store("a2", health.Unhealthy)
	w.expect("a1=primary a2=")
	w.store("a1", health.Unhealthy)
	w.says("a2", "primary")
	w.expect("a1= a2=")
	w.store("a2", health.Healthy)
	w.expect("a1= a2=primary")
}

func TestAPrimaryOfWhichNothingIsKnownStaysTheOnlyOne(t *testing.T) {
	for _, obscure := range []func(*world){
		func(w *world) { w.says("a1", "barred") },
		func(w *world) { w.says("a1", "") },
		func(w *world) { w.put("a1", "redis: {}") },
		func(w *world) { w.Delete(keyOf("a1")) },
	} {
		w := pair(t)
		w.says("a2", "primary")
		obscure(w)
		w.expect("a1=primary a2=RoleConflict")
	}
}

func TestTwoStoredPrimariesBecomeOne(t *testing.T) {
	w := newWorld(t, "a1=primary", "a2=primary")
	w.says("a2", "primary")
	w.says("a1", "primary")
	w.expect("a1=primary a2=RoleConflict")
}

func TestNothingIsLabelledWithoutLeaveOrOnStaleResults(t *testing.T) {
	w := pair(t)
	w.refusal = "that needs a flag"
	w.says("a1", "replica")
	w.says("a2", "primary")
	w.expect("a1=primaryRoleNotManaged a2=replicaRoleNotManaged")
	w.refusal, w.bystander = "", true
	w.Resync()
	w.bystander = false
	w.Resync()
	w.expect("a1=primary a2=replica")
}

func TestNoOrderOfResultsAndWritesStoresTwoPrimaries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, "a1=", "a2=", "a3=")
		name := func() string { return rapid.SampledFrom(w.names()).Draw(t, "entry") }
		for range 150 {
			switch rapid.IntRange(0, 6).Draw(t, "step") {
			case 0, 1:
				w.says(name(), rapid.SampledFrom([]string{"primary", "replica", "fails", "down", "barred"}).Draw(t, "says"))
			case 2, 3:
				w.send(name())
			case 4, 5:
				w.land(name())
			case 6:
				w.store(name(), rapid.SampledFrom([]health.Status{health.Healthy, health.Healthy, health.Unhealthy}).Draw(t, "health"))
			}
			if primaries := slices.DeleteFunc(w.names(), func(name string) bool { return labelOf(w.entries[name]) != health.Primary }); len(primaries) > 1 {
				t.Fatalf("%v are all stored as primaries", primaries)
			}
		}
		for i, role := range []string{"replica", "primary", "replica"} {
			w.says(w.names()[i], role)
			w.store(w.names()[i], health.Healthy)
		}
		w.expect("a1=replica a2=primary a3=replica")
	})
}
