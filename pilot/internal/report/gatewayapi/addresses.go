package gatewayapi

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// Istio's annotations on Gateways, and its label on the Services that it makes for them.
const (
	nameOverride = "gateway.istio.io/name-override"
	addressType  = "networking.istio.io/address-type"
	serviceType  = "networking.istio.io/service-type"
	managedLabel = "gateway.istio.io/managed"
)

// maxAddresses is the limit of the Gateway's schema.
const maxAddresses = 16

// hostsOf returns the hosts of the services in front of a Gateway's pods, and a fault
// if its addresses ask for what Istio cannot give.
func (v *view) hostsOf(gateway *gatewayv1.Gateway, controller string) (hosts []string, fault finding) {
	qualify := func(name string) string { return name + "." + gateway.Namespace + ".svc." + v.clusterDomain }
	if api.Managed(gateway) {
		name := gateway.Name
		if isIngress(controller) {
			name += "-" + string(gateway.Spec.GatewayClassName)
		}
		return []string{qualify(cmp.Or(gateway.Annotations[nameOverride], name))}, finding{}
	}
	for _, address := range gateway.Spec.Addresses {
		switch kind := ptr.Deref(address.Type, gatewayv1.IPAddressType); {
		case kind != gatewayv1.HostnameAddressType:
			fault = cmp.Or(fault, find(gatewayv1.GatewayReasonUnsupportedAddress,
				"address %q has type %s; Istio takes a single IPAddress, or any number of Hostnames", address.Value, kind))
		case strings.Contains(address.Value, "."):
			hosts = append(hosts, address.Value)
		default:
			hosts = append(hosts, qualify(address.Value))
		}
	}
	if _, set := gateway.Annotations[serviceType]; set {
		fault = cmp.Or(fault, find("DeprecatedField", "%s has no effect on a Gateway that names its own Service", serviceType))
	}
	return hosts, fault
}

// front is a Service or a ServiceEntry, as far as it matters to a Gateway.
type front struct {
	ref
	// backed has an entry for each port, which is true if the port has endpoints.
	backed                map[gatewayv1.PortNumber]bool
	hasEndpoints          bool
	ips, external         []string
	loadBalancer, managed bool
}

// frontAt returns what a host stands for in a namespace, or nil.
func (v *view) frontAt(namespace, host string) *front {
	if name, ok := api.ServiceOf(host, namespace, v.clusterDomain); ok && name.Namespace == namespace {
		if s := v.service(name); s != nil {
			return frontOfService(s, v.slices(name))
		}
	}
	entry := v.entryWithHost(namespace, host)
	if entry == nil {
		return nil
	}
	spec := &entry.Spec
	resolved := spec.GetResolution() == networking.ServiceEntry_DNS || spec.GetResolution() == networking.ServiceEntry_DNS_ROUND_ROBIN
	f := &front{
		ref:          refTo(kindServiceEntry, entry),
		backed:       map[gatewayv1.PortNumber]bool{},
		hasEndpoints: resolved || len(spec.GetEndpoints()) > 0 || spec.GetWorkloadSelector() != nil,
		ips:          slices.DeleteFunc(slices.Clone(spec.GetAddresses()), isNoIP),
	}
	for _, port := range spec.GetPorts() {
		f.backed[gatewayv1.PortNumber(port.GetNumber())] = f.hasEndpoints
	}
	return f
}

