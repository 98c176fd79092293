package discovery

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/names"
)

// maxPrefix leaves room in a name for an IPv6 address and a port.
const maxPrefix = 200

// source is what a group asks for.
type source struct {
	names.Query
	// port names the port that an SRV record gives the number of.
	port string
}

// Validate returns what is wrong with a group's discover annotation, if anything is.
func Validate(group *istiov1.WorkloadGroup) error {
	_, err := sourceOf(group)
	return err
}

func sourceOf(group *istiov1.WorkloadGroup) (source, error) {
	query, err := names.Parse(group.Annotations[api.Discover])
	if err != nil || !query.SRV {
		return source{Query: query}, err
	}
	ports := group.Spec.GetTemplate().GetPorts()
	first, _, _ := strings.Cut(query.Name, ".")
	service, prefixed := strings.CutPrefix(first, "_")
	switch _, listed := ports[service]; {
	case len(ports) == 1:
		return source{query, slices.Collect(maps.Keys(ports))[0]}, nil
	case listed || prefixed && len(ports) == 0:
		return source{query, service}, nil
	default:
		return source{}, errors.New("list exactly one port in spec.template.ports, for the SRV records to give the number of")
	}
}

// newEntry returns the entry for one address. None of the group's own labels and
// annotations are copied, since a GitOps tool would take the entry for one of its own.
func newEntry(group *api.Service, from source, address names.Address) *istiov1.WorkloadEntry {
	object := group.Object.(*istiov1.WorkloadGroup)
	name := fmt.Sprintf("%s-%s", strings.TrimRight(fmt.Sprintf("%.*s", maxPrefix, object.Name), ".-"), strings.NewReplacer(".", "-", ":", "-").Replace(address.IP.StringExpanded()))
	entry := &istiov1.WorkloadEntry{ObjectMeta: metav1.ObjectMeta{
		Namespace:   object.Namespace,
		Name:        name,
		Labels:      map[string]string{api.Discovered: "true"},
		Annotations: map[string]string{},
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: istiov1.SchemeGroupVersion.String(), Kind: string(api.KindGroup), Name: object.Name, UID: object.UID, Controller: new(true),
		}},
	}}
	if template := object.Spec.GetTemplate(); template != nil {
		template.DeepCopyInto(&entry.Spec)
	}
	entry.Spec.Address = address.IP.String()
	entry.Spec.Labels = mesh.Overlay(entry.Spec.GetLabels(), object.Spec.GetMetadata().GetLabels())
	if from.SRV {
		entry.Name += fmt.Sprint("-", address.Port)
		entry.Spec.Ports = mesh.Overlay(entry.Spec.GetPorts(), map[string]uint32{from.port: uint32(address.Port)})
		if address.Weight > 0 {
			entry.Spec.Weight = uint32(address.Weight)
		}
	}
	if revision, ok := object.Labels[mesh.RevisionLabel]; ok {
		entry.Labels[mesh.RevisionLabel] = revision
	}
	// An address that never served gets no traffic before its first pass.
	if group.Enforces() {
		entry.Annotations[api.OptIn], entry.Annotations[api.EnforcedBy] = api.EnforcedValue, api.EnforcedByValue(group.Key)
	}
	maps.Copy(entry.Annotations, object.Spec.GetMetadata().GetAnnotations())
	entry.Annotations[api.ServerName] = address.Host
	return entry
}

// addressOf is the reverse of newEntry.
func addressOf(entry *istiov1.WorkloadEntry, from source) (names.Address, bool) {
	ip, err := netip.ParseAddr(entry.Spec.GetAddress())
	address := names.Address{IP: ip, Host: entry.Annotations[api.ServerName]}
	if from.SRV {
		address.Port, address.Weight = uint16(entry.Spec.GetPorts()[from.port]), uint16(entry.Spec.GetWeight())
	}
	return address, err == nil && (!from.SRV || address.Port != 0)
}

// creatorOf returns the UID of the group for which we created an entry, if we did.
func creatorOf(entry *istiov1.WorkloadEntry) []types.UID {
	if owner := metav1.GetControllerOfNoCopy(entry); owner != nil && owner.Kind == string(api.KindGroup) && entry.Labels[api.Discovered] == "true" {
		return []types.UID{owner.UID}
	}
	return nil
}
