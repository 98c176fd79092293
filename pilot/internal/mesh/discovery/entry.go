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

// newEntry returns the entry for one address.
func newEntry(group *api.Service, from source, address names.Address) *istiov1.WorkloadEntry {
	object := group.Object.(*istiov1.WorkloadGroup)
	entry := mesh.NewEntry(object, address.IP.String())
	prefix := strings.TrimRight(fmt.Sprintf("%.*s", maxPrefix, object.Name), ".-")
	entry.Name = prefix + "-" + strings.NewReplacer(".", "-", ":", "-").Replace(address.IP.StringExpanded())
	entry.Labels[api.Discovered] = "true"
	if from.SRV {
		entry.Name += fmt.Sprint("-", address.Port)
		entry.Spec.Ports = mesh.Overlay(entry.Spec.GetPorts(), map[string]uint32{from.port: uint32(address.Port)})
		if address.Weight > 0 {
			entry.Spec.Weight = uint32(address.Weight)
		}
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
