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

func (r *route) backendNames() (names []types.NamespacedName) {
	for _, backend := range r.backends {
		names = append(names, backend.NamespacedName)
	}
	return names
}

// anyRoute is what is read of a route. The other kinds spell these fields as an HTTPRoute does, where they have them.
type anyRoute struct {
	Spec struct {
		ParentRefs []gatewayv1.ParentReference
		Hostnames  []gatewayv1.Hostname
		Rules      []struct {
			Filters     []gatewayv1.HTTPRouteFilter
			BackendRefs []gatewayv1.HTTPBackendRef
		}
	}
	Status gatewayv1.RouteStatus
}

func trimRoute(kind string, object metav1.Object) *route {
	var from anyRoute
	data, _ := json.Marshal(object) // It has just been decoded from JSON.
	_ = json.Unmarshal(data, &from)
	r := &route{ObjectMeta: kube.Identity(object), kind: kind, parents: from.Spec.ParentRefs, hostnames: from.Spec.Hostnames, status: from.Status}
	r.Labels = object.GetLabels() // They name the revision.
	for _, rule := range from.Spec.Rules {
		for _, filter := range rule.Filters {
			r.addFilter(filter)
		}
		for _, backend := range rule.BackendRefs {
			if ptr.Deref(backend.Weight, 1) != 0 {
				r.addBackend(backend.BackendObjectReference, backend.Filters)
			}
		}
	}
	return r
}

func (r *route) addFilter(f gatewayv1.HTTPRouteFilter) {
	switch headers := cmp.Or(f.RequestHeaderModifier, f.ResponseHeaderModifier); {
	case headers != nil:
		r.checkHeaders(headers)
	case f.RequestMirror != nil:
		r.addBackend(f.RequestMirror.BackendRef, nil)
	case f.Type != gatewayv1.HTTPRouteFilterRequestRedirect && f.Type != gatewayv1.HTTPRouteFilterURLRewrite && f.Type != gatewayv1.HTTPRouteFilterCORS:
		r.flaw = cmp.Or(r.flaw, find(invalidFilter, "Istio has no %s filter", f.Type))
	}
}

func (r *route) checkHeaders(headers *gatewayv1.HTTPHeaderFilter) {
	const del = 0x7f
	for _, header := range slices.Concat(headers.Set, headers.Add) {
		if strings.ContainsFunc(header.Value, func(c rune) bool { return c < ' ' && c != '\t' || c == del }) {
			r.flaw = cmp.Or(r.flaw, find(invalidFilter, "the value of header %s has a control character", header.Name))
		}
	}
}

func (r *route) addBackend(backend gatewayv1.BackendObjectReference, filters []gatewayv1.HTTPRouteFilter) {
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
	for _, f := range filters {
		if headers := cmp.Or(f.RequestHeaderModifier, f.ResponseHeaderModifier); headers != nil {
			r.checkHeaders(headers)
		} else {
			r.flaw = cmp.Or(r.flaw, find(invalidFilter, "Istio has no %s filter for a single backend", f.Type))
		}
	}
}
