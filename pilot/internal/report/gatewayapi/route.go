package gatewayapi

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// Reasons that istiod gives beyond those of the Gateway API.
const (
	invalidFilter      = "InvalidFilter"
	invalidDestination = "InvalidDestination"
)

// route is what is kept of a route of any kind.
type route struct {
	metav1.ObjectMeta
	kind      string
	parents   []gatewayv1.ParentReference
	hostnames []gatewayv1.Hostname
	// backends are those that get traffic, mirrors included.
	backends []ref
	// flaw is the first fault that needs no other object to see. istiod serves no rule of such a route.
	flaw   finding
	status gatewayv1.RouteStatus
}

func (r *route) encodeStatus() ([]byte, error) { return json.Marshal(r.status) }

func (r *route) backendNames() (names []types.NamespacedName) {
	for _, backend := range r.backends {
		names = append(names, backend.NamespacedName)
	}
	return names
}

func newRoute(kind string, object metav1.Object, spec gatewayv1.CommonRouteSpec, hostnames []gatewayv1.Hostname, stored gatewayv1.RouteStatus) *route {
	r := &route{ObjectMeta: kube.Identity(object), kind: kind, parents: spec.ParentRefs, hostnames: hostnames, status: stored}
	r.Labels = object.GetLabels() // They name the revision.
	return r
}

func trimHTTPRoute(from *gatewayv1.HTTPRoute) *route {
	r := newRoute(kindHTTPRoute, from, from.Spec.CommonRouteSpec, from.Spec.Hostnames, from.Status.RouteStatus)
	for _, rule := range from.Spec.Rules {
		for _, f := range rule.Filters {
			r.addFilter(f.Type, cmp.Or(f.RequestHeaderModifier, f.ResponseHeaderModifier), f.RequestMirror)
		}
		for _, backend := range rule.BackendRefs {
			if r.addBackend(backend.BackendRef) {
				for _, f := range backend.Filters {
					r.addBackendFilter(string(f.Type), cmp.Or(f.RequestHeaderModifier, f.ResponseHeaderModifier))
				}
			}
		}
	}
	return r
}

func trimGRPCRoute(from *gatewayv1.GRPCRoute) *route {
	r := newRoute(kindGRPCRoute, from, from.Spec.CommonRouteSpec, from.Spec.Hostnames, from.Status.RouteStatus)
	for _, rule := range from.Spec.Rules {
		for _, f := range rule.Filters {
			// The types of gRPC filters are some of those of HTTP filters.
			r.addFilter(gatewayv1.HTTPRouteFilterType(f.Type), cmp.Or(f.RequestHeaderModifier, f.ResponseHeaderModifier), f.RequestMirror)
		}
		for _, backend := range rule.BackendRefs {
			if r.addBackend(backend.BackendRef) {
				for _, f := range backend.Filters {
					r.addBackendFilter(string(f.Type), cmp.Or(f.RequestHeaderModifier, f.ResponseHeaderModifier))
				}
			}
		}
	}
	return r
}

func trimTLSRoute(from *gatewayv1.TLSRoute) *route {
	r := newRoute(kindTLSRoute, from, from.Spec.CommonRouteSpec, from.Spec.Hostnames, from.Status.RouteStatus)
	for _, rule := range from.Spec.Rules {
		for _, backend := range rule.BackendRefs {
			r.addBackend(backend)
		}
	}
	return r
}

func trimTCPRoute(from *gatewayv1.TCPRoute) *route {
	r := newRoute(kindTCPRoute, from, from.Spec.CommonRouteSpec, nil, from.Status.RouteStatus)
	for _, rule := range from.Spec.Rules {
		for _, backend := range rule.BackendRefs {
			r.addBackend(backend)
		}
	}
	return r
}

func (r *route) addFilter(kind gatewayv1.HTTPRouteFilterType, headers *gatewayv1.HTTPHeaderFilter, mirror *gatewayv1.HTTPRequestMirrorFilter) {
	switch {
	case headers != nil:
		r.checkHeaders(headers)
	case mirror != nil:
		r.addBackend(gatewayv1.BackendRef{BackendObjectReference: mirror.BackendRef})
	case kind != gatewayv1.HTTPRouteFilterRequestRedirect && kind != gatewayv1.HTTPRouteFilterURLRewrite && kind != gatewayv1.HTTPRouteFilterCORS:
		r.flaw = cmp.Or(r.flaw, find(invalidFilter, "Istio has no %s filter", kind))
	}
}

func (r *route) addBackendFilter(kind string, headers *gatewayv1.HTTPHeaderFilter) {
	if headers == nil {
		r.flaw = cmp.Or(r.flaw, find(invalidFilter, "Istio has no %s filter for a single backend", kind))
		return
	}
	r.checkHeaders(headers)
}

func (r *route) checkHeaders(headers *gatewayv1.HTTPHeaderFilter) {
	const del = 0x7f
	for _, header := range slices.Concat(headers.Set, headers.Add) {
		if strings.ContainsFunc(header.Value, func(c rune) bool { return c < ' ' && c != '\t' || c == del }) {
			r.flaw = cmp.Or(r.flaw, find(invalidFilter, "the value of header %s has a control character", header.Name))
		}
	}
}

// addBackend reports whether the backend gets traffic.
func (r *route) addBackend(backend gatewayv1.BackendRef) bool {
	if ptr.Deref(backend.Weight, 1) == 0 {
		return false
	}
	to := resolve(backend.Group, backend.Kind, backend.Namespace, backend.Name, kindService, r.Namespace)
	switch {
	case to.kind == kindService && strings.Contains(to.Name, "."):
		r.flaw = cmp.Or(r.flaw, find(invalidDestination, "backend %s must be the name of a Service, not its host name", to.Name))
	case to.kind == kindHostname && backend.Namespace != nil:
		r.flaw = cmp.Or(r.flaw, find(invalidDestination, "backend %s is a Hostname, which has no namespace", to.Name))
	case (to.kind == kindHostname || to.kind == kindServiceImport) && backend.Port == nil:
		r.flaw = cmp.Or(r.flaw, find(invalidDestination, "backend %s needs a port", to.Name))
	}
	r.backends = append(r.backends, to)
	return true
}
