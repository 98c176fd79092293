package gatewayapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// ignorePolicy is Istio's annotation on a policy that is meant for another controller.
const ignorePolicy = "istio.io/ignore-policy-attachment"

type policyTarget = gatewayv1.LocalPolicyTargetReferenceWithSectionName

func isIgnored(policy *gatewayv1.BackendTLSPolicy) bool {
	return strings.EqualFold(policy.Annotations[ignorePolicy], "true")
}

// targetsOfPolicy is the key of the index of policies.
func targetsOfPolicy(policy *gatewayv1.BackendTLSPolicy) (names []types.NamespacedName) {
	for _, target := range policy.Spec.TargetRefs {
		names = append(names, types.NamespacedName{Namespace: policy.Namespace, Name: string(target.Name)})
	}
	return names
}

// evaluatePolicy returns the ancestors of a BackendTLSPolicy: each target, which stands for
// the mesh, and then each of our Gateways that routes to one.
func (v *view) evaluatePolicy(policy *gatewayv1.BackendTLSPolicy) list {
	result := list{field: "ancestors", limit: 16, reference: "ancestorRef", namespace: policy.Namespace, controllers: v.controllers}
	s := stamp(policy.Generation)
	invalid, unresolved := v.checkValidation(policy)
	add := func(reference gatewayv1.ParentReference, controller string, fault finding) {
		conditions := []status.Condition{s.unless(fault, accepted, "the policy is valid")}
		if !isIgnored(policy) {
			conditions = append(conditions, s.unless(unresolved, resolvedRefs, allResolved))
		}
		result.addParent(reference, controller, conditions...)
	}
	faults := map[types.NamespacedName]finding{}
	controllers := map[types.NamespacedName]string{}
	for _, target := range policy.Spec.TargetRefs {
		backend := resolve(&target.Group, &target.Kind, nil, target.Name, "", policy.Namespace)
		unusable := v.checkTarget(policy, backend, ptr.Deref(target.SectionName, ""))
		fault := cmp.Or(unusable, v.checkRivals(policy, backend, target), invalid)
		if slices.Contains(v.controllers, api.WaypointController) {
			reference := gatewayv1.ParentReference{Group: &target.Group, Kind: &target.Kind, Name: target.Name, SectionName: target.SectionName}
			add(reference, api.WaypointController, fault)
		}
		if !unusable.found() {
			for gateway, controller := range v.gatewaysTo(backend) {
				controllers[gateway] = controller
				faults[gateway] = cmp.Or(faults[gateway], fault)
			}
		}
	}
	byName := func(a, b types.NamespacedName) int { return cmp.Compare(a.String(), b.String()) }
	for _, gateway := range slices.SortedFunc(maps.Keys(faults), byName) {
		reference := gatewayv1.ParentReference{
			Group: new(gatewayv1.Group(gatewayv1.GroupName)),
			Kind:  new(gatewayv1.Kind(shortKind(kindGateway))),
			Name:  gatewayv1.ObjectName(gateway.Name),
		}
		if gateway.Namespace != policy.Namespace {
			reference.Namespace = new(gatewayv1.Namespace(gateway.Namespace))
		}
		add(reference, controllers[gateway], faults[gateway])
	}
	return result
}

// checkValidation returns what keeps a policy from being accepted, and what is wrong with its
// reference to a CA. Istio uses only the first reference.
func (v *view) checkValidation(policy *gatewayv1.BackendTLSPolicy) (invalid, unresolved finding) {
	validation := policy.Spec.Validation
	if known := ptr.Deref(validation.WellKnownCACertificates, gatewayv1.WellKnownCACertificatesSystem); known != gatewayv1.WellKnownCACertificatesSystem {
		return find(gatewayv1.PolicyReasonInvalid, "Istio does not know the CA certificates %s", known), finding{}
	}
	if len(validation.CACertificateRefs) == 0 {
		return finding{}, finding{}
	}
	reference := validation.CACertificateRefs[0]
	to := resolve(&reference.Group, &reference.Kind, nil, reference.Name, "", policy.Namespace)
	if to.kind == kindConfigMap {
		unresolved = v.checkAuthorityIn(refTo(kindPolicy, policy), to)
	} else {
		unresolved = find(gatewayv1.BackendTLSPolicyReasonInvalidKind, "a CA certificate must be in a ConfigMap, not in a %s", to.kind)
	}
	if unresolved.found() {
		invalid = finding{string(gatewayv1.BackendTLSPolicyReasonNoValidCACertificate), unresolved.message}
	}
	return invalid, unresolved
}

// checkTarget says why a policy does not apply to one of its targets.
func (v *view) checkTarget(policy *gatewayv1.BackendTLSPolicy, target ref, port gatewayv1.SectionName) finding {
	const notFound = gatewayv1.PolicyReasonTargetNotFound
	if isIgnored(policy) {
		return find("IgnoredByIstio", "the policy has the annotation %s", ignorePolicy)
	}
	ports, exists := v.portNamesOf(target)
	if !exists {
		return find(notFound, "%s is no existing Service or ServiceEntry", target)
	}
	if port != "" && !slices.Contains(ports, string(port)) {
		return find(notFound, "%s has no port named %s", target, port)
	}
	return finding{}
}

func (v *view) portNamesOf(target ref) (names []string, exists bool) {
	switch target.kind {
	case kindService:
		if s := v.service(target.NamespacedName); s != nil {
			for _, port := range s.Spec.Ports {
				names = append(names, port.Name)
			}
			return names, true
		}
	case kindServiceEntry:
		if entry := v.serviceEntry(target.NamespacedName); entry != nil {
			for _, port := range entry.Spec.GetPorts() {
				names = append(names, port.GetName())
			}
			return names, true
		}
	}
	return nil, false
}

// checkRivals names the oldest policy that takes a target from this one.
func (v *view) checkRivals(policy *gatewayv1.BackendTLSPolicy, backend ref, target policyTarget) finding {
	same := func(other policyTarget) bool {
		return other.LocalPolicyTargetReference == target.LocalPolicyTargetReference && ptr.Equal(other.SectionName, target.SectionName)
	}
	for _, rival := range slices.SortedFunc(slices.Values(v.policies(backend.NamespacedName)), byAge) {
		if byAge(rival, policy) < 0 && !isIgnored(rival) && slices.ContainsFunc(rival.Spec.TargetRefs, same) {
			return find(gatewayv1.PolicyReasonConflicted, "the older policy %s has the same target", rival.Name)
		}
	}
	return finding{}
}

// gatewaysTo returns our ingress Gateways that a route to a backend names, with their controllers.
// Routes and Gateways that cannot be seen are left out, and cast no doubt on the rest.
func (v *view) gatewaysTo(backend ref) map[types.NamespacedName]string {
	gateways := map[types.NamespacedName]string{}
	earlier := v.takeDoubt()
	var routes []*route
	for _, ofKind := range v.routesTo {
		routes = append(routes, ofKind(backend.NamespacedName)...)
	}
	for _, r := range routes {
		if !slices.Contains(r.backends, backend) {
			continue
		}
		for _, reference := range r.parents {
			gateway, controller := v.gatewayAbove(keyOf(reference, r.Namespace).ref)
			if gateway != nil && isIngress(controller) {
				gateways[api.NameOf(gateway)] = controller
			}
		}
	}
	v.doubt = earlier
	return gateways
}
