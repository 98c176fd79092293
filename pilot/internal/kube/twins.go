package kube

import (
	"hash/maphash"
	"maps"
	"reflect"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/kube/recent"
)

// twins lets cached entries share equal values. The members of a fleet mostly carry the same
// labels, ports and messages, and even a small map takes over 300 bytes.
type twins struct {
	mu     sync.Mutex
	seed   maphash.Seed
	texts  recent.Values[string]
	maps   recent.Values[map[string]string]
	ports  recent.Values[map[string]uint32]
	stamps recent.Values[*timestamppb.Timestamp]
	owners recent.Values[[]metav1.OwnerReference]
}

func newTwins() *twins {
	const limit = 1024
	t := &twins{seed: maphash.MakeSeed()}
	t.texts.Limit, t.maps.Limit, t.ports.Limit, t.stamps.Limit, t.owners.Limit = limit, limit, limit, limit, limit
	return t
}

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
		entry.OwnerReferences = t.owners.Share(owners, maphash.Comparable(t.seed, owners[0].UID), equal)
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
		*text = t.texts.Share(*text, maphash.String(t.seed, *text), func(a, b string) bool { return a == b })
	}
}

// twinStamp returns an equal timestamp that other entries have. Many are equal, since conditions are dated to the second.
func (t *twins) twinStamp(stamp *timestamppb.Timestamp) *timestamppb.Timestamp {
	if stamp == nil {
		return nil
	}
	return t.stamps.Share(stamp, uint64(stamp.GetSeconds()), func(a, b *timestamppb.Timestamp) bool { return a != nil && a.AsTime().Equal(b.AsTime()) })
}

func twinMap[V comparable](r *recent.Values[map[string]V], seed maphash.Seed, m map[string]V) map[string]V {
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
	return r.Share(m, sum, maps.Equal)
}
