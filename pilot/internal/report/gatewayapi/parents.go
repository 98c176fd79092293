package gatewayapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	istiolabel "istio.io/api/label"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

const anyHost gatewayv1.Hostname = "*"

// parentKey is a parent reference with its defaults applied.
type parentKey struct {
	ref
	section gatewayv1.SectionName
	port    gatewayv1.PortNumber
}

func keyOf(reference gatewayv1.ParentReference, local string) parentKey {
	return parentKey{
		resolve(reference.Group, reference.Kind, reference.Namespace, reference.Name, kindGateway, local),
		ptr.Deref(reference.SectionName, ""),
		ptr.Deref(reference.Port, 0),
	}
}

// attachment is a listener that a route is attached to.
type attachment struct {
	owner    ref
	listener string
}

// binding is what a parent makes of a route.
type binding struct {
	// controller is the name to report under, or "" if the parent is not ours to report.
	controller string
	refusal    finding
	listeners  []string
}

// evaluateRoute returns a route's status and the listeners that it is attached to, each once.
func (v *view) evaluateRoute(r *route) (list, []attachment) {
	result := list{field: "parents", limit: 32, reference: "parentRef", namespace: r.Namespace}
	for _, controller := range v.controllers {
		if isIngress(controller) {
			result.controllers = append(result.controllers, controller)
		}
	}
	if len(result.controllers) == 0 {
		return result, nil
	}
	var attachments []attachment
	for _, reference := range r.parents {
		key := keyOf(reference, r.Namespace)
		if slices.ContainsFunc(result.items, func(parent item) bool { return parent.id.parent == key }) {
			continue
		}
		bound := v.bind(r, key, result.controllers[0])
		if v.takeDoubt() != "" {
			result.untouched = append(result.untouched, key)
			continue
		}
		if bound.controller == "" {
			continue
		}
		result.addParent(reference, bound.controller,
			stamp(r.Generation).unless(bound.refusal, accepted, "the route is attached"),
			v.resolution(r, key.kind == kindGateway || key.kind == kindListenerSet))
		for _, listener := range bound.listeners {
			if a := (attachment{key.ref, listener}); !slices.Contains(attachments, a) {
				attachments = append(attachments, a)
			}
		}
	}
	return result, attachments
}

// bind follows istiod in reporting under the ingress controller's name for every parent.
func (v *view) bind(r *route, parent parentKey, ingress string) binding {
	switch parent.kind {
	case kindGateway, kindListenerSet:
		return v.bindToListeners(r, parent, ingress)
	case kindService:
		if s := v.service(parent.NamespacedName); s != nil {
			return v.bindToMesh(s, ingress)
		}
	case kindServiceEntry:
		if entry := v.serviceEntry(parent.NamespacedName); entry != nil {
			return v.bindToMesh(entry, ingress)
		}
	default:
		return binding{}
	}
	return binding{controller: ingress, refusal: find(gatewayv1.RouteReasonNoMatchingParent, "%s does not exist", parent.ref)}
}

// bindToMesh accepts every route, unless the service's waypoint is another controller's.
func (v *view) bindToMesh(parent metav1.Object, ingress string) binding {
	useWaypoint := istiolabel.IoIstioUseWaypoint.Name
	choice := parent.GetLabels()
	if _, own := choice[useWaypoint]; !own {
		if namespace := v.namespace(types.NamespacedName{Name: parent.GetNamespace()}); namespace != nil {
			choice = namespace.Labels
		}
	}
	if name := choice[useWaypoint]; name != "" && !strings.EqualFold(name, "none") {
		waypoint := v.gateway(types.NamespacedName{Namespace: cmp.Or(choice[istiolabel.IoIstioUseWaypointNamespace.Name], parent.GetNamespace()), Name: name})
		if waypoint != nil {
			if controller, ours := v.controllerOf(waypoint); controller != "" && controller != api.WaypointController && !ours {
				return binding{}
			}
		}
	}
	return binding{controller: ingress}
}

