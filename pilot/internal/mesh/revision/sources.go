package revision

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

const (
	revisionLabel = "istio.io/rev"
	tagLabel      = "istio.io/tag"
	// defaultName is both the name of the unnamed revision and the tag that picks the default one.
	defaultName = "default"
	// defaultValidator is the webhook whose label names the default revision, where no tag does.
	defaultValidator = "istiod-default-validator"
	// standInName cannot be a label's value. It maps to the revision that standIn picks.
	standInName = "*"
)

// aliases maps tags to revisions. The empty name maps to the default revision.
type aliases map[string]string

func (a aliases) resolve(name string) string { return orDefault(cmp.Or(a[name], name)) }

func orDefault(revision string) string { return cmp.Or(revision, defaultName) }

// marker is an object of which only the two labels above matter.
type marker struct{ metav1.ObjectMeta }

// source is a kind of object that gives a revision further names.
type source struct {
	cache *kube.Cache[*marker]
	// namespace is where such objects count, or empty for cluster-scoped ones.
	namespace string
	names     func(*marker) []string
}

func (s source) addTo(known aliases) {
	markers := s.cache.List(s.namespace)
	// Should two objects claim one tag, every replica must pick the same.
	slices.SortFunc(markers, func(a, b *marker) int { return cmp.Compare(a.Name, b.Name) })
	for _, m := range markers {
		if revision := m.Labels[revisionLabel]; revision != "" {
			for _, name := range s.names(m) {
				known[name] = revision
			}
		}
	}
}

func validators(c *kube.Cluster) source {
	only := metav1.ListOptions{FieldSelector: "metadata.name=" + defaultValidator}
	return source{
		cache: watchMarkers(c, admission("validatingwebhookconfigurations"), true, only),
		names: func(*marker) []string { return []string{""} },
	}
}

// injectors are Istio's mutating webhooks: one for each revision, and one for each tag.
func injectors(c *kube.Cluster) source {
	ofRevisions := metav1.ListOptions{LabelSelector: revisionLabel}
	return source{cache: watchMarkers(c, admission("mutatingwebhookconfigurations"), true, ofRevisions), names: tagNames}
}

// standIn returns the revision that was installed first, unless one is named "default". Every
// istiod routes to entries that have no revision, so someone has to check them, and a revision
// that is installed later must not take them away.
func standIn(injectors []*marker) string {
	if len(injectors) == 0 || slices.ContainsFunc(injectors, func(m *marker) bool { return orDefault(m.Labels[revisionLabel]) == defaultName }) {
		return ""
	}
	return slices.MinFunc(injectors, func(a, b *marker) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}).Labels[revisionLabel]
}

func tagServices(c *kube.Cluster, namespace string) source {
	tagged := metav1.ListOptions{LabelSelector: tagLabel}
	return source{cache: watchMarkers(c, core("services"), false, tagged), namespace: namespace, names: tagNames}
}

func tagNames(m *marker) []string {
	switch tag := m.Labels[tagLabel]; tag {
	case "":
		return nil
	case defaultName:
		return []string{tag, ""}
	default:
		return []string{tag}
	}
}

func watchNamespaces(c *kube.Cluster) *kube.Cache[*marker] {
	return watchMarkers(c, core("namespaces"), true, metav1.ListOptions{})
}

func core(resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Version: "v1", Resource: resource}
}

func admission(resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "admissionregistration.k8s.io", Version: "v1", Resource: resource}
}

func watchMarkers(c *kube.Cluster, resource schema.GroupVersionResource, clusterScoped bool, only metav1.ListOptions) *kube.Cache[*marker] {
	return kube.Watch(c, kube.Source[*unstructured.Unstructured, *marker]{
		Resource:      resource,
		ClusterScoped: clusterScoped,
		FieldSelector: only.FieldSelector,
		LabelSelector: only.LabelSelector,
		Trim: func(object *unstructured.Unstructured) *marker {
			labels := object.GetLabels()
			return &marker{metav1.ObjectMeta{
				Namespace:         object.GetNamespace(),
				Name:              object.GetName(),
				CreationTimestamp: object.GetCreationTimestamp(),
				UID:               object.GetUID(),
				ResourceVersion:   object.GetResourceVersion(),
				Labels:            map[string]string{revisionLabel: labels[revisionLabel], tagLabel: labels[tagLabel]},
			}}
		},
	})
}
