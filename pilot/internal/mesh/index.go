package mesh

import istiov1 "istio.io/client-go/pkg/apis/networking/v1"

// label is what entries and services are indexed by. Without a key it stands for the
// group that value names, and without either for the whole namespace.
type label struct{ namespace, key, value string }

// labelsOf returns every label under which a service of the entry may be indexed, each once.
func labelsOf(entry *istiov1.WorkloadEntry) []label {
	labels := []label{{namespace: entry.Namespace}}
	if name := NamedGroup(entry); name != "" {
		labels = append(labels, label{entry.Namespace, "", name})
	}
	own := Labels(entry)
	for key, value := range own {
		labels = append(labels, label{entry.Namespace, key, value})
	}
	for _, key := range derivedKeys() {
		if value, _ := sidecarLabel(entry, key); value != own[key] {
			labels = append(labels, label{entry.Namespace, key, value})
		}
	}
	return labels
}

// index is a set of values for each label.
type index[V comparable] map[label]map[V]struct{}

// rarest returns the label of a selector that has the fewest values. Every match of the
// selector carries it.
func (i index[V]) rarest(namespace string, selector map[string]string) label {
	rarest := label{namespace: namespace}
	for key, value := range selector {
		l := label{namespace, key, value}
		if key != clusterLabel && (rarest.key == "" || len(i[l]) < len(i[rarest])) {
			rarest = l
		}
	}
	return rarest
}
