package mesh

import (
	"cmp"
	"maps"
	"strings"

	istiolabel "istio.io/api/label"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Labels that istiod acts on.
const (
	// DrainingLabel, with any value but the empty one, keeps an entry from sidecars.
	DrainingLabel = "istio.io/draining"
	// RevisionLabel hides an object from every istiod of another revision.
	RevisionLabel = "istio.io/rev"
	// NetworkLabel names the network of an entry, of a gateway or, on istiod's namespace, of the cluster.
	NetworkLabel = "topology.istio.io/network"
	// HiddenRevision is a revision that no istiod has.
	HiddenRevision = "pilot-status-out"

	// istiod gives every entry its cluster's name, which no object tells. A selector is
	// taken to name the cluster that it is in.
	clusterLabel = "topology.istio.io/cluster"
	subzoneLabel = "topology.istio.io/subzone"
	// oldLocalityLabel is read where topology.istio.io/locality is absent.
	oldLocalityLabel = "istio-locality"
)

// Labels returns an entry's own labels: its spec's, overlaid by its metadata's. Our override of
// the routable label is left out, or an entry would leave its services whenever it failed.
// The result must not be modified.
func Labels(entry *istiov1.WorkloadEntry) map[string]string {
	labels := Overlay(entry.Spec.GetLabels(), entry.Labels)
	if api.Unroutable(entry) {
		labels[api.Routable] = entry.Spec.GetLabels()[api.Routable] // Both have the key, so this is a copy.
	}
	return labels
}

// Overlay may return one of its arguments, so the result must not be modified.
func Overlay[V any](under, over map[string]V) map[string]V {
	if len(under) == 0 {
		return over
	}
	if len(over) == 0 {
		return under
	}
	merged := maps.Clone(under)
	maps.Copy(merged, over)
	return merged
}

// Locality returns an entry's locality as istiod derives it, in the form region/zone/subzone.
func Locality(entry *istiov1.WorkloadEntry) string {
	if locality := entry.Spec.GetLocality(); locality != "" {
		return locality
	}
	locality, found := ownLabel(entry, istiolabel.TopologyLocality.Name)
	if !found {
		locality, _ = ownLabel(entry, oldLocalityLabel)
	}
	if strings.Contains(locality, "/") {
		return locality
	}
	return strings.ReplaceAll(locality, ".", "/")
}

// ZoneOf returns the zone of a locality, or "" if it names none.
func ZoneOf(locality string) string { return localityPart(locality, 1) }

func localityPart(locality string, n int) string {
	for range n {
		_, locality, _ = strings.Cut(locality, "/")
	}
	part, _, _ := strings.Cut(locality, "/")
	return part
}

// ownLabel reads one of Labels, without building a map. These are all that ambient selects by.
func ownLabel(entry *istiov1.WorkloadEntry, key string) (string, bool) {
	value, found := entry.Labels[key]
	if !found || key == api.Routable && api.Unroutable(entry) {
		value, found = entry.Spec.GetLabels()[key]
	}
	return value, found
}

// derivedKeys are the labels that istiod works out for itself when it selects for sidecars.
func derivedKeys() [4]string {
	return [...]string{corev1.LabelTopologyRegion, corev1.LabelTopologyZone, subzoneLabel, NetworkLabel}
}

// sidecarLabel reads the labels with those that istiod derives.
func sidecarLabel(entry *istiov1.WorkloadEntry, key string) (string, bool) {
	own, found := ownLabel(entry, key)
	var derived string
	switch key {
	case corev1.LabelTopologyRegion:
		derived = localityPart(Locality(entry), 0)
	case corev1.LabelTopologyZone:
		derived = localityPart(Locality(entry), 1)
	case subzoneLabel:
		derived = localityPart(Locality(entry), 2)
	case NetworkLabel:
		derived = cmp.Or(own, entry.Spec.GetNetwork())
	}
	return cmp.Or(derived, own), found || derived != ""
}

func carriesOwn(entry *istiov1.WorkloadEntry, selector map[string]string) bool {
	for key, want := range selector {
		if value, found := ownLabel(entry, key); !found || value != want {
			return false
		}
	}
	return true
}

func carriesForSidecars(entry *istiov1.WorkloadEntry, selector map[string]string) bool {
	for key, want := range selector {
		if value, found := sidecarLabel(entry, key); key != clusterLabel && (!found || value != want) {
			return false
		}
	}
	return true
}

// IsDraining reports whether an entry has Istio's label for a drain.
func IsDraining(entry *istiov1.WorkloadEntry) bool {
	value, _ := ownLabel(entry, DrainingLabel)
	return value != ""
}

// IsHidden reports whether an entry's revision label hides it from every istiod.
func IsHidden(entry *istiov1.WorkloadEntry) bool {
	return entry.Labels[RevisionLabel] == HiddenRevision
}

// NamedGroup returns the WorkloadGroup that an entry names, or "".
func NamedGroup(entry *istiov1.WorkloadEntry) string {
	if name := strings.TrimSpace(entry.Annotations[api.Group]); name != "" {
		return name
	}
	for _, owner := range entry.OwnerReferences {
		if owner.Kind == string(api.KindGroup) && strings.HasPrefix(owner.APIVersion, istiov1.GroupName+"/") {
			return owner.Name
		}
	}
	return entry.Annotations[api.IstioGroup]
}
