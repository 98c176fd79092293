package kube

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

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

// trimmer returns what turns a received object into a cached one.
func trimmer[Raw, T Object](trim func(Raw) T, keepsAll func() bool) func(runtime.Object) (T, bool) {
	return func(received runtime.Object) (trimmed T, ok bool) {
		object, ok := received.(Raw)
		if !ok {
			return trimmed, false
		}
		trimMetadata(object, keepsAll())
		return trim(object), true
	}
}

func trimMetadata(object metav1.Object, keepsAll bool) {
	object.SetManagedFields(nil)
	object.SetAnnotations(only(object.GetAnnotations(), func(name string) bool { return isRead(name) || keepsAll && name != lastApplied }))
}

// only returns a copy of m with the wanted keys, or nil if there are none.
func only(m map[string]string, wanted func(string) bool) map[string]string {
	var kept map[string]string
	for name, value := range m {
		if wanted(name) {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[name] = value
		}
	}
	return kept
}
