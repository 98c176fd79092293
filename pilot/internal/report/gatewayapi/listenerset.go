package gatewayapi

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// listenerGroup is the listeners that one object gives a Gateway: the Gateway's own, or a ListenerSet's.
type listenerGroup struct {
	owner      ref
	stamp      stamp
	gateway    *gatewayv1.Gateway
	controller string
	listeners  []gatewayv1.Listener
	// conflicts has a finding for each listener.
	conflicts []finding
}

func ownListeners(gateway *gatewayv1.Gateway, controller string, taken claims) listenerGroup {
	listeners := gateway.Spec.Listeners
	return listenerGroup{refTo(kindGateway, gateway), stamp(gateway.Generation), gateway, controller, listeners, taken.add(listeners)}
}

// setsOf returns the listeners of each ListenerSet that a Gateway admits. The Gateway's own
// listeners win a conflict, and then those of the older set.
func (v *view) setsOf(gateway *gatewayv1.Gateway, controller string) []listenerGroup {
	allowed := gateway.Spec.AllowedListeners
	if allowed == nil || allowed.Namespaces == nil || !isIngress(controller) {
		return nil
	}
	from := ptr.Deref(allowed.Namespaces.From, gatewayv1.NamespacesFromNone)
	taken := claims{}
	own := ownListeners(gateway, controller, taken)
	var groups []listenerGroup
	for _, set := range slices.SortedFunc(slices.Values(v.listenerSets(own.owner.NamespacedName)), byAge) {
		if !v.admitsNamespace(from, allowed.Namespaces.Selector, gateway.Namespace, set.Namespace) {
			continue
		}
		var listeners []gatewayv1.Listener
		for _, entry := range set.Spec.Listeners {
			listeners = append(listeners, gatewayv1.Listener(entry))
		}
		groups = append(groups, listenerGroup{refTo(kindListenerSet, set), stamp(set.Generation), gateway, controller, listeners, taken.add(listeners)})
	}
	return groups
}

// byAge is the order in which the Gateway API settles conflicts.
func byAge[T metav1.Object](a, b T) int {
	if order := a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time); order != 0 {
		return order
	}
	return cmp.Compare(a.GetNamespace()+"/"+a.GetName(), b.GetNamespace()+"/"+b.GetName())
}

// gatewayOfSet is the key of the index of ListenerSets.
func gatewayOfSet(set *gatewayv1.ListenerSet) []types.NamespacedName {
	given := set.Spec.ParentRef
	parent := resolve(given.Group, given.Kind, given.Namespace, given.Name, kindGateway, set.Namespace)
	if parent.kind != kindGateway {
		return nil
	}
	return []types.NamespacedName{parent.NamespacedName}
}

// gatewayAbove returns the Gateway that a Gateway or a ListenerSet stands for, and its
// controller. It returns nil unless that Gateway is ours.
func (v *view) gatewayAbove(parent ref) (*gatewayv1.Gateway, string) {
	var names []types.NamespacedName
	switch parent.kind {
	case kindGateway:
		names = append(names, parent.NamespacedName)
	case kindListenerSet:
		if set := v.listenerSet(parent.NamespacedName); set != nil {
			names = gatewayOfSet(set)
		}
	}
	for _, name := range names {
		if gateway := v.gateway(name); gateway != nil {
			if controller, ours := v.controllerOf(gateway); ours {
				return gateway, controller
			}
		}
	}
	return nil, ""
}

// listenersOf returns the listeners of a Gateway or of one of its ListenerSets, and whether the Gateway admits them.
func (v *view) listenersOf(owner ref, gateway *gatewayv1.Gateway, controller string) (listenerGroup, bool) {
	if owner.kind == kindGateway {
		return ownListeners(gateway, controller, claims{}), true
	}
	for _, group := range v.setsOf(gateway, controller) {
		if group.owner == owner {
			return group, true
		}
	}
	return listenerGroup{}, false
}

// evaluateSet returns the status of a ListenerSet of one of our Gateways.
func (v *view) evaluateSet(set *gatewayv1.ListenerSet, gateway *gatewayv1.Gateway, controller string, attached map[attachment]int) status.Merger {
	s := stamp(set.Generation)
	group, admitted := v.listenersOf(refTo(kindListenerSet, set), gateway, controller)
	hosts, badAddress := v.hostsOf(gateway, controller)
	var fault finding
	switch {
	case !admitted:
		fault = find(gatewayv1.ListenerSetReasonNotAllowed, "%s takes no listeners from namespace %s", refTo(kindGateway, gateway), set.Namespace)
	case len(hosts) == 0:
		fault = find(gatewayv1.ListenerSetReasonParentNotAccepted, "%s: %s", refTo(kindGateway, gateway), badAddress.message)
	}
	if fault.found() {
		return together{conditionsOf(s.unless(fault, accepted, ""), s.unless(fault, programmed, "")), listenerList(nil)}
	}
	evaluated := v.evaluateListeners(group, attached)
	served, _ := v.programming(group, hosts, evaluated.ports)
	if !evaluated.serves() {
		fault = find(gatewayv1.ListenerSetReasonListenersNotValid, "no listener is valid")
		served = s.unless(fault, programmed, "")
	}
	return together{conditionsOf(s.unless(fault, accepted, "the ListenerSet is valid"), served), listenerList(evaluated.statuses)}
}
