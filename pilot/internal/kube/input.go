package kube

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Input is a cache that the evaluations of a Worklist read. Whatever reads it through the
// functions below is evaluated again when what it has read changes, or the cache's State does.
type Input[T Object] struct {
	Work interface {
		Read(input any)
		Touch(input any)
	}
	// Open is not called before the first read, so a mesh that has no use for a resource
	// needs neither the memory nor the permission.
	Open func() *Cache[T]
	// Same, if it is set, tells the changes that no evaluation can see.
	Same func(old, current T) bool
	// Check is told, before each read, how far the answer can be trusted.
	Check func(namespace string, state State)
}

// ByKey returns a function that gives the cache to an evaluation which needs only the objects that have a key.
func ByKey[K comparable, T Object](in Input[T], keys func(T) []K) func(namespace string, key K) *Cache[T] {
	type part struct {
		of  *Input[T]
		key K
	}
	open := sync.OnceValue(func() *Cache[T] {
		cache := in.Open()
		cache.OnState(func() { in.Work.Touch(&in) })
		cache.OnChange(func(old, current T) {
			var none T
			versions := slices.DeleteFunc([]T{old, current}, func(object T) bool { return object == none })
			if len(versions) == 2 && in.Same != nil && in.Same(old, current) {
				return
			}
			for _, object := range versions {
				for _, key := range keys(object) {
					in.Work.Touch(part{&in, key})
				}
			}
		})
		return cache
	})
	return func(namespace string, key K) *Cache[T] {
		cache := open()
		in.Work.Read(&in)
		in.Work.Read(part{&in, key})
		in.Check(namespace, cache.State())
		return cache
	}
}

// ByName returns a function that gives one object, or nil.
func (in Input[T]) ByName() func(types.NamespacedName) T {
	read := ByKey(in, func(object T) []types.NamespacedName { return []types.NamespacedName{api.NameOf(object)} })
	return func(name types.NamespacedName) T {
		object, _ := read(name.Namespace, name).Get(name)
		return object
	}
}

// ByNamespace returns a function that gives the objects of a namespace.
func (in Input[T]) ByNamespace() func(string) []T {
	read := ByKey(in, func(object T) []string { return []string{object.GetNamespace()} })
	return func(namespace string) []T { return read(namespace, namespace).List(namespace) }
}

// ByIndex returns a function that finds objects by the names of others, to which they refer.
func (in Input[T]) ByIndex(names func(T) []types.NamespacedName) func(types.NamespacedName) []T {
	read := ByKey(in, names)
	index := sync.OnceValue(func() *Index[types.NamespacedName, T] { return NewIndex(in.Open(), names) })
	return func(name types.NamespacedName) []T {
		read(name.Namespace, name)
		return index().Get(name)
	}
}
