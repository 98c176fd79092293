// Package labels keeps what pilot-status sets in the metadata of WorkloadEntries: the
// annotation that enforces a member for its service, and the labels that take an entry out
// of what ztunnel is sent, or drain it. It also clears the annotations of a drain that has ended.
// All follow what is stored, so they are the same on any replica, and all go through the write queue.
package labels

import (
	"maps"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// entryRules is how many values an entry can need, each of which has a producer.
const entryRules = 6

// Keeper produces the metadata of entries and services. It wants a value only while an object
// differs from it, so a settled fleet costs nothing, and each change of an object repairs it.
type Keeper struct {
	share    api.Share
	refused  func(api.Key) bool
	entries  [entryRules]status.Writer
	services map[api.Kind]status.Writer
}

// New returns a Keeper. Refused reports that an object may not be patched: put everything again when its answers change.
func New(share api.Share, newProducer func(api.Kind) status.Writer, refused func(api.Key) bool) *Keeper {
	k := &Keeper{share: share, refused: refused, services: map[api.Kind]status.Writer{}}
	for i := range k.entries {
		k.entries[i] = newProducer(api.KindEntry)
	}
	for _, kind := range api.ServiceKinds() {
		k.services[kind] = newProducer(kind)
	}
	return k
}

// Put takes each version of an entry, checked or not, and the same again when its drain ends.
func (k *Keeper) Put(entry *istiov1.WorkloadEntry, t *api.Target) {
	values := [entryRules]*status.Value{
		enforcement(t), routability(t), hiding(t), reach(t), clearing(t.Key, entry), draining(t, entry.Labels[mesh.DrainingLabel]),
	}
	for i, value := range values {
		k.want(k.entries[i], t.Key, t.Placement, entry, value)
	}
}

// Delete stops looking after an entry.
func (k *Keeper) Delete(key api.Key) {
	for _, producer := range k.entries {
		producer.Forget(key.NamespacedName())
	}
}

// PutService is Put for a service, which is nil if it is gone.
func (k *Keeper) PutService(key api.Key, service *api.Service) {
	if service == nil {
		k.services[key.Kind].Forget(key.NamespacedName())
		return
	}
	k.want(k.services[key.Kind], key, api.Placement{Key: key}, service.Object, clearing(key, service.Object))
}

// want binds a value to the labels and annotations that it was worked out from, so it never
// overwrites or removes what someone else has set meanwhile.
func (k *Keeper) want(producer status.Writer, key api.Key, placement api.Placement, object metav1.Object, value *status.Value) {
	if value == nil || k.refused(key) {
		producer.Forget(key.NamespacedName())
		return
	}
	value.UID = object.GetUID()
	value.Generation = object.GetGeneration()
	value.Allowed = func(now metav1.Object) bool {
		return kube.SameAnnotations(object.GetAnnotations(), now.GetAnnotations()) && maps.Equal(object.GetLabels(), now.GetLabels()) &&
			api.MayWrite(k.share, placement)
	}
	producer.Set(key.NamespacedName(), *value)
}
