package cluster

import (
	"hash/maphash"
	"maps"
	"reflect"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// twins lets cached entries share equal values. The members of a fleet mostly carry the same
// labels, ports and messages, and even a small map takes over 300 bytes.
type twins struct {
	mu     sync.Mutex
	seed   maphash.Seed
	texts  recent[string]
	maps   recent[map[string]string]
	ports  recent[map[string]uint32]
	stamps recent[*timestamppb.Timestamp]
	owners recent[[]metav1.OwnerReference]
}

// recent holds the last value of each hash, so a miss costs only the saving.
type recent[T any] [1024]T

// of returns a value that equals v. Neither may be modified afterwards.
func (r *recent[T]) of(v T, hash uint64, equal func(a, b T) bool) T {
	twin := &r[hash%uint64(len(r))]
	if !equal(*twin, v) {
		*twin = v
	}
	return *twin
}

func newTwins() *twins { return &twins{seed: maphash.MakeSeed()} }

// share replaces an entry's values with equal ones that other entries have.
func (t *twins) share(entry *istiov1.WorkloadEntry) *istiov1.WorkloadEntry {
	t.mu.Lock()
	defer t.mu.Unlock()
	spec := &entry.Spec
	// Entries that differ in one annotation still agree on the others.
	for name, value := range entry.Annotations {
		t.shareTexts(&name, &value)
		entry.Annotations[name] = value
	}
	entry.Annotations, entry.Labels = twinMap(&t.maps, t.seed, entry.Annotations), twinMap(&t.maps, t.seed, entry.Labels)
	spec.Labels, spec.Ports = twinMap(&t.maps, t.seed, spec.GetLabels()), twinMap(&t.ports, t.seed, spec.GetPorts())
	if owners := entry.OwnerReferences; len(owners) > 0 {
		equal := func(a, b []metav1.OwnerReference) bool { return reflect.DeepEqual(a, b) }
		entry.OwnerReferences = t.owners.of(owners, maphash.Comparable(t.seed, owners[0].UID), equal)
	}
	t.shareTexts(&entry.Namespace, &spec.Network, &spec.Locality, &spec.ServiceAccount)
	for _, c := range entry.Status.GetConditions() {
		if c != nil {
			t.shareTexts(&c.Type, &c.Status, &c.Reason, &c.Message)
			c.LastProbeTime, c.LastTransitionTime = t.twinStamp(c.GetLastProbeTime()), t.twinStamp(c.GetLastTransitionTime())
		}
	}
	return entry
}

func (t *twins) shareTexts(texts ...*string) {
	for _, text := range texts {
		*text = t.texts.of(*text, maphash.String(t.seed, *text), func(a, b string) bool { return a == b })
	}
}

// twinStamp returns an equal timestamp that other entries have. Many are equal, since conditions are dated to the second.
func (t *twins) twinStamp(stamp *timestamppb.Timestamp) *timestamppb.Timestamp {
	if stamp == nil {
		return nil
	}
	return t.stamps.of(stamp, uint64(stamp.GetSeconds()), func(a, b *timestamppb.Timestamp) bool { return a != nil && a.AsTime().Equal(b.AsTime()) })
}

func twinMap[V comparable](r *recent[map[string]V], seed maphash.Seed, m map[string]V) map[string]V {
	if len(m) == 0 {
		return nil
	}
	type pair struct {
		key   string
		value V
	}
	var sum uint64
	for key, value := range m {
		sum += maphash.Comparable(seed, pair{key, value})
	}
	return r.of(m, sum, maps.Equal)
}
