package roles

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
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

const (
	withRole = "redis: {}\nrole: true"

	writer    = string(health.SoleWriter)
	galera    = string(health.OneOfWriters)
	following = string(health.Following)
	stopped   = string(health.NotFollowing)
	// fails, down and silent are the sightings that have no claim.
	fails, down, silent = "fails", "down", ""
)

type values map[string]status.Value

func (v values) Set(name types.NamespacedName, value status.Value) { v[name.Name] = value }
func (v values) Forget(name types.NamespacedName)                  { delete(v, name.Name) }

// world is a Keeper with a store whose writes take time, as the write queue's do.
type world struct {
	*Keeper
	t                  rapid.TB
	entries            map[string]*istiov1.WorkloadEntry
	targets            map[string]*api.Target
	sightings          map[string]api.Sighting
	labels, conditions values
	// sent holds the writes that are on their way. Each lands only on the version that it was made for.
	sent      map[string]func()
	now       time.Time
	writes    int
	rechecked []string
	bystander bool
	refusal   string
}

func (w *world) Fenced() bool { return false }

func (w *world) Has(api.Placement) bool { return !w.bystander }

// newWorld starts with healthy entries, each given as NAME=LABEL. The first letter of a name is its service.
func newWorld(t rapid.TB, stored ...string) *world {
	w := &world{t: t, entries: map[string]*istiov1.WorkloadEntry{}, targets: map[string]*api.Target{}, now: time.Unix(1, 0)}
	w.restart()
	for _, pair := range stored {
		name, label, _ := strings.Cut(pair, "=")
		w.entries[name] = &istiov1.WorkloadEntry{ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{api.RoleLabel: label}, Annotations: map[string]string{api.RoleServices: name[:1]},
		}}
		w.store(name, health.Healthy)
		w.put(name, withRole)
	}
	return w
}

// restart forgets all that is not stored.
func (w *world) restart() {
	w.sightings = map[string]api.Sighting{}
	w.labels = values{}
	w.conditions = values{}
	w.sent = map[string]func(){}
	w.Keeper = New(Options{
		Entry: func(name types.NamespacedName) (*istiov1.WorkloadEntry, bool) {
			return w.entries[name.Name], w.entries[name.Name] != nil
		},
		Share:       w,
		Labels:      w.labels,
		Conditions:  w.conditions,
		CannotPatch: func(string) string { return w.refusal },
		Recheck:     func(key api.Key) { w.rechecked = append(w.rechecked, key.Name) },
		Log:         slog.New(slog.DiscardHandler),
	})
	for _, name := range w.names() {
		w.Put(w.targets[name])
	}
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
	service := []api.Key{{Name: name[:1]}}
	w.targets[name] = &api.Target{Key: keyOf(name), Probe: check, RoleServices: service, RoleRecord: name[:1]}
	w.Put(w.targets[name])
}

// drain puts a drain on an entry, or lifts it if on is zero. Either ends its sighting.
func (w *world) drain(name string, on api.Key) {
	target := *w.targets[name]
	target.Drain = on.Name
	target.DrainOrder = &api.DrainOrder{On: on}
	w.targets[name] = &target
	w.Put(&target)
	w.forget(name)
}

func (w *world) forget(name string) {
	delete(w.sightings, name)
	w.Decided(w.targets[name], &api.Decision{})
}

func (w *world) change(name string, edit func(*istiov1.WorkloadEntry)) {
	old := w.entries[name]
	w.entries[name] = old.DeepCopy()
	edit(w.entries[name])
	w.Stored(old, w.entries[name])
}

// replace does to an entry what kubectl replace does.
func (w *world) replace(name string) {
	w.change(name, func(e *istiov1.WorkloadEntry) {
		delete(e.Labels, api.RoleLabel)
		delete(e.Annotations, api.FormerPrimary)
		delete(e.Annotations, api.RoleServices)
	})
}

func (w *world) setCondition(name string, condition *istiometa.IstioCondition) {
	w.change(name, func(e *istiov1.WorkloadEntry) {
		others := slices.DeleteFunc(e.Status.Conditions, func(c *istiometa.IstioCondition) bool { return c.GetType() == condition.GetType() })
		e.Status.Conditions = slices.Concat(others, []*istiometa.IstioCondition{condition})
	})
}

func (w *world) store(name string, stored health.Status) {
	w.setCondition(name, &istiometa.IstioCondition{Type: api.Healthy, Status: stored.String()})
}

// says gives one sighting.
func (w *world) says(name, what string) {
	w.now = w.now.Add(time.Second)
	last := w.sightings[name]
	next := api.Sighting{Claim: health.Claim(what), Since: w.now, Seen: w.now}
	if what == fails || what == down {
		next = api.Sighting{Seen: last.Seen, Failing: true, Down: what == down}
	} else if next.Claim == last.Claim {
		next.Since = last.Since
	}
	w.sightings[name] = next
	w.Decided(w.targets[name], &api.Decision{Role: &next})
}

func patch(stored map[string]string, wanted map[string]*string) {
	for key, value := range wanted {
		delete(stored, key)
		if value != nil {
			stored[key] = *value
		}
	}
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
			patch(e.Labels, value.Labels)
			patch(e.Annotations, value.Annotations)
		})
	}
}

func (w *world) land(name string) {
	if write := w.sent[name]; write != nil {
		delete(w.sent, name)
		write()
	}
}

func (w *world) storeProblem(name string) {
	if conditions, wanted := w.conditions[name].Merger.(status.Conditions); wanted {
		want := append(conditions.Set, status.Condition{})[0]
		w.setCondition(name, &istiometa.IstioCondition{Type: api.RoleCondition, Reason: want.Reason, Message: want.Message})
	}
}

func (w *world) names() []string { return slices.Sorted(maps.Keys(w.entries)) }

func (w *world) settle() {
	for range 5 {
		for _, name := range w.names() {
			w.send(name)
			w.land(name)
			w.storeProblem(name)
		}
	}
}

// expect lets all writes land, and checks each entry's label and the reason of its condition.
func (w *world) expect(want string) {
	w.t.Helper()
	w.settle()
	var got []string
	for _, name := range w.names() {
		entry := w.entries[name]
		got = append(got, name+"="+entry.Labels[api.RoleLabel]+api.ReadRoleProblem(entry.Status.GetConditions()).Reason)
	}
	if strings.Join(got, " ") != want {
		w.t.Fatalf("got %s, want %s", got, want)
	}
}
