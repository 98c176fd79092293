package labels

import (
	"maps"
	"testing"
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/faketime"
)

// producer holds the last value, which is nil after Forget.
type producer struct{ value *status.Value }

func (p *producer) Set(_ types.NamespacedName, value status.Value) { p.value = &value }
func (p *producer) Forget(types.NamespacedName)                    { p.value = nil }

// producers are all those of a Keeper.
type producers []*producer

// value returns the first that any of them has.
func (all producers) value() *status.Value {
	for _, p := range all {
		if p.value != nil {
			return p.value
		}
	}
	return nil
}

type everything struct{}

func (everything) Has(api.Placement) bool { return true }
func (everything) Fenced() bool           { return false }

func newKeeper() (*Keeper, producers) {
	var all producers
	k := New(everything{}, func(api.Kind) status.Writer {
		all = append(all, &producer{})
		return all[len(all)-1]
	}, func(api.Key) bool { return false })
	return k, all
}

func TestAServicesDrainIsClearedWhenItEndsAndALaterOneIsNot(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		k, producer := newKeeper()
		key := api.Key{Kind: api.KindGroup, Name: "pay"}
		drain := func(length time.Duration) *metav1.ObjectMeta {
			object := &metav1.ObjectMeta{Annotations: map[string]string{api.Drain: "work", api.DrainUntil: time.Now().Add(length).Format(time.RFC3339)}}
			k.PutService(key, &api.Service{Key: key, Object: object})
			return object
		}
		drain(time.Hour)
		lengthened := drain(2 * time.Hour)
		after := func(length time.Duration) *status.Value {
			time.Sleep(length)
			k.PutService(key, &api.Service{Key: key, Object: lengthened})
			return producer.value()
		}
		if value := after(90 * time.Minute); value != nil {
			t.Fatalf("a drain in force is cleared: %+v", value)
		}
		value := after(time.Hour)
		if value == nil || !maps.Equal(value.Annotations, api.NoDrain()) || !value.Allowed(lengthened) {
			t.Fatalf("after its end: %+v", value)
		}
		if value.Allowed(drain(time.Hour)) {
			t.Error("the next drain would be cleared")
		}
		k.PutService(key, nil)
	})
}

func TestWhatIsLeftOfAnEntrysDrainIsCleared(t *testing.T) {
	for name, c := range map[string]struct {
		annotations map[string]string
		cleared     bool
	}{
		"no drain":        {map[string]string{api.Probe: "tcp://:1"}, false},
		"no end":          {map[string]string{api.Drain: "", api.DrainedBy: "me"}, false},
		"an unclear end":  {map[string]string{api.Drain: "", api.DrainUntil: "2h"}, false},
		"ended":           {map[string]string{api.Drain: "", api.DrainUntil: "2001-01-01T00:00:00Z"}, true},
		"removed by hand": {map[string]string{api.DrainUntil: "2999-01-01T00:00:00Z"}, true},
	} {
		k, producer := newKeeper()
		k.Put(&istiov1.WorkloadEntry{ObjectMeta: metav1.ObjectMeta{Annotations: c.annotations}}, &api.Target{})
		if (producer.value() != nil) != c.cleared {
			t.Errorf("%s: got %+v", name, producer.value())
		}
	}
}

func TestOnlyOurOwnDrainingLabelIsSetAndRemoved(t *testing.T) {
	const order = "drained"
	for name, c := range map[string]struct {
		label    string
		drain    string
		byHealth bool
		want     string
	}{
		"drained":                   {"", order, false, "set"},
		"drained by its health":     {"", order, true, ""},
		"enforced during the drain": {api.OurDrainingValue, order, true, ""},
		"undrained":                 {api.OurDrainingValue, "", false, "removed"},
		"another's, drained":        {"true", order, false, ""},
		"another's, undrained":      {"true", "", false, ""},
	} {
		k, producer := newKeeper()
		k.Put(&istiov1.WorkloadEntry{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{mesh.DrainingLabel: c.label}}},
			&api.Target{Drain: c.drain, Enforced: c.byHealth, Owner: api.OwnerProber})
		got := ""
		switch value := producer.value(); {
		case value == nil:
		case value.Allowed(&metav1.ObjectMeta{Labels: map[string]string{mesh.DrainingLabel: "set meanwhile"}}):
			got = "overwritten"
		case value.Labels[mesh.DrainingLabel] == nil:
			got = "removed"
		default:
			got = "set"
		}
		if got != c.want {
			t.Errorf("%s: the label is %q, want %q", name, got, c.want)
		}
	}
}
