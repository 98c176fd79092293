package ingest

import (
	"cmp"
	"maps"
	"strconv"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// workloadNameLabel names the workload in Istio's telemetry. istiod's own entries get
// that name from an annotation that would also make istiod delete them.
const workloadNameLabel = "service.istio.io/workload-name"

// newEntry returns the entry that an agent registers in a group, claimed for replica.
// It is the one istiod would make, but for the annotations that istiod's cleanup acts on.
func newEntry(group *istiov1.WorkloadGroup, n node, replica string) *istiov1.WorkloadEntry {
	entry := mesh.NewEntry(group, n.address)
	entry.Namespace = n.entry.Namespace
	entry.Name = n.entry.Name
	entry.Spec.Network = cmp.Or(n.network, entry.Spec.GetNetwork())
	entry.Spec.Locality = cmp.Or(n.locality, entry.Spec.GetLocality())

	maps.Copy(entry.Spec.GetLabels(), n.labels)
	delete(entry.Spec.GetLabels(), localityLabel)
	entry.Labels = labels.Merge(entry.Spec.GetLabels(), entry.Labels)
	if entry.Labels[workloadNameLabel] == "" && len(validation.IsValidLabelValue(group.Name)) == 0 {
		entry.Labels[workloadNameLabel] = group.Name
	}

	// Every registered entry is checked, or its agent's loss would go unnoticed. Traffic
	// waits only for an agent that has a probe, unless the group says otherwise.
	entry.Annotations[api.OptIn] = strconv.FormatBool(n.probing)
	maps.Copy(entry.Annotations, group.Spec.GetMetadata().GetAnnotations())
	for _, cleanup := range []string{api.IstioController, api.IstioGroup, "istio.io/connectedAt", "istio.io/disconnectedAt"} {
		delete(entry.Annotations, cleanup)
	}
	entry.Annotations[api.AutoRegistered] = "true"
	entry.Annotations[api.Group] = group.Name
	entry.Annotations[api.AgentReplica] = replica
	return entry
}

func registered(entry *istiov1.WorkloadEntry) bool {
	return entry.Annotations[api.AutoRegistered] == "true"
}

// accountOf gives the entries that name no account one to share in each namespace.
func accountOf(entry *istiov1.WorkloadEntry) types.NamespacedName {
	return types.NamespacedName{Namespace: entry.Namespace, Name: entry.Spec.GetServiceAccount()}
}

// countLocked counts an entry, which may be nil, or with -1 stops counting it.
func (in *Ingest) countLocked(entry *istiov1.WorkloadEntry, delta int) {
	if entry != nil && registered(entry) {
		in.registrations.Add(accountOf(entry), delta)
	}
}

// place is where a registered entry says that its workload is.
type place struct{ network, address string }

func placesOf(entry *istiov1.WorkloadEntry) []place {
	if !registered(entry) {
		return nil
	}
	return []place{{entry.Spec.GetNetwork(), entry.Spec.GetAddress()}}
}

// warnOfDuplicate points out an address that is registered twice. It may be one host
// in two groups, so each entry lives and goes by itself all the same.
func (in *Ingest) warnOfDuplicate(entry *istiov1.WorkloadEntry) {
	for _, at := range placesOf(entry) {
		for _, other := range in.places.Get(at) {
			if other.UID != entry.UID {
				in.options.Log.Warn("an address is registered more than once", "address", at.address, "network", at.network,
					"entry", api.NameOf(entry).String(), "other", api.NameOf(other).String())
				return
			}
		}
	}
}