// frontOfService counts endpoints that are not ready too, as istiod does. Whether any is
// ready is for the health condition to say.
func frontOfService(s *corev1.Service, endpoints []*kube.EndpointSlice) *front {
	endpoints = slices.DeleteFunc(endpoints, func(slice *kube.EndpointSlice) bool { return len(slice.Endpoints) == 0 })
	f := &front{
		ref:          refTo(kindService, s),
		backed:       map[gatewayv1.PortNumber]bool{},
		hasEndpoints: len(endpoints) > 0,
		ips:          slices.DeleteFunc(slices.Clone(s.Spec.ClusterIPs), isNoIP),
		external:     slices.DeleteFunc(slices.Clone(s.Spec.ExternalIPs), func(address string) bool { return address == "" }),
		loadBalancer: s.Spec.Type == corev1.ServiceTypeLoadBalancer,
		managed:      metav1.HasLabel(s.ObjectMeta, managedLabel),
	}
	for _, port := range s.Spec.Ports {
		f.backed[port.Port] = slices.ContainsFunc(endpoints, func(slice *kube.EndpointSlice) bool { return slices.Contains(slice.PortNames, port.Name) })
	}
	return f
}

// reach is where a Gateway can be reached, and what keeps it from being programmed.
type reach struct {
	external, ips, hosts []string
	// unusable is a fault of the configuration, and unassigned one that may pass by itself.
	unusable, unassigned finding
}

func (v *view) reachOf(namespace string, hosts []string, ports []gatewayv1.PortNumber) reach {
	var r reach
	for _, host := range hosts {
		f := v.frontAt(namespace, host)
		if f == nil {
			r.unusable = cmp.Or(r.unusable, find(gatewayv1.GatewayReasonAddressNotUsable, "no Service or ServiceEntry in namespace %s has the host %s", namespace, host))
			continue
		}
		for _, port := range ports {
			r.add(f, host, port)
		}
	}
	return r
}

func (r *reach) add(f *front, host string, port gatewayv1.PortNumber) {
	const unusable, unassigned = gatewayv1.GatewayReasonAddressNotUsable, gatewayv1.GatewayReasonAddressNotAssigned
	switch backed, exposed := f.backed[port]; {
	case backed && f.loadBalancer && len(f.external) == 0:
		r.ips = append(r.ips, f.ips...)
		r.unassigned = cmp.Or(r.unassigned, find(unassigned, "%s waits for the address of its load balancer", f.ref))
	case backed:
		r.external, r.ips, r.hosts = append(r.external, f.external...), append(r.ips, f.ips...), append(r.hosts, host)
	case !f.hasEndpoints:
		r.unassigned = cmp.Or(r.unassigned, find(unassigned, "%s has no endpoints", f.ref))
	case !exposed:
		r.unusable = cmp.Or(r.unusable, find(unusable, "%s has no port %d; a listener names the Service's port, not the pod's", f.ref, port))
	case !f.managed: // istiod has just added the port to a Service of its own, and endpoints follow.
		r.unusable = cmp.Or(r.unusable, find(unusable, "%s has no endpoints for port %d", f.ref, port))
	}
}

type address struct {
	Type  gatewayv1.AddressType `json:"type"`
	Value string                `json:"value"`
}

// addresses returns the external addresses if there are any. Otherwise an ingress
// gateway has its host names, and the others their cluster IPs as well.
func (r *reach) addresses(gateway *gatewayv1.Gateway, controller string) []address {
	distinct := func(all []string) []string { return slices.Compact(slices.Sorted(slices.Values(all))) }
	found := distinct(r.external)
	if len(found) == 0 {
		wanted, chosen := gateway.Annotations[addressType]
		if !chosen && isIngress(controller) {
			wanted = string(gatewayv1.HostnameAddressType)
		}
		if wanted != string(gatewayv1.HostnameAddressType) {
			found = distinct(r.ips)
		}
		if wanted != string(gatewayv1.IPAddressType) {
			found = append(found, distinct(r.hosts)...)
		}
	}
	var addresses []address
	for _, value := range found[:min(len(found), maxAddresses)] {
		kind := gatewayv1.IPAddressType
		if isNoIP(value) {
			kind = gatewayv1.HostnameAddressType
		}
		addresses = append(addresses, address{kind, value})
	}
	return addresses
}

func isNoIP(text string) bool {
	_, err := netip.ParseAddr(text)
	return err != nil
}
