package kube

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	"go.uber.org/atomic"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Object is a pointer to a cached object.
type Object interface {
	comparable
	metav1.Object
}

// State says how far a cache can be trusted.
type State uint8

const (
	// Loading means that objects may be missing: conclude nothing from their absence.
	Loading State = iota
	// Off means that the resource is not served, or may not be read.
	Off
	// Live means that the cache is complete. It may still be behind: see Cluster.Stale.
	Live
)

// Source says how to watch one resource, whose objects arrive as Raw and are kept as T.
type Source[Raw, T Object] struct {
	Resource      schema.GroupVersionResource
	ClusterScoped bool
	// Namespaces, if there are any, replace the Cluster's.
	Namespaces []string
	// Required makes it fatal not to be allowed to read the resource at the start.
	Required bool
	Open     func(namespace string) cache.ListerWatcher
	// Trim reduces an object to what is used, and may modify it. Managed fields, and annotations
	// that are neither ours nor Istio's, are gone by then. Use Whole to keep the rest.
	Trim func(Raw) T
	// Status returns an object's status as JSON. Only Writes needs it.
	Status func(T) ([]byte, error)

	keepsAll bool
}

// Client is the part of a typed or dynamic client that a cache needs. L is its list type.
type Client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// From returns what a Source opens, given a client.
func From[L runtime.Object](client Client[L]) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: client.Watch,
	}
}

// Whole is the Trim that keeps an object as it is.
func Whole[T Object](object T) T { return object }

// Cache holds the objects of one resource.
type Cache[T Object] struct {
	cluster  *Cluster
	resource schema.GroupVersionResource
	required bool
	open     func(namespace string) cache.ListerWatcher
	trim     func(runtime.Object) (T, bool)
	status   func(T) ([]byte, error)
	// keepsAll is set once a host program may read annotations of its own.
	keepsAll atomic.Bool

	// notifying is held from a change until its handlers have returned, so that they
	// see changes one at a time and in order.
	notifying     sync.Mutex
	handlers      []func(old, current T)
	stateHandlers []func()

	mu       sync.RWMutex
	objects  map[string]map[string]T // by namespace, then name
	indexes  map[reindexer[T]]struct{}
	progress map[string]progress // by watched namespace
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
		cluster:  c,
		resource: source.Resource,
		required: source.Required,
		open:     source.Open,
		status:   source.Status,
		objects:  map[string]map[string]T{},
		indexes:  map[reindexer[T]]struct{}{},
		progress: map[string]progress{},
	}
	created.keepsAll.Store(source.keepsAll)
	c.metrics.relists.WithLabelValues(created.name())
	created.trim = trimmer(source.Trim, created.keepsAll.Load)
	namespaces := c.namespaces
	if len(source.Namespaces) > 0 {
		namespaces = source.Namespaces
	}
	for _, namespace := range namespaces {
		if source.ClusterScoped {
			namespace = metav1.NamespaceAll
		}
		created.progress[namespace] = progress{state: Loading}
	}
	c.caches[key] = created
	c.unstarted = append(c.unstarted, created)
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
	c.mu.RLock()
	defer c.mu.RUnlock()
	least := Live
	for _, p := range c.progress {
		least = min(least, p.state)
	}
	return least
}

// StateIn returns the state of one of the Source's Namespaces.
func (c *Cache[T]) StateIn(namespace string) State { return c.progressOf(namespace).state }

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

// Either returns whichever of a handler's arguments is not nil, the current one first.
func Either[T Object](old, current T) T {
	var none T
	if current != none {
		return current
	}
	return old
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
		removeFrom(c.objects, name.Namespace, name.Name)
	} else {
		addTo(c.objects, name.Namespace, name.Name, current)
	}
	for index := range c.indexes {
		index.reindexLocked(old, current)
	}
	c.mu.Unlock()
	for _, handler := range c.handlers {
		handler(old, current)
	}
}

func (c *Cache[T]) setState(namespace string, state State) {
	c.notifying.Lock()
	defer c.notifying.Unlock()
	c.update(namespace, func(p *progress) { p.state = state })
	for _, handler := range c.stateHandlers {
		handler()
	}
}
