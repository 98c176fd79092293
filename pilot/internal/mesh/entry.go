package mesh

import (
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// NewEntry returns a nameless entry that a group owns, with the group's template and its labels for
// entries. None of the group's own labels and annotations are copied, since a GitOps tool would take
// the entry for one of its own. Only the revision is, or the entry would be nobody's to clean up.
func NewEntry(group *istiov1.WorkloadGroup, address string) *istiov1.WorkloadEntry {
	entry := &istiov1.WorkloadEntry{ObjectMeta: metav1.ObjectMeta{
		Namespace:   group.Namespace,
		Labels:      map[string]string{},
		Annotations: map[string]string{},
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: istiov1.SchemeGroupVersion.String(), Kind: string(api.KindGroup), Name: group.Name, UID: group.UID, Controller: new(true),
		}},
	}}
	if template := group.Spec.GetTemplate(); template != nil {
		template.DeepCopyInto(&entry.Spec)
	}
	entry.Spec.Address = address
	entry.Spec.Labels = labels.Merge(entry.Spec.GetLabels(), group.Spec.GetMetadata().GetLabels())
	if revision, ok := group.Labels[RevisionLabel]; ok {
		entry.Labels[RevisionLabel] = revision
	}
	return entry
}
