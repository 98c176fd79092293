package gatewayapi

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

const insecureValidation = string(gatewayv1.GatewayConditionInsecureFrontendValidationMode)

// evaluateGateway returns the status of one of our Gateways, given how many routes are
// attached to each of its listeners.
func (v *view) evaluateGateway(gateway *gatewayv1.Gateway, controller string, attached map[attachment]int) status.Merger {
	if controller == api.RemoteController {
		return evaluateRemote(gateway)
	}
	hosts, rejected := v.hostsOf(gateway, controller)
	own := ownListeners(gateway, controller, claims{})
	evaluated := v.evaluateListeners(own, attached)
	s := stamp(gateway.Generation)
	served := s.unless(rejected, programmed, "")
	fields := values{}
	if len(hosts) == 0 {
		// istiod ignores the listeners of a Gateway that it has nowhere to serve.
		evaluated.statuses = nil
	} else {
		var addresses []address
		served, addresses = v.programming(own, hosts, append(evaluated.ports, v.countSets(own, fields)...))
		// As with istiod, the stored addresses outlast the pods: DNS records and waypoint bindings hang on them.
		if len(addresses) > 0 {
			fields["addresses"] = addresses
		}
	}
	conditions := conditionsOf(
		acceptance(gateway, cmp.Or(rejected, v.checkParameters(gateway)), evaluated.invalid),
		served,
		s.unless(v.checkClientCertificate(gateway), resolvedRefs, allResolved),
	)
	if admitsUnverifiedClients(gateway) {
		conditions.Set = append(conditions.Set, s.condition(insecureValidation, metav1.ConditionTrue,
			find(gatewayv1.GatewayReasonConfigurationChanged, "clients without a valid certificate are let in")))
	} else {
		conditions.Remove = []string{insecureValidation}
	}
	return together{conditions, fields, listenerList(evaluated.statuses)}
}

// countSets adds to a Gateway's fields how many ListenerSets serve on it, and returns their ports.
// A doubt about them gives no count, and goes no further.
func (v *view) countSets(own listenerGroup, fields values) (ports []gatewayv1.PortNumber) {
	earlier := v.takeDoubt()
	count := 0
	for _, group := range v.setsOf(own.gateway, own.controller) {
		if evaluated := v.evaluateListeners(group, nil); evaluated.serves() {
			count++
			ports = append(ports, evaluated.ports...)
		}
	}
	if v.doubt == "" {
		fields["attachedListenerSets"] = count
	}
	v.doubt = earlier
	return slices.Compact(slices.Sorted(slices.Values(ports)))
}

// programming returns the Programmed condition of a Gateway or a ListenerSet, and the Gateway's
// addresses. A doubt about its services goes no further than these.
func (v *view) programming(group listenerGroup, hosts []string, ports []gatewayv1.PortNumber) (status.Condition, []address) {
	s := group.stamp
	earlier := v.takeDoubt()
	reach := v.reachOf(group.gateway.Namespace, hosts, ports)
	doubt := v.takeDoubt()
	v.doubt = earlier
	if doubt != "" {
		return s.condition(programmed, metav1.ConditionUnknown, find(gatewayv1.GatewayReasonPending, "cannot check the Gateway's Service: %s", doubt)), nil
	}
	return s.unless(cmp.Or(reach.unusable, reach.unassigned), programmed, api.Clean("served at "+strings.Join(hosts, ", "))), reach.addresses(group.gateway, group.controller)
}

func acceptance(gateway *gatewayv1.Gateway, rejected finding, invalidListeners []string) status.Condition {
	s := stamp(gateway.Generation)
	if rejected.found() || len(invalidListeners) == 0 {
		return s.unless(rejected, accepted, "the Gateway is valid")
	}
	value := metav1.ConditionTrue
	if len(invalidListeners) == len(gateway.Spec.Listeners) {
		value = metav1.ConditionFalse
	}
	return s.condition(accepted, value, find(gatewayv1.GatewayReasonListenersNotValid, "invalid listeners: %s", strings.Join(invalidListeners, ", ")))
}

// evaluateRemote returns the status of a Gateway that only describes one in another cluster.
func evaluateRemote(gateway *gatewayv1.Gateway) status.Merger {
	s := stamp(gateway.Generation)
	conditions := conditionsOf(
		s.unless(finding{}, accepted, "the Gateway is valid"),
		s.unless(finding{}, programmed, "the Gateway is in another cluster, so there is nothing to program"),
	)
	addresses := []address{}
	for _, given := range gateway.Spec.Addresses {
		if given.Value != "" {
			addresses = append(addresses, address{ptr.Deref(given.Type, gatewayv1.IPAddressType), given.Value})
		}
	}
	return together{conditions, values{"addresses": addresses}, listenerList(nil)}
}

func (v *view) checkParameters(gateway *gatewayv1.Gateway) finding {
	if gateway.Spec.Infrastructure == nil || gateway.Spec.Infrastructure.ParametersRef == nil {
		return finding{}
	}
	reference := gateway.Spec.Infrastructure.ParametersRef
	to := ref{kindName(reference.Group, reference.Kind), types.NamespacedName{Namespace: gateway.Namespace, Name: reference.Name}}
	switch {
	case to.kind != kindConfigMap:
		return find(gatewayv1.GatewayReasonInvalidParameters, "parametersRef must name a ConfigMap, not a %s", to.kind)
	case v.configMap(to.NamespacedName) == nil:
		return find(gatewayv1.GatewayReasonInvalidParameters, "parametersRef names %s, which does not exist", to)
	default:
		return finding{}
	}
}
