package gatewayapi

import (
	"cmp"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// connect ties the view and the worklist to the caches.
func (r *Reporter) connect() {
	c := r.options.Cluster
	r.view.class = subjects(r, kindClass, c.GatewayClasses()).ByName()
	r.view.gateway = subjects(r, kindGateway, c.Gateways()).ByName()
	sets := subjects(r, kindListenerSet, watchListenerSets(c))
	r.view.listenerSet = sets.ByName()
	r.view.listenerSets = sets.ByIndex(gatewayOfSet)
	r.view.policies = subjects(r, kindPolicy, watchPolicies(c)).ByIndex(targetsOfPolicy)
	for kind, routes := range watchRoutes(c) {
		r.view.routesTo = append(r.view.routesTo, subjects(r, kind, routes).ByIndex((*route).backendNames))
	}

	r.view.namespace = awaited(r, kindNamespace, c.Namespaces()).ByName()
	r.view.service = awaited(r, kindService, c.Services()).ByName()
	serviceEntries := awaited(r, kindServiceEntry, c.ServiceEntries())
	r.view.serviceEntry = serviceEntries.ByName()
	r.view.serviceEntries = serviceEntries.ByNamespace()
	r.view.grants = awaited(r, kindGrant, watchGrants(c)).ByNamespace()
	r.view.slices = awaited(r, kindSlice, c.EndpointSlices()).ByIndex(kube.ByService)
	r.view.secret = input(r, kindSecret, func() *kube.Cache[*credential] { return watchSecrets(c) }).ByName()
	r.view.configMap = input(r, kindConfigMap, func() *kube.Cache[*credential] { return watchConfigMaps(c) }).ByName()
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