func (v *view) bindToListeners(r *route, parent parentKey, ingress string) binding {
	gateway, controller := v.gatewayAbove(parent.ref)
	if gateway == nil || controller == api.RemoteController || controller == api.WaypointController {
		return binding{}
	}
	hosts, _ := v.hostsOf(gateway, controller)
	group, admitted := v.listenersOf(parent.ref, gateway, controller)
	if len(hosts) == 0 || !admitted {
		return binding{}
	}
	if !isIngress(controller) {
		controller = ingress
	}
	var (
		bound                  binding
		notAllowed, noHostname finding
	)
	for i, conflict := range group.conflicts {
		listener := &group.listeners[i]
		if conflict.found() || listener.Protocol == hbone && listener.Port == hbonePort {
			continue
		}
		bound.controller = controller
		if !parent.selects(listener) {
			continue
		}
		if !sharesHostname(r, listener) {
			noHostname = cmp.Or(noHostname, find(gatewayv1.RouteReasonNoMatchingListenerHostname,
				"no hostname of the route matches %s of listener %s", hostnameOf(listener), listener.Name))
		} else if refusal := v.checkAllowed(r, parent.Namespace, listener); refusal.found() {
			notAllowed = cmp.Or(notAllowed, refusal)
		} else {
			bound.listeners = append(bound.listeners, string(listener.Name))
		}
	}
	if len(bound.listeners) == 0 {
		// The listener that came closest to taking the route has the most useful answer.
		bound.refusal = cmp.Or(notAllowed, noHostname, parent.noListener())
	}
	return bound
}

func (k parentKey) selects(listener *gatewayv1.Listener) bool {
	return (k.section == "" || k.section == listener.Name) && (k.port == 0 || k.port == listener.Port)
}

func (k parentKey) noListener() finding {
	const reason = gatewayv1.RouteReasonNoMatchingParent
	switch {
	case k.port == 0:
		return find(reason, "%s serves no listener named %s", k.ref, k.section)
	case k.section == "":
		return find(reason, "%s serves no listener on port %d", k.ref, k.port)
	default:
		return find(reason, "%s serves no listener named %s on port %d", k.ref, k.section, k.port)
	}
}

func sharesHostname(r *route, listener *gatewayv1.Listener) bool {
	return len(r.hostnames) == 0 || slices.ContainsFunc(r.hostnames, func(h gatewayv1.Hostname) bool { return intersect(h, hostnameOf(listener)) })
}

// intersect reports whether some host matches both names. A wildcard stands for one or more labels.
func intersect(a, b gatewayv1.Hostname) bool {
	covers := func(pattern, name gatewayv1.Hostname) bool {
		suffix, wild := strings.CutPrefix(string(pattern), "*")
		return wild && strings.HasSuffix(string(name), suffix)
	}
	return a == b || covers(a, b) || covers(b, a)
}

func (v *view) checkAllowed(r *route, home string, listener *gatewayv1.Listener) finding {
	const reason = gatewayv1.RouteReasonNotAllowedByListeners
	if kinds, _ := routeKinds(listener); !slices.Contains(kinds, r.kind) {
		return find(reason, "listener %s takes no %s", listener.Name, shortKind(r.kind))
	}
	var allowed gatewayv1.RouteNamespaces
	if listener.AllowedRoutes != nil {
		allowed = ptr.Deref(listener.AllowedRoutes.Namespaces, allowed)
	}
	// For routes, istiod takes a missing selector to select all.
	if !v.admitsNamespace(ptr.Deref(allowed.From, gatewayv1.NamespacesFromSame), cmp.Or(allowed.Selector, &metav1.LabelSelector{}), home, r.Namespace) {
		return find(reason, "listener %s takes no routes from namespace %s", listener.Name, r.Namespace)
	}
	return finding{}
}

// admitsNamespace reports whether an object in namespace home takes routes or listeners from the named one.
func (v *view) admitsNamespace(from gatewayv1.FromNamespaces, given *metav1.LabelSelector, home, name string) bool {
	if from != gatewayv1.NamespacesFromSelector {
		return from == gatewayv1.NamespacesFromAll || from == gatewayv1.NamespacesFromSame && name == home
	}
	selector, err := metav1.LabelSelectorAsSelector(given)
	if err != nil {
		return false // istiod lets a malformed selector match nothing.
	}
	have := labels.Set{corev1.LabelMetadataName: name}
	if namespace := v.namespace(types.NamespacedName{Name: name}); namespace != nil {
		maps.Copy(have, namespace.Labels)
	}
	return selector.Matches(have)
}
