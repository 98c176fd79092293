package topology

import (
	"maps"
	"strings"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Labels returns the labels that select an entry: its spec's, overlaid by its metadata's.
// Our own override of the routable label is left out, or an entry would leave its
// services, and so lose its probe and its floor, whenever it failed.
func Labels(entry *istiov1.WorkloadEntry) map[string]string {
	labels := overlay(entry.Spec.GetLabels(), entry.Labels)
	if api.Unroutable(entry) {
		labels[api.Routable] = entry.Spec.GetLabels()[api.Routable] // Both have the key, so this is a copy.
	}
	return labels
}

// carries reports whether labels are among the entry's Labels.
func carries(entry *istiov1.WorkloadEntry, labels map[string]string) bool {
	for key, want := range labels {
		value, ok := entry.Labels[key]
		if !ok || key == api.Routable && api.Unroutable(entry) {
			value, ok = entry.Spec.GetLabels()[key]
		}
		if !ok || value != want {
			return false
		}
	}
	return true
}

// overlay may return one of its arguments, so the result must not be modified.
func overlay[V comparable](under, over map[string]V) map[string]V {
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

func namedGroup(entry *istiov1.WorkloadEntry) string {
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

// label is what entries and services are indexed by. Without a key it stands for the
// group that value names, and without either for the whole namespace.
type label struct{ namespace, key, value string }

// labelsOf returns every label under which a service of the entry may be indexed.
func labelsOf(entry *istiov1.WorkloadEntry) []label {
	labels := []label{{namespace: entry.Namespace}}
	if name := namedGroup(entry); name != "" {
		labels = append(labels, label{entry.Namespace, "", name})
	}
	for key, value := range Labels(entry) {
		labels = append(labels, label{entry.Namespace, key, value})
	}
	return labels
}

// index is a set of values for each label.
type index[V comparable] map[label]map[V]struct{}

func (i index[V]) add(l label, value V) {
	if i[l] == nil {
		i[l] = map[V]struct{}{}
	}
	i[l][value] = struct{}{}
}

func (i index[V]) remove(l label, value V) {
	if delete(i[l], value); len(i[l]) == 0 {
		delete(i, l)
	}
}

// rarest returns the label of a selector that has the fewest values. Every match of the
// selector carries it.
func (i index[V]) rarest(namespace string, selector map[string]string) label {
	rarest := label{namespace: namespace}
	for key, value := range selector {
		if l := (label{namespace, key, value}); rarest.key == "" || len(i[l]) < len(i[rarest]) {
			rarest = l
		}
	}
	return rarest
}
