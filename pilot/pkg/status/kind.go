package status

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Source is a cache of one kind's objects. It may lag behind the API server.
type Source[T metav1.Object] struct {
	Resource schema.GroupVersionResource
	Get      func(types.NamespacedName) (T, bool)
	// Status returns an object's status as JSON.
	Status func(T) ([]byte, error)
}

// Kind is one resource whose status a Queue stores.
type Kind struct {
	queue    *Queue
	resource schema.GroupVersionResource
	label    string
	cached   func(types.NamespacedName) *snapshot

	// Guarded by queue.mu.
	entries   map[types.NamespacedName]*entry
	producers int
	backlogs  map[backlogKey]*backlog
}

// Register adds a resource to q. Register each resource once, so that its producers
// share writes, and call Observe and Deleted as the source changes.
func Register[T metav1.Object](q *Queue, source Source[T]) *Kind {
	kind := &Kind{
		queue:    q,
		resource: source.Resource,
		label:    source.Resource.GroupResource().String(),
		entries:  map[types.NamespacedName]*entry{},
		backlogs: map[backlogKey]*backlog{},
	}
	kind.cached = func(name types.NamespacedName) *snapshot {
		object, ok := source.Get(name)
		if !ok {
			return nil
		}
		return &snapshot{Object: object, status: func() ([]byte, error) { return source.Status(object) }}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.kinds = append(q.kinds, kind)
	return kind
}

// Observe says that an object in the source has changed, by our write or another's.
func (k *Kind) Observe(name types.NamespacedName) {
	k.queue.mu.Lock()
	e := k.entries[name]
	if e != nil {
		e.observed = true
	}
	k.queue.mu.Unlock()
	if e != nil {
		k.queue.work.Add(e)
	}
}

// Deleted says that an object is gone, and drops every value for it.
func (k *Kind) Deleted(name types.NamespacedName, uid types.UID) {
	k.drop(name, func(_ int, v *Value) bool { return v.UID == uid })
}

func (k *Kind) drop(name types.NamespacedName, matches func(producer int, v *Value) bool) {
	k.queue.mu.Lock()
	e := k.entries[name]
	dropped := e != nil && e.dropLocked(matches)
	k.queue.mu.Unlock()
	if dropped {
		k.queue.work.Add(e)
	}
}

// Producer is one source of values for a Kind. Its methods never block on I/O and
// are safe for concurrent use.
type Producer struct {
	kind *Kind
	id   int
}

// Writer is a Producer, for code whose tests stand in for one.
type Writer interface {
	Set(types.NamespacedName, Value)
	Forget(types.NamespacedName)
}

// NewProducer adds a producer. Values are merged in the order in which their
// producers were added.
func (k *Kind) NewProducer() *Producer {
	k.queue.mu.Lock()
	defer k.queue.mu.Unlock()
	k.producers++
	return &Producer{kind: k, id: k.producers - 1}
}

// Set replaces this producer's value for an object. The queue stores it and keeps
// it stored until it is replaced or forgotten.
func (p *Producer) Set(name types.NamespacedName, value Value) {
	q := p.kind.queue
	q.mu.Lock()
	e := p.kind.entries[name]
	if e == nil {
		e = &entry{kind: p.kind, name: name}
		p.kind.entries[name] = e
	}
	e.setLocked(p.id, &value, time.Now())
	q.mu.Unlock()
	q.work.Add(e)
}

// Forget drops this producer's value for an object. What is stored stays stored.
func (p *Producer) Forget(name types.NamespacedName) {
	p.kind.drop(name, func(producer int, _ *Value) bool { return producer == p.id })
}
