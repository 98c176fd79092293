package kube

import (
	"hash/maphash"
	"maps"
	"strings"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// lastApplied is kubectl's copy of the manifest, which no cache keeps.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// isRead reports whether an annotation is ours, Istio's or a near miss. Caches keep no other, since each can be
// 256 KiB long, on objects that we do not even check.
func isRead(annotation string) bool {
	domain, _, _ := strings.Cut(annotation, "/")
	return domain == "pilot-status" || domain == "istio.io" || strings.HasSuffix(domain, ".istio.io") || api.MeantKey(annotation) != ""
}

// SameAnnotations reports whether two copies of an object agree on the annotations that are read.
func SameAnnotations(a, b map[string]string) bool { return within(a, b) && within(b, a) }

func within(some, all map[string]string) bool {
	for name, value := range some {
		if other, ok := all[name]; (!ok || other != value) && isRead(name) {
			return false
		}
	}
	return true
}

func trimMetadata(object metav1.Object, keepsAll bool) {
	object.SetManagedFields(nil)
	// A new map takes no room for what is left out, and none at all if it stays nil.
	var kept map[string]string
	for name, value := range object.GetAnnotations() {
		if isRead(name) || keepsAll && name != lastApplied {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[name] = value
		}
	}
	object.SetAnnotations(kept)
}

// These bound the labels that are kept for sharing, which may outlive their entries.
const (
	maxLabelSets     = 4096
	maxLabelSetBytes = 2048
	// labelOverhead is what a label takes besides its text.
	labelOverhead = 32
)

// shareLabels gives entries with equal labels one map, which saves 17 MiB among 50,000.
func (c *Cluster) shareLabels(entry *istiov1.WorkloadEntry) *istiov1.WorkloadEntry {
	// A sum does not depend on the order of the labels, so no change of an entry has to sort them.
	var sum uint64
	var size int
	for key, value := range entry.Spec.Labels {
		sum += maphash.Comparable(c.labelSeed, [2]string{key, value})
		size += len(key) + len(value) + labelOverhead
	}
	if size == 0 || size > maxLabelSetBytes {
		return entry
	}
	known, _ := c.labelSets.Get(sum)
	if shared, _ := known.(map[string]string); maps.Equal(shared, entry.Spec.Labels) {
		entry.Spec.Labels = shared
	} else {
		c.labelSets.Add(sum, entry.Spec.Labels)
	}
	return entry
}
