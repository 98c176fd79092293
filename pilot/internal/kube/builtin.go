package kube

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

// Builtin is a Source for a resource of Kubernetes itself, or of its Gateway API.
type Builtin[Raw any, T Object] struct {
	Resource      schema.GroupVersionResource
	ClusterScoped bool
	Namespaces    []string
	FieldSelector string
	LabelSelector string
	Trim          func(*Raw) T
	// Status returns an object's status as JSON. Only Writes needs it.
	Status func(T) ([]byte, error)
}

// WatchBuiltin is Watch for a Builtin.
func WatchBuiltin[Raw any, T Object, Pointer interface {
	*Raw
	metav1.Object
}](c *Cluster, source Builtin[Raw, T]) *Cache[T] {
	return Watch(c, Source[Pointer, T]{
		Resource:      source.Resource,
		ClusterScoped: source.ClusterScoped,
		Namespaces:    source.Namespaces,
		Trim:          func(object Pointer) T { return source.Trim(object) },
		Status:        source.Status,
		Open: func(namespace string) cache.ListerWatcher {
			return c.API.ListWatch(source.Resource, namespace, source.FieldSelector, source.LabelSelector)
		},
	})
}
