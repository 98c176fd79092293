package revision

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	istiomesh "github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

const (
	revisionLabel = istiomesh.RevisionLabel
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

// add takes the names that some objects give to revisions.
func (a aliases) add(markers []*marker, istiodNamespace string) {
	// Should two objects claim one tag, every replica must pick the same.
	slices.SortFunc(markers, func(a, b *marker) int { return cmp.Compare(a.Name, b.Name) })
	for _, m := range markers {
		revision, tag := m.Labels[revisionLabel], m.Labels[tagLabel]
		switch {
		case revision == "", m.Namespace != "" && m.Namespace != istiodNamespace:
		case m.Name == defaultValidator:
			a[""] = revision
		case tag == defaultName:
			a[""] = revision
			a[tag] = revision
		case tag != "":
			a[tag] = revision
		}
	}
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
			m := &marker{kube.Identity(object)}
			m.CreationTimestamp = object.GetCreationTimestamp()
			m.Labels = map[string]string{revisionLabel: object.GetLabels()[revisionLabel], tagLabel: object.GetLabels()[tagLabel]}
			return m
		},
	})
}
