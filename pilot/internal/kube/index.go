package kube

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api/nested"
)

// Index finds a cache's objects by keys that are computed from them.
type Index[K comparable, T Object] struct {
	cache *Cache[T]
	keys  func(T) []K
	// objects is guarded by cache.mu, and so is never behind the cache.
	objects map[K]map[T]struct{}
}

// reindexer is an Index with keys of any type.
type reindexer[T Object] interface{ reindexLocked(old, current T) }

// NewIndex indexes c. The function keys must be pure.
func NewIndex[K comparable, T Object](c *Cache[T], keys func(T) []K) *Index[K, T] {
	index := &Index[K, T]{cache: c, keys: keys, objects: map[K]map[T]struct{}{}}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.indexes[index] = struct{}{}
	var none T
	for _, object := range c.listLocked(metav1.NamespaceAll) {
		index.reindexLocked(none, object)
	}
	return index
}

// Close removes the index from its cache. It finds nothing afterwards.
func (i *Index[K, T]) Close() {
	i.cache.mu.Lock()
	defer i.cache.mu.Unlock()
	delete(i.cache.indexes, i)
	i.objects = nil
}

func (i *Index[K, T]) reindexLocked(old, current T) {
	var none T
	if old != none {
		for _, key := range i.keys(old) {
			nested.Delete(i.objects, key, old)
		}
	}
	if current != none {
		for _, key := range i.keys(current) {
			nested.Put(i.objects, key, current, struct{}{})
		}
	}
}

// Get returns the objects that have key, in no order.
func (i *Index[K, T]) Get(key K) []T {
	i.cache.mu.RLock()
	defer i.cache.mu.RUnlock()
	return slices.Collect(maps.Keys(i.objects[key]))
}
