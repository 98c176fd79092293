package topology

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// maxInline is the most addresses of one ServiceEntry's own that are probed.
const maxInline = 256

// ErrTooManyInline is the cause for a ServiceEntry with more.
var ErrTooManyInline = fmt.Errorf("there are more than the limit of %d addresses: use WorkloadEntries and a selector", maxInline)

// OwnEndpoints returns where istiod sends the traffic of a ServiceEntry that has no
// selector: to its inline endpoints, or else to its DNS hosts. The error says why there is
// nothing to probe.
func OwnEndpoints(serviceEntry *istiov1.ServiceEntry) ([]*networking.WorkloadEntry, error) {
	spec := &serviceEntry.Spec
	endpoints := spec.GetEndpoints()
	switch resolution := spec.GetResolution(); {
	case resolution == networking.ServiceEntry_NONE:
		return nil, errors.New("with resolution NONE, which is the default, traffic goes to whichever address the client chose")
	case len(endpoints) > 0:
	case resolution == networking.ServiceEntry_STATIC:
		return nil, errors.New("it has neither endpoints nor a workloadSelector")
	default:
		for _, host := range spec.GetHosts() {
			if strings.Contains(host, "*") {
				return nil, fmt.Errorf("the host %.80q is a wildcard, which has no addresses", host)
			}
			endpoints = append(endpoints, &networking.WorkloadEntry{Address: host})
		}
	}
	if len(endpoints) == 0 {
		return nil, errors.New("it has neither endpoints nor hosts")
	}
	if len(endpoints) > maxInline {
		return nil, ErrTooManyInline
	}
	return endpoints, nil
}

// IsName reports whether an endpoint's address is a DNS name.
func IsName(address string) bool {
	_, err := netip.ParseAddr(address)
	return err != nil && address != "" && !strings.HasPrefix(address, "unix://")
}

// inlineTarget returns the Target of one of OwnEndpoints, at one of its addresses. The Mesh is an empty one.
func inlineTarget(of *mesh.Service, endpoint *networking.WorkloadEntry, address string, m *Mesh) *api.Target {
	entry := &istiov1.WorkloadEntry{
		ObjectMeta: metav1.ObjectMeta{Namespace: of.Key.Namespace},
		Spec:       networking.WorkloadEntry{Address: address, Ports: endpoint.GetPorts(), ServiceAccount: endpoint.GetServiceAccount(), Labels: endpoint.GetLabels()},
	}
	if address != endpoint.GetAddress() {
		entry.Annotations = map[string]string{api.ServerName: endpoint.GetAddress()}
	}
	resolved := (&subject{entry: entry, mesh: m, services: []*mesh.Service{of}}).target()
	t := &api.Target{
		Key:       api.Key{Kind: api.KindEndpoint, Namespace: of.Key.Namespace, Name: of.Key.Name + "/" + address},
		UID:       of.Object.GetUID(),
		Address:   address,
		Probe:     resolved.Probe,
		Placement: api.Placement{Key: of.Key},
		Owner:     api.OwnerProber,
		Source:    resolved.Source,
		Implied:   resolved.Implied,
		Problem:   resolved.Problem,
		// Nothing is routed by the result, so there is nothing to guard.
		Unbraked: true,
	}
	if resolved.Owner != api.OwnerProber {
		t.Problem = api.Invalid(errors.New("only a WorkloadEntry can have an agent or another controller"))
	}
	// One address may be listed twice, with other ports or under two names.
	t.Key.Name += fmt.Sprintf("@%.4x", sha256.Sum256([]byte(t.Probe.Key())))
	return t
}

// TCPPorts returns, by name, the TCP ports of its endpoints to which a ServiceEntry routes.
func TCPPorts(serviceEntry *istiov1.ServiceEntry) map[string]uint32 {
	ports := map[string]uint32{}
	for _, port := range mesh.FromServiceEntry(serviceEntry).Ports {
		if port.TCP {
			ports[port.Name] = port.Number
		}
	}
	return ports
}
