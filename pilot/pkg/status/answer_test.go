package status

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"go.uber.org/atomic"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func claimOf(w *world, name string) Value {
	return Value{UID: w.create(name), Annotations: map[string]*string{"holder": new("us")}}
}

func (w *world) holder(name string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.objects[name].Annotations["holder"]
}

func TestAValueLearnsOfItsWriteBeforeItIsAskedAboutALaterOne(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world, p *Producer) {
		var version atomic.String
		value := claimOf(w, "a")
		value.Answered = func(stored metav1.Object, _ error) { version.Store(stored.GetResourceVersion()) }
		value.Allowed = func(now metav1.Object) bool {
			return version.Load() == "" || version.Load() == now.GetResourceVersion()
		}
		w.with(func() { w.lagging = true })
		p.Set(nameOf("a"), value)
		after(time.Second)
		w.edit("a", func(o *object) { o.Annotations = map[string]string{"holder": "them"} })
		w.with(func() { w.lagging = false })
		after(time.Hour)
		if version.Load() != "2" || w.holder("a") != "them" {
			t.Errorf("it was told of version %q and the holder is %q, want 2 and them", version.Load(), w.holder("a"))
		}
	})
}

func TestOnlyTheValueThatIsRefusedIsToldSo(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world, p *Producer) {
		var ofLabel, ofClaim atomic.Error
		claim := claimOf(w, "a")
		claim.Answered = func(_ metav1.Object, err error) {
			if apierrors.IsForbidden(err) {
				ofClaim.Store(err)
			}
		}
		label := Value{UID: claim.UID, Labels: map[string]*string{"bad": new("x")}, Answered: func(_ metav1.Object, err error) { ofLabel.Store(err) }}
		w.with(func() {
			w.fault = func(name string, patch []byte) error {
				if bytes.Contains(patch, []byte("bad")) {
					return apierrors.NewForbidden(schema.GroupResource{}, name, errors.New("a policy denies it"))
				}
				return nil
			}
		})
		p.Set(nameOf("a"), label)
		after(time.Minute)
		w.kind.NewProducer().Set(nameOf("a"), claim)
		after(time.Second)
		if w.holder("a") != "us" || ofClaim.Load() != nil || !apierrors.IsForbidden(ofLabel.Load()) {
			t.Errorf("the holder is %q, the claim was told %v and the label %v", w.holder("a"), ofClaim.Load(), ofLabel.Load())
		}
	})
}

func TestARepairBacksOffNoLongerThanItsValueAllows(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world, p *Producer) {
		value := claimOf(w, "a")
		value.RepairWithin = 15 * time.Second
		p.Set(nameOf("a"), value)
		for range 300 {
			after(time.Second)
			w.edit("a", func(o *object) { o.Annotations = nil })
			writes := w.written()
			if missing := time.Since(writes[len(writes)-1].at); missing > value.RepairWithin+time.Second {
				t.Fatalf("the value has been missing for %v", missing)
			}
		}
		if writes := len(w.written()); writes > 30 {
			t.Errorf("%d writes in five minutes, want at most 30", writes)
		}
	})
}
