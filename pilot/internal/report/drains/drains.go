// Package drains keeps the metadata that goes with a drain. It clears the annotations of a drain
// that has ended, and it sets Istio's draining label on a drained entry that our Healthy
// condition cannot take out. Both go through the write queue.
package drains

import (
	"sync"
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// Options connect a Keeper.
type Options struct {
	Share api.Share
	// Annotations has a producer for entries and for each kind of service, and Labels is one for entries.
	Annotations map[api.Kind]status.Writer
	Labels      status.Writer
	// Refused reports that an object may not be patched. Put everything again when its answers change.
	Refused func(api.Key) bool
}

// Keeper wants a value only while an object differs from it, so an object with no drain costs nothing.
type Keeper struct {
	options Options

	mu sync.Mutex
	// ends holds a timer for each service whose drain has an end. An entry is put again when its drain ends.
	ends map[api.Key]*time.Timer
}

// New returns a Keeper.
func New(options Options) *Keeper {
	return &Keeper{options: options, ends: map[api.Key]*time.Timer{}}
}

// PutEntry takes each version of an entry, checked or not, with the drain that is in force on it, if one is.
// ByHealth is set if our Healthy condition takes the entry out.
func (k *Keeper) PutEntry(entry *istiov1.WorkloadEntry, order *api.DrainOrder, byHealth bool) {
	key := api.KeyOf(api.KindEntry, entry)
	k.want(k.options.Annotations[api.KindEntry], key, entry, clearing(key, entry))
	k.want(k.options.Labels, key, entry, labelling(entry, order != nil, byHealth))
}

// PutService takes each version of a service, or nil for one that is gone.
func (k *Keeper) PutService(key api.Key, service *api.Service) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.putServiceLocked(key, service)
}

func (k *Keeper) putServiceLocked(key api.Key, service *api.Service) {
	if timer := k.ends[key]; timer != nil {
		timer.Stop()
		delete(k.ends, key)
	}
	if service == nil {
		k.options.Annotations[key.Kind].Forget(key.NamespacedName())
		return
	}
	value := clearing(key, service.Object)
	k.want(k.options.Annotations[key.Kind], key, service.Object, value)
	order := api.ReadDrain(key, service.Object.GetAnnotations())
	if value != nil || order == nil || order.Until.IsZero() {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(time.Until(order.Until), func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.ends[key] == timer {
			k.putServiceLocked(key, service)
		}
	})
	k.ends[key] = timer
}

// want binds a value to the annotations and the label that it was worked out from, so it never
// clears a later drain or touches a label that someone else has set meanwhile.
func (k *Keeper) want(producer status.Writer, key api.Key, object metav1.Object, value *status.Value) {
	name := key.NamespacedName()
	if value == nil || k.options.Refused(key) {
		producer.Forget(name)
		return
	}
	value.UID = object.GetUID()
	value.Allowed = func(now metav1.Object) bool {
		return kube.SameAnnotations(object.GetAnnotations(), now.GetAnnotations()) &&
			object.GetLabels()[mesh.DrainingLabel] == now.GetLabels()[mesh.DrainingLabel] &&
			api.MayWrite(k.options.Share, api.Placement{Key: key})
	}
	producer.Set(name, *value)
}

// clearing removes what an earlier drain has left: all of one that has ended, and the rest of one
// whose main annotation was removed by hand.
func clearing(key api.Key, object metav1.Object) *status.Value {
	annotations := object.GetAnnotations()
	if api.ReadDrain(key, annotations).InForce(time.Now()) || api.Misspells(object, api.Drain) {
		return nil
	}
	for _, name := range api.DrainAnnotations() {
		if _, left := annotations[name]; left {
			// A GitOps tool may put an ended drain back for ever.
			return &status.Value{Annotations: api.NoDrain(), Yield: func() {}}
		}
	}
	return nil
}

// labelling sets the label where a drain needs it. It then stays until the drain ends, even if the
// entry is enforced meanwhile, so that there is no gap between the two.
func labelling(entry *istiov1.WorkloadEntry, drained, byHealth bool) *status.Value {
	var wanted *string
	switch label := entry.Labels[mesh.DrainingLabel]; {
	case drained && !byHealth && label == "":
		wanted = new(api.OurDrainingValue)
	case !drained && label == api.OurDrainingValue:
	default:
		return nil
	}
	return &status.Value{Labels: map[string]*string{mesh.DrainingLabel: wanted}, Urgent: true}
}
