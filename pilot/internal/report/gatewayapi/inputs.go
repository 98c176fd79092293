package gatewayapi

import (
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// connect ties the view and the worklist to the caches. Every read through the view is
// noted as an input of the subject at hand, and every change touches the same input.
func (r *Reporter) connect() {
	c := r.options.Cluster
	followSubjects(r, kindClass, c.GatewayClasses())
	followSubjects(r, kindGateway, c.Gateways())
	r.routes = watchRoutes(c)
	for kind, routes := range r.routes {
		followSubjects(r, kind, routes)
	}
	r.view.class = byName(r, kindClass, c.GatewayClasses())
	r.view.gateway = byName(r, kindGateway, c.Gateways())
	r.view.namespace = byName(r, kindNamespace, follow(r, kindNamespace, c.Namespaces()))
	r.view.service = byName(r, kindService, follow(r, kindService, watchServices(c)))
	r.view.serviceEntry = byName(r, kindServiceEntry, follow(r, kindServiceEntry, c.ServiceEntries()))
	r.view.serviceEntries = byNamespace(r, kindServiceEntry, c.ServiceEntries())
	r.view.grants = byNamespace(r, kindGrant, follow(r, kindGrant, watchGrants(c)))
	r.view.secret = onDemand(r, kindSecret, watchSecrets)
	r.view.configMap = onDemand(r, kindConfigMap, watchConfigMaps)

	endpoints := c.EndpointSlices()
	index := kube.NewIndex(endpoints, kube.ByService)
	await(r, kindSlice, endpoints)
	endpoints.OnChange(func(old, current *kube.EndpointSlice) {
		for _, slice := range []*kube.EndpointSlice{old, current} {
			if slice != nil {
				r.work.Touch(ref{kindSlice, slice.Service})
			}
		}
	})
	r.view.slices = func(service types.NamespacedName) []*kube.EndpointSlice {
		r.read(ref{kindSlice, service}, endpoints.State)
		return index.Get(service)
	}
}

// followSubjects follows a kind that gets status.
func followSubjects[T kube.Object](r *Reporter, kind string, objects *kube.Cache[T]) {
	await(r, kind, objects)
	r.producers[kind] = objects.Writes(r.options.Queue).NewProducer()
	r.markers = append(r.markers, func() {
		for _, object := range objects.List("") {
			r.work.Mark(refTo(kind, object))
		}
	})
	objects.OnChange(func(old, current T) {
		var none T
		subject := refTo(kind, kube.Either(old, current))
		// No evaluation reads status.
		switch {
		case old == none || current == none || old.GetGeneration() != current.GetGeneration():
			r.work.Touch(subject)
			r.work.Mark(subject)
		case !maps.Equal(old.GetLabels(), current.GetLabels()) || !maps.Equal(old.GetAnnotations(), current.GetAnnotations()):
			r.work.Mark(subject)
		}
	})
}

// follow follows a kind that is only read.
func follow[T kube.Object](r *Reporter, kind string, objects *kube.Cache[T]) *kube.Cache[T] {
	await(r, kind, objects)
	touchOnChange(r, kind, objects)
	return objects
}

// await holds all evaluation back while a cache loads, so that a restart writes nothing.
func await[T kube.Object](r *Reporter, kind string, objects *kube.Cache[T]) {
	r.states = append(r.states, objects.State)
	touchOnState(r, kind, objects)
}

func touchOnState[T kube.Object](r *Reporter, kind string, objects *kube.Cache[T]) {
	objects.OnState(func() {
		r.work.Touch(ref{kind: kind})
		r.work.Mark()
	})
}

func touchOnChange[T kube.Object](r *Reporter, kind string, objects *kube.Cache[T]) {
	objects.OnChange(func(old, current T) {
		changed := refTo(kind, kube.Either(old, current))
		r.work.Touch(changed)
		if changed.Namespace != "" {
			r.work.Touch(ref{kind, types.NamespacedName{Namespace: changed.Namespace}})
		}
	})
}

func byName[T kube.Object](r *Reporter, kind string, objects *kube.Cache[T]) func(types.NamespacedName) T {
	return func(name types.NamespacedName) T {
		r.read(ref{kind, name}, objects.State)
		object, _ := objects.Get(name)
		return object
	}
}

func byNamespace[T kube.Object](r *Reporter, kind string, objects *kube.Cache[T]) func(string) []T {
	return func(namespace string) []T {
		r.read(ref{kind, types.NamespacedName{Namespace: namespace}}, objects.State)
		return objects.List(namespace)
	}
}

// onDemand watches a kind only once something refers to it, so that a mesh that does
// not use it needs neither the memory nor the permission.
func onDemand(r *Reporter, kind string, watch func(*kube.Cluster) *kube.Cache[*credential]) func(types.NamespacedName) *credential {
	lookUp := sync.OnceValue(func() func(types.NamespacedName) *credential {
		objects := watch(r.options.Cluster)
		touchOnState(r, kind, objects)
		touchOnChange(r, kind, objects)
		return byName(r, kind, objects)
	})
	return func(name types.NamespacedName) *credential { return lookUp()(name) }
}

// stillLoading is the doubt that passes by itself.
const stillLoading = "a cache is still loading"

// read notes an input of the subject at hand, and doubts it if its cache proves nothing.
func (r *Reporter) read(input ref, state func() kube.State) {
	r.work.Read(r.subject, input)
	r.work.Read(r.subject, ref{kind: input.kind})
	if input.Namespace != "" && !r.options.Cluster.Watches(input.Namespace) {
		r.view.doubt = "pilot-status does not watch namespace " + input.Namespace
		return
	}
	switch state() {
	case kube.Loading:
		r.view.doubt = stillLoading
	case kube.Off:
		// We do not start without the right to list ServiceEntries, so there are none.
		if input.kind != kindServiceEntry {
			r.view.doubt = "pilot-status cannot list the kind " + shortKind(input.kind)
		}
	case kube.Live:
	}
}
