package kube

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	"go.uber.org/atomic"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/pilot-status/pilot-status/pilot/internal/api/nested"
)

// Object is a pointer to a cached object.
type Object interface {
	comparable
	metav1.Object
}

// State says how far a cache can be trusted.
type State uint32

const (
	// Loading means that objects may be missing: conclude nothing from their absence.
	Loading State = iota
	// Off means that the resource is not served, or may not be read.
	Off
	// Live means that the cache is complete. It may still be behind: see Cluster.Stale.
	Live
)

// Source says how to watch one resource, whose objects arrive as Raw and are kept as T.
// Raw is a type of Istio's or of a group that apiclient knows, or else Unstructured.
type Source[Raw, T Object] struct {
	Resource      schema.GroupVersionResource
	ClusterScoped bool
	// Namespaces, if there are any, replace the Cluster's.
	Namespaces                   []string
	FieldSelector, LabelSelector string
	// Required makes it fatal not to be allowed to read the resource at the start.
	Required bool
	// Trim reduces an object to what is used, and may modify it. Managed fields, and annotations
	// that are neither ours nor Istio's, are gone by then. Use Whole to keep the rest.
	Trim func(Raw) T
	// Status returns an object's status as JSON. Only Writes needs it.
	Status func(T) ([]byte, error)

	keepsAll bool
}

// open returns the client of one namespace's objects.
func (s Source[Raw, T]) open(c *Cluster, namespace string) *cache.ListWatch {
	narrow := func(options *metav1.ListOptions) {
		options.FieldSelector, options.LabelSelector = s.FieldSelector, s.LabelSelector
	}
	switch {
	case reflect.TypeFor[Raw]() == reflect.TypeFor[*unstructured.Unstructured]():
		client := c.Dynamic.Resource(s.Resource).Namespace(namespace)
		return &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				narrow(&options)
				return client.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				narrow(&options)
				return client.Watch(ctx, options)
			},
		}
	case s.Resource.Group == istiov1.GroupName:
		request := func(options metav1.ListOptions) *rest.Request {
			narrow(&options)
			return c.Istio.RESTClient().Get().Namespace(namespace).Resource(s.Resource.Resource).VersionedParams(&options, metav1.ParameterCodec)
		}
		return newIstioSource(request, reflect.TypeFor[Raw]().Elem(), c.log)
	default:
		return cache.NewFilteredListWatchFromClient(c.API.Group(s.Resource.GroupVersion()), s.Resource.Resource, namespace, narrow)
	}
}

// Whole is the Trim that keeps an object as it is.
func Whole[T Object](object T) T { return object }

// Cache holds the objects of one resource.
type Cache[T Object] struct {
	cluster  *Cluster
	resource schema.GroupVersionResource
	required bool
	trim     func(runtime.Object) (T, bool)
	status   func(T) ([]byte, error)
	// keepsAll is set once a host program may read annotations of its own.
	keepsAll atomic.Bool
	// followers is by watched namespace, and never changes.
	followers map[string]*follower[T]

	// notifying is held from a change until its handlers have returned, so that they
	// see changes one at a time and in order.
	notifying     sync.Mutex
	handlers      []func(old, current T)
	stateHandlers []func()

	mu      sync.RWMutex
	objects map[string]map[string]T // by namespace, then name
	indexes map[reindexer[T]]struct{}
}

// Watch returns the cache of a resource, and creates it on the first call. It may be
// called while the Cluster runs.
func Watch[Raw, T Object](c *Cluster, source Source[Raw, T]) *Cache[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := cacheKey{source.Resource.GroupResource(), reflect.TypeFor[T]()}
	if existing, ok := c.caches[key].(*Cache[T]); ok {
		return existing
	}
	created := &Cache[T]{
		cluster:   c,
		resource:  source.Resource,
		required:  source.Required,
		status:    source.Status,
		objects:   map[string]map[string]T{},
		indexes:   map[reindexer[T]]struct{}{},
		followers: map[string]*follower[T]{},
	}
	created.keepsAll.Store(source.keepsAll)
	c.metrics.relists.WithLabelValues(created.name())
	created.trim = func(received runtime.Object) (trimmed T, ok bool) {
		object, ok := received.(Raw)
		if !ok {
			return trimmed, false
		}
		trimMetadata(object, created.keepsAll.Load())
		return source.Trim(object), true
	}
	namespaces := c.namespaces
	switch {
	case source.ClusterScoped:
		namespaces = []string{metav1.NamespaceAll}
	case len(source.Namespaces) > 0:
		namespaces = source.Namespaces
	}
	for namespace := range sets.New(namespaces...) {
		f := newFollower(created, namespace, source.open(c, namespace))
		created.followers[namespace] = f
		c.progress = append(c.progress, &f.progress)
		c.unstarted = append(c.unstarted, f.run)
	}
	c.caches[key] = created
	c.added.Raise()
	return created
}

func (c *Cache[T]) name() string { return c.resource.GroupResource().String() }

// Get returns one object.
func (c *Cache[T]) Get(name types.NamespacedName) (T, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	object, ok := c.objects[name.Namespace][name.Name]
	return object, ok
}

// List returns the objects of one namespace, or of all for "", in no order.
func (c *Cache[T]) List(namespace string) []T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.listLocked(namespace)
}

func (c *Cache[T]) listLocked(namespace string) []T {
	if namespace != metav1.NamespaceAll {
		return slices.Collect(maps.Values(c.objects[namespace]))
	}
	var all []T
	for _, objects := range c.objects {
		all = slices.AppendSeq(all, maps.Values(objects))
	}
	return all
}

// State returns the least advanced state among the watched namespaces.
func (c *Cache[T]) State() State {
	least := Live
	for _, f := range c.followers {
		least = min(least, f.state())
	}
	return least
}

// OnChange calls handler for the objects that are there, then after every change. For
// a new object old is nil, and for a deleted one current is. An object that was
// replaced by another of its name is deleted first. Handlers may read any cache, but
// must not block or add handlers.
func (c *Cache[T]) OnChange(handler func(old, current T)) {
	c.notifying.Lock()
	defer c.notifying.Unlock()
	c.handlers = append(c.handlers, handler)
	var none T
	for _, object := range c.List(metav1.NamespaceAll) {
		handler(none, object)
	}
}

// OnState calls handler whenever State may have changed.
func (c *Cache[T]) OnState(handler func()) {
	c.notifying.Lock()
	defer c.notifying.Unlock()
	c.stateHandlers = append(c.stateHandlers, handler)
}

// put stores an object, or with a nil object removes one.
func (c *Cache[T]) put(name types.NamespacedName, current T) {
	c.notifying.Lock()
	defer c.notifying.Unlock()
	var none T
	old, existed := c.Get(name)
	if existed && current != none && old.GetUID() != current.GetUID() {
		c.change(name, old, none)
		old = none
	}
	if old != current {
		c.change(name, old, current)
	}
}

func (c *Cache[T]) change(name types.NamespacedName, old, current T) {
	var none T
	c.mu.Lock()
	if current == none {
		nested.Delete(c.objects, name.Namespace, name.Name)
	} else {
		nested.Put(c.objects, name.Namespace, name.Name, current)
	}
	for index := range c.indexes {
		index.reindexLocked(old, current)
	}
	c.mu.Unlock()
	for _, handler := range c.handlers {
		handler(old, current)
	}
}
