package gatewayapi

import (
	"cmp"
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// connect ties the view and the worklist to the caches.
func (r *Reporter) connect() {
	c := r.options.Cluster
	r.view.class = subjects(r, kindClass, c.GatewayClasses()).ByName()
	r.view.gateway = subjects(r, kindGateway, c.Gateways()).ByName()
	sets := subjects(r, kindListenerSet, watch(c, "v1", "listenersets", kube.Whole, func(set *gatewayv1.ListenerSet) any { return set.Status }))
	r.view.listenerSet = sets.ByName()
	r.view.listenerSets = sets.ByIndex(gatewayOfSet)
	policies := watch(c, "v1", "backendtlspolicies", kube.Whole, func(policy *gatewayv1.BackendTLSPolicy) any { return policy.Status })
	r.view.policies = subjects(r, kindPolicy, policies).ByIndex(targetsOfPolicy)
	followRoutes[*gatewayv1.HTTPRoute](r, kindHTTPRoute, "httproutes")
	followRoutes[*gatewayv1.GRPCRoute](r, kindGRPCRoute, "grpcroutes")
	followRoutes[*gatewayv1.TLSRoute](r, kindTLSRoute, "tlsroutes")
	followRoutes[*gatewayv1.TCPRoute](r, kindTCPRoute, "tcproutes")

	r.view.namespace = awaited(r, kindNamespace, c.Namespaces()).ByName()
	r.view.service = awaited(r, kindService, c.Services()).ByName()
	serviceEntries := awaited(r, kindServiceEntry, c.ServiceEntries())
	r.view.serviceEntry = serviceEntries.ByName()
	r.view.serviceEntries = serviceEntries.ByNamespace()
	// Every release of the Gateway API serves this version.
	r.view.grants = awaited(r, kindGrant, watch(c, "v1beta1", "referencegrants", kube.Whole[*gatewayv1beta1.ReferenceGrant], nil)).ByNamespace()
	r.view.slices = awaited(r, kindSlice, c.EndpointSlices()).ByIndex(kube.ByService)
	r.view.secret = input(r, kindSecret, func() *kube.Cache[*credential] { return watchSecrets(c) }).ByName()
	r.view.configMap = input(r, kindConfigMap, func() *kube.Cache[*credential] { return watchConfigMaps(c) }).ByName()
}

func followRoutes[Raw kube.Object](r *Reporter, kind, resource string) {
	trim := func(from Raw) *route { return trimRoute(kind, from) }
	routes := watch(r.options.Cluster, "v1", resource, trim, func(kept *route) any { return kept.status })
	r.view.routesTo = append(r.view.routesTo, subjects(r, kind, routes).ByIndex((*route).backendNames))
}

// subjectKind is a kind that gets status.
type subjectKind struct {
	producer *status.Producer
	get      func(types.NamespacedName) (metav1.Object, bool)
}

// subjects follows a kind that gets status.
func subjects[T kube.Object](r *Reporter, kind string, objects *kube.Cache[T]) kube.Input[T] {
	r.kinds[kind] = subjectKind{
		producer: objects.Writes(r.options.Queue).NewProducer(),
		get:      func(name types.NamespacedName) (metav1.Object, bool) { return objects.Get(name) },
	}
	in := awaited(r, kind, objects)
	// No evaluation reads status, and labels only say whose an object is.
	in.Same = func(a, b T) bool {
		return a.GetGeneration() == b.GetGeneration() && maps.Equal(a.GetAnnotations(), b.GetAnnotations())
	}
	objects.OnChange(func(old, current T) {
		var none T
		if old == none || current == none || !in.Same(old, current) || !maps.Equal(old.GetLabels(), current.GetLabels()) {
			r.work.Mark(refTo(kind, cmp.Or(current, old)))
		}
	})
	return in
}

// awaited is for a cache that is open from the start, and so has loaded before anything is evaluated.
func awaited[T kube.Object](r *Reporter, kind string, objects *kube.Cache[T]) kube.Input[T] {
	return input(r, kind, func() *kube.Cache[T] { return objects })
}

// stillLoading is the doubt that passes by itself.
const stillLoading = "a cache is still loading"

// input casts doubt on what is read from a cache that proves nothing.
func input[T kube.Object](r *Reporter, kind string, open func() *kube.Cache[T]) kube.Input[T] {
	return kube.Input[T]{Work: r.work, Open: open, Check: func(namespace string, state kube.State) {
		switch {
		case namespace != "" && !r.options.Cluster.Watches(namespace):
			r.view.doubt = "pilot-status does not watch namespace " + namespace
		case state == kube.Loading:
			r.view.doubt = stillLoading
		// We do not start without the right to list ServiceEntries, so where they are off there are none.
		case state == kube.Off && kind != kindServiceEntry:
			r.view.doubt = "pilot-status cannot list the kind " + shortKind(kind)
		}
	}}
}

// watch follows a kind of the Gateway API. Statuses are written only where there is a statusOf.
func watch[Raw, T kube.Object](c *kube.Cluster, version, resource string, trim func(Raw) T, statusOf func(T) any) *kube.Cache[T] {
	return kube.Watch(c, kube.Source[Raw, T]{
		Resource: schema.GroupVersionResource{Group: gatewayv1.GroupName, Version: version, Resource: resource},
		Trim:     trim,
		Status:   func(object T) ([]byte, error) { return json.Marshal(statusOf(object)) },
	})
}
