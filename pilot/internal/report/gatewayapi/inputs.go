package gatewayapi

import (
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	await(r, kindSlice, c.EndpointSlices())
	r.view.slices = byIndex(r, kindSlice, c.EndpointSlices(), kube.ByService)

	sets := watchListenerSets(c)
	followSubjects(r, kindListenerSet, sets)
	r.view.listenerSet = byName(r, kindListenerSet, sets)
	r.view.listenerSets = byIndex(r, kindListenerSet, sets, gatewayOfSet)

	r.policies = watchPolicies(c)
	followSubjects(r, kindPolicy, r.policies)
	r.view.policies = byIndex(r, kindPolicy, r.policies, targetsOfPolicy)
	// Routes are indexed only in a mesh that has a policy.
	indexes := sync.OnceValue(func() (all []func(types.NamespacedName) []*route) {
		for kind, routes := range r.routes {
			all = append(all, byIndex(r, kind, routes, (*route).backendNames))
		}
		return all
	})
	r.view.routesTo = func(backend types.NamespacedName) (routes []*route) {
		for _, index := range indexes() {
			routes = append(routes, index(backend)...)
		}
		return routes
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

// byIndex finds objects by the names of others. A key that is also an object's own name only
// costs a needless evaluation.
func byIndex[T kube.Object](r *Reporter, kind string, objects *kube.Cache[T], keys func(T) []types.NamespacedName) func(types.NamespacedName) []T {
	index := kube.NewIndex(objects, keys)
	objects.OnChange(func(old, current T) {
		var none T
		if old != none && current != none && onlyStatusDiffers(old, current) {
			return
		}
		for _, object := range []T{old, current} {
			if object == none {
				continue
			}
			for _, key := range keys(object) {
				r.work.Touch(ref{kind, key})
			}
		}
	})
	return func(key types.NamespacedName) []T {
		r.read(ref{kind, key}, objects.State)
		return index.Get(key)
	}
}

func onlyStatusDiffers(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration() && maps.Equal(a.GetAnnotations(), b.GetAnnotations())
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
