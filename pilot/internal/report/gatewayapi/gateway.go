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
func (v *view) evaluateGateway(gateway *gatewayv1.Gateway, controller string, attached map[string]int) gatewayStatus {
	if controller == api.RemoteController {
		return evaluateRemote(gateway)
	}
	var (
		result  gatewayStatus
		invalid []string
		ports   []gatewayv1.PortNumber
	)
	hosts, rejected := v.hostsOf(gateway, controller)
	for i, conflict := range conflicts(gateway.Spec.Listeners) {
		listener := &gateway.Spec.Listeners[i]
		evaluated, serves := v.evaluateListener(gateway, controller, listener, conflict)
		evaluated.attached = attached[evaluated.name]
		result.listeners = append(result.listeners, evaluated)
		if !serves {
			invalid = append(invalid, evaluated.name)
		}
		if !conflict.found() && !slices.Contains(ports, listener.Port) {
			ports = append(ports, listener.Port)
		}
	}

	s := stamp(gateway.Generation)
	var served status.Condition
	if len(hosts) == 0 {
		// istiod ignores the listeners of a Gateway that it has nowhere to serve.
		served, result.listeners = s.unless(rejected, programmed, ""), nil
	} else {
		served, result.addresses = v.programming(gateway, controller, hosts, ports)
	}
	result.keepAddresses = len(result.addresses) == 0
	result.conditions.Set = []status.Condition{
		acceptance(gateway, cmp.Or(rejected, v.checkParameters(gateway)), invalid),
		served,
		s.unless(v.checkClientCertificate(gateway), resolvedRefs, allResolved),
	}
	if admitsUnverifiedClients(gateway) {
		result.conditions.Set = append(result.conditions.Set, s.condition(insecureValidation, metav1.ConditionTrue,
			find(gatewayv1.GatewayReasonConfigurationChanged, "clients without a valid certificate are let in")))
	} else {
		result.conditions.Remove = []string{insecureValidation}
	}
	return result
}

// programming returns a Gateway's Programmed condition and its addresses. A doubt about
// its services goes no further than these.
func (v *view) programming(gateway *gatewayv1.Gateway, controller string, hosts []string, ports []gatewayv1.PortNumber) (status.Condition, []address) {
	s, earlier := stamp(gateway.Generation), v.takeDoubt()
	reach := v.reachOf(gateway.Namespace, hosts, ports)
	doubt := v.takeDoubt()
	if v.doubt = earlier; doubt != "" {
		return s.condition(programmed, metav1.ConditionUnknown, find(gatewayv1.GatewayReasonPending, "cannot check the Gateway's Service: %s", doubt)), nil
	}
	return s.unless(cmp.Or(reach.unusable, reach.unassigned), programmed, api.Clean("served at "+strings.Join(hosts, ", "))), reach.addresses(gateway, controller)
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
func evaluateRemote(gateway *gatewayv1.Gateway) gatewayStatus {
	s := stamp(gateway.Generation)
	result := gatewayStatus{conditions: status.Conditions{Set: []status.Condition{
		s.unless(finding{}, accepted, "the Gateway is valid"),
		s.unless(finding{}, programmed, "the Gateway is in another cluster, so there is nothing to program"),
	}}}
	for _, given := range gateway.Spec.Addresses {
		if given.Value != "" {
			result.addresses = append(result.addresses, address{ptr.Deref(given.Type, gatewayv1.IPAddressType), given.Value})
		}
	}
	return result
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
