package gatewayapi

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// The kinds of backend that Istio knows besides Service.
const (
	kindHostname      = "Hostname.networking.istio.io"
	kindServiceImport = "ServiceImport.multicluster.x-k8s.io"
	kindInferencePool = "InferencePool.inference.networking.k8s.io"
	kindXBackend      = "XBackend.gateway.networking.x-k8s.io"
)

// resolution returns a route's ResolvedRefs condition. Routes of the mesh may cross
// namespaces without a grant. Of several bad backends it names the last, as istiod does.
func (v *view) resolution(r *route, needsGrants bool) status.Condition {
	s := stamp(r.Generation)
	if r.flaw.found() {
		return s.unless(r.flaw, resolvedRefs, "")
	}
	result := s.unless(finding{}, resolvedRefs, allResolved)
	for _, backend := range slices.Backward(r.backends) {
		fault := v.checkBackend(r, backend, needsGrants)
		if doubt := v.takeDoubt(); doubt != "" {
			result = s.condition(resolvedRefs, metav1.ConditionUnknown, find(gatewayv1.RouteReasonPending, "cannot check %s: %s", backend, doubt))
		} else if fault.found() {
			return s.unless(fault, resolvedRefs, "")
		}
	}
	return result
}

func (v *view) checkBackend(r *route, backend ref, needsGrants bool) finding {
	if from := refTo(r.kind, r); needsGrants && !v.permits(from, backend) {
		return notPermitted(from, backend)
	}
	switch backend.kind {
	case kindService, kindServiceImport: // Istio finds an import by the Service of its name.
		if v.service(backend.NamespacedName) == nil {
			return find(gatewayv1.RouteReasonBackendNotFound, "Service %s does not exist", backend.NamespacedName)
		}
	case kindHostname:
		if !v.hasHost(backend.Namespace, backend.Name) {
			return find(gatewayv1.RouteReasonBackendNotFound, "no Service or ServiceEntry in namespace %s has the host %s", backend.Namespace, backend.Name)
		}
	case kindInferencePool, kindXBackend:
		v.doubt = "whether istiod serves this kind depends on its settings"
	default:
		return find(gatewayv1.RouteReasonInvalidKind, "a %s cannot be a backend", backend.kind)
	}
	return finding{}
}

func (v *view) hasHost(namespace, host string) bool {
	if v.entryWithHost(namespace, host) != nil {
		return true
	}
	name, ok := api.ServiceOf(host, namespace, v.clusterDomain)
	return ok && strings.Contains(host, ".") && name.Namespace == namespace && v.service(name) != nil
}
