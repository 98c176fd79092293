package kube

import (
	"encoding/json"

	"go.uber.org/atomic"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// written is a resource that has a place in the write queue.
type written struct {
	kind *status.Kind
	// keepsAll is that of the cache which the queue reads.
	keepsAll *atomic.Bool
}

// Writes returns the resource's place in the write queue, the same for every caller.
func (c *Cache[T]) Writes(queue *status.Queue) *status.Kind {
	c.cluster.mu.Lock()
	known, registered := c.cluster.writes[c.resource.GroupResource()]
	kind := known.kind
	if !registered {
		kind = status.Register(queue, status.Source[T]{Resource: c.resource, Get: c.Get, Status: c.status})
		c.cluster.writes[c.resource.GroupResource()] = written{kind, &c.keepsAll}
	}
	c.cluster.mu.Unlock()
	if registered {
		return kind
	}
	var none T
	c.OnChange(func(old, current T) {
		if current == none {
			kind.Deleted(api.NameOf(old), old.GetUID())
		} else {
			kind.Observe(api.NameOf(current))
		}
	})
	return kind
}

// WritesOf is Writes for a host program, and any resource. One that has no place yet is watched
// for its metadata and status alone. The host may read any annotation, so all are kept from now on.
func (c *Cluster) WritesOf(queue *status.Queue, resource schema.GroupVersionResource, clusterScoped bool) *status.Kind {
	c.mu.Lock()
	known, registered := c.writes[resource.GroupResource()]
	c.mu.Unlock()
	if registered {
		known.keepsAll.Store(true)
		return known.kind
	}
	return Watch(c, Source[*unstructured.Unstructured, *unstructured.Unstructured]{
		Resource:      resource,
		ClusterScoped: clusterScoped,
		keepsAll:      true,
		Trim: func(object *unstructured.Unstructured) *unstructured.Unstructured {
			delete(object.Object, "spec")
			return object
		},
		Status: func(object *unstructured.Unstructured) ([]byte, error) { return json.Marshal(object.Object["status"]) },
	}).Writes(queue)
}
