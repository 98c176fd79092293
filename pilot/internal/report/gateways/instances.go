package gateways

import (
	"cmp"
	"maps"
	"slices"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// instancesOfIstio follows istiod: a selector reaches across namespaces, and a Gateway
// without one is served by every gateway proxy.
func (f *finder) instancesOfIstio(gateway *istiov1.Gateway) instanceList {
	namespace, where := "", "no pod"
	if f.options.ScopeToNamespace {
		namespace, where = gateway.Namespace, "no pod in namespace "+gateway.Namespace
	} else if !f.options.Cluster.Watches("") {
		where = "no pod in the watched namespaces"
	}
	selector := gateway.Spec.GetSelector()
	if len(selector) == 0 {
		return instanceList{f.selectPods(namespace, []kube.Label{kube.RouterLabel()}), where + " runs a gateway proxy"}
	}
	return instanceList{f.selectPods(namespace, labelsOf(selector)), where + " matches " + labels.Set(selector).String()}
}

func labelsOf(selector map[string]string) []kube.Label {
	var all []kube.Label
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		all = append(all, kube.NewLabel(key, selector[key]))
	}
	return all
}

func (f *finder) instancesOf(gateway *gatewayv1.Gateway, controller string) instanceList {
	switch {
	case controller == api.RemoteController || controller == api.EastWestController:
		return instancesByAddress(gateway, controller)
	case api.Managed(gateway):
		const key = gatewayv1.GatewayNameLabelKey
		pods := f.selectPods(gateway.Namespace, []kube.Label{kube.NewLabel(key, gateway.Name)})
		return instanceList{withSamePorts(pods...), "no pod has the label " + key + "=" + gateway.Name}
	}
	var all instanceList
	for _, address := range gateway.Spec.Addresses {
		var part instanceList
		switch {
		case address.Type != nil && *address.Type == gatewayv1.HostnameAddressType:
			part = f.instancesOfHost(gateway.Namespace, address.Value)
		case isDialable(address.Type, address.Value):
			part.instances = withSamePorts(instanceAt(gateway.Namespace, address.Value))
		}
		all = instanceList{append(all.instances, part.instances...), cmp.Or(all.whyEmpty, part.whyEmpty)}
	}
	all.whyEmpty = cmp.Or(all.whyEmpty, noAddress)
	return all
}

const noAddress = "the Gateway has no IP address or host name"

// instancesByAddress is for Gateways that other networks reach, and takes their view. An
// east-west Gateway has the addresses that it was given, else those that it asks for.
func instancesByAddress(gateway *gatewayv1.Gateway, controller string) instanceList {
	found := instanceList{whyEmpty: noAddress}
	addresses := gateway.Status.Addresses
	if controller == api.RemoteController || len(addresses) == 0 {
		addresses = nil
		for _, address := range gateway.Spec.Addresses {
			addresses = append(addresses, gatewayv1.GatewayStatusAddress(address))
		}
	}
	for _, address := range addresses {
		if isDialable(address.Type, address.Value) {
			one := instanceAt(gateway.Namespace, address.Value)
			one.samePorts = true
			one.serves = len(gateway.Spec.Addresses) == 0
			found.instances = append(found.instances, one)
		}
	}
	return found
}

func isDialable(kind *gatewayv1.AddressType, value string) bool {
	return value != "" && (kind == nil || *kind == gatewayv1.IPAddressType || *kind == gatewayv1.HostnameAddressType)
}

// instancesOfHost returns what is behind one address of a manually deployed Gateway.
func (f *finder) instancesOfHost(namespace, host string) instanceList {
	if entries := f.entriesWithHost(namespace, host); len(entries) > 0 {
		found := instanceList{whyEmpty: "the ServiceEntry for " + host + " selects no workload"}
		for _, entry := range entries {
			found.instances = append(found.instances, f.instancesOfEntry(entry, host)...)
		}
		return found
	}
	service, isService := api.ServiceOf(host, namespace, f.options.ClusterDomain)
	if !isService {
		return instanceList{instances: withSamePorts(instanceAt(namespace, host))}
	}
	if service.Namespace != namespace {
		return instanceList{whyEmpty: "istiod serves a Gateway only from its own namespace, not from Service " + service.String()}
	}
	found := instanceList{whyEmpty: "Service " + service.String() + " has no endpoints"}
	for _, endpoint := range f.endpoints(service) {
		if endpoint.Pod != "" {
			if p := f.pod(types.NamespacedName{Namespace: namespace, Name: endpoint.Pod}); p != nil {
				found.instances = append(found.instances, instanceOf(p))
				continue
			}
		}
		// It is no Pod, or one cache is ahead of the other.
		r := instanceAt(namespace, endpoint.Address)
		if !endpoint.Ready {
			r.trouble = "is not ready"
		}
		found.instances = append(found.instances, r)
	}
	return found
}

func (f *finder) instancesOfEntry(service *istiov1.ServiceEntry, host string) (found []instance) {
	if selector := service.Spec.GetWorkloadSelector().GetLabels(); len(selector) > 0 {
		model := mesh.FromServiceEntry(service)
		for _, entry := range f.entries(service.Namespace) {
			if address := entry.Spec.GetAddress(); address != "" && model.Selects(entry) && model.HasRole(entry) {
				found = append(found, instanceAt(service.Namespace, address))
			}
		}
		return append(found, f.selectPods(service.Namespace, labelsOf(selector))...)
	}
	for _, endpoint := range service.Spec.GetEndpoints() {
		found = append(found, instanceAt(service.Namespace, endpoint.GetAddress()))
	}
	if len(found) == 0 {
		return []instance{instanceAt(service.Namespace, host)}
	}
	return found
}
