package gatewayapi

import (
	"slices"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// The kinds that references name, as schema.GroupKind prints them.
const (
	kindClass        = "GatewayClass." + gatewayv1.GroupName
	kindGateway      = "Gateway." + gatewayv1.GroupName
	kindListenerSet  = "ListenerSet." + gatewayv1.GroupName
	kindPolicy       = "BackendTLSPolicy." + gatewayv1.GroupName
	kindGrant        = "ReferenceGrant." + gatewayv1.GroupName
	kindHTTPRoute    = "HTTPRoute." + gatewayv1.GroupName
	kindGRPCRoute    = "GRPCRoute." + gatewayv1.GroupName
	kindTLSRoute     = "TLSRoute." + gatewayv1.GroupName
	kindTCPRoute     = "TCPRoute." + gatewayv1.GroupName
	kindService      = "Service"
	kindSecret       = "Secret"
	kindConfigMap    = "ConfigMap"
	kindNamespace    = "Namespace"
	kindSlice        = "EndpointSlice.discovery.k8s.io"
	kindServiceEntry = "ServiceEntry.networking.istio.io"
)

// ref names one object of any kind.
type ref struct {
	kind string
	types.NamespacedName
}

func refTo(kind string, object metav1.Object) ref { return ref{kind, api.NameOf(object)} }

// resolve applies the defaults of a reference that stands in an object of namespace local.
func resolve(group *gatewayv1.Group, kind *gatewayv1.Kind, namespace *gatewayv1.Namespace, name gatewayv1.ObjectName, defaultKind, local string) ref {
	fallback := schema.ParseGroupKind(defaultKind)
	return ref{
		kindName(ptr.Deref(group, gatewayv1.Group(fallback.Group)), ptr.Deref(kind, gatewayv1.Kind(fallback.Kind))),
		types.NamespacedName{Namespace: string(ptr.Deref(namespace, gatewayv1.Namespace(local))), Name: string(name)},
	}
}

func kindName(group gatewayv1.Group, kind gatewayv1.Kind) string {
	return schema.GroupKind{Group: string(group), Kind: string(kind)}.String()
}

func shortKind(kind string) string { return schema.ParseGroupKind(kind).Kind }

func (r ref) String() string {
	if r.Namespace == "" {
		return shortKind(r.kind) + " " + r.Name
	}
	return shortKind(r.kind) + " " + r.NamespacedName.String()
}

// view is all that an evaluation may read. Its functions return nil for what is not
// there, and also for what cannot be seen, in which case they set doubt.
type view struct {
	controllers   []string
	clusterDomain string

	class          func(types.NamespacedName) *gatewayv1.GatewayClass
	gateway        func(types.NamespacedName) *gatewayv1.Gateway
	listenerSet    func(types.NamespacedName) *gatewayv1.ListenerSet
	listenerSets   func(gateway types.NamespacedName) []*gatewayv1.ListenerSet
	policies       func(target types.NamespacedName) []*gatewayv1.BackendTLSPolicy
	routesTo       []func(backend types.NamespacedName) []*route
	namespace      func(types.NamespacedName) *metav1.PartialObjectMetadata
	service        func(types.NamespacedName) *corev1.Service
	serviceEntry   func(types.NamespacedName) *istiov1.ServiceEntry
	secret         func(types.NamespacedName) *credential
	configMap      func(types.NamespacedName) *credential
	slices         func(service types.NamespacedName) []*kube.EndpointSlice
	grants         func(namespace string) []*gatewayv1beta1.ReferenceGrant
	serviceEntries func(namespace string) []*istiov1.ServiceEntry

	// doubt says why what was concluded since the last takeDoubt may be wrong.
	doubt string
}

func (v *view) takeDoubt() string {
	doubt := v.doubt
	v.doubt = ""
	return doubt
}

// controllerOf returns a Gateway's controller, and whether that is one of ours.
func (v *view) controllerOf(gateway *gatewayv1.Gateway) (string, bool) {
	controller := api.ControllerOf(gateway, v.class(types.NamespacedName{Name: string(gateway.Spec.GatewayClassName)}))
	return controller, slices.Contains(v.controllers, controller)
}

// isIngress reports whether one of our controllers serves ordinary Gateways. Istio's
// can be renamed, so it is any but those with special duties.
func isIngress(controller string) bool {
	return controller != api.WaypointController && controller != api.EastWestController && controller != api.RemoteController
}

// permits reports whether an object may refer to another: they share a namespace, or a
// ReferenceGrant in the other's namespace says so.
func (v *view) permits(from, to ref) bool {
	if from.Namespace == to.Namespace {
		return true
	}
	isFrom := func(f gatewayv1beta1.ReferenceGrantFrom) bool {
		return kindName(f.Group, f.Kind) == from.kind && string(f.Namespace) == from.Namespace
	}
	isTo := func(t gatewayv1beta1.ReferenceGrantTo) bool {
		return kindName(t.Group, t.Kind) == to.kind && (t.Name == nil || string(*t.Name) == to.Name)
	}
	return slices.ContainsFunc(v.grants(to.Namespace), func(grant *gatewayv1beta1.ReferenceGrant) bool {
		return slices.ContainsFunc(grant.Spec.From, isFrom) && slices.ContainsFunc(grant.Spec.To, isTo)
	})
}

// notPermitted has the same reason on Gateways, listeners and routes.
func notPermitted(from, to ref) finding {
	return find(gatewayv1.RouteReasonRefNotPermitted, "no ReferenceGrant lets a %s in namespace %s refer to %s", shortKind(from.kind), from.Namespace, to)
}

// entryWithHost returns the ServiceEntry of a namespace that declares a host. Of
// several it takes the first by name, so that the answer is stable.
func (v *view) entryWithHost(namespace, host string) *istiov1.ServiceEntry {
	var first *istiov1.ServiceEntry
	for _, entry := range v.serviceEntries(namespace) {
		if slices.Contains(entry.Spec.GetHosts(), host) && (first == nil || entry.Name < first.Name) {
			first = entry
		}
	}
	return first
}
