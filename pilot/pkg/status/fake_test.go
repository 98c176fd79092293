package status

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// fataler is what *testing.T and *rapid.T have in common.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

type object struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            Fields `json:"status"`
}

type write struct {
	name    string
	section section
	at      time.Time
}

// world is a Queue on an API server in memory, with a cache that can lag. Unlike
// client-go's fake, it checks preconditions. It must live in a synctest bubble.
type world struct {
	t     fataler
	queue *Queue
	kind  *Kind
	stop  func()

	mu       sync.Mutex
	version  int
	objects  map[string]*object
	cache    map[string]*object
	lagging  bool
	latency  time.Duration
	inFlight map[string]int
	overlaps int
	// fault may fail a request; patch is nil for a read. loseReply fails writes after they took effect.
	fault     func(name string, patch []byte) error
	loseReply bool
	// retype is what caching does to a status.
	retype   func([]byte) []byte
	requests int
	writes   []write
}

func newWorld(t fataler, options Options) *world {
	w := &world{t: t, objects: map[string]*object{}, cache: map[string]*object{}, inFlight: map[string]int{}, latency: time.Millisecond}
	var err error
	if w.queue, err = newQueue(w, options); err != nil {
		t.Fatalf("new queue: %v", err)
	}
	w.kind = Register(w.queue, Source[*object]{
		Resource: schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "things"},
		Get: func(name types.NamespacedName) (*object, bool) {
			w.mu.Lock()
			defer w.mu.Unlock()
			o, ok := w.cache[name.Name]
			return o, ok
		},
		Status: func(o *object) ([]byte, error) {
			encoded, err := json.Marshal(o.Status)
			if w.retype != nil {
				encoded = w.retype(encoded)
			}
			return encoded, err
		},
	})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = w.queue.Run(ctx) })
	w.stop = func() { cancel(); running.Wait() }
	return w
}

// nameOf puts the objects whose requests hang in a namespace of their own.
func nameOf(name string) types.NamespacedName {
	if strings.HasPrefix(name, "hanging") {
		return types.NamespacedName{Namespace: strings.TrimRight(name, "0123456789"), Name: name}
	}
	return types.NamespacedName{Namespace: "ns", Name: name}
}

func (w *world) with(change func()) {
	w.mu.Lock()
	change()
	w.mu.Unlock()
	w.deliver()
}

// deliver brings the cache up to date, unless it is lagging.
func (w *world) deliver() {
	w.mu.Lock()
	before := w.cache
	if !w.lagging {
		w.cache = maps.Clone(w.objects)
	}
	after := w.cache
	w.mu.Unlock()
	for name, old := range before {
		if now := after[name]; now == nil || now.UID != old.UID {
			w.kind.Deleted(nameOf(name), old.UID)
		}
	}
	for name, now := range after {
		if before[name] != now {
			w.kind.Observe(nameOf(name))
		}
	}
}

func (w *world) storeLocked(o object) {
	w.version++
	o.ResourceVersion = strconv.Itoa(w.version)
	w.objects[o.Name] = &o
}

func (w *world) create(name string) (uid types.UID) {
	w.with(func() {
		uid = types.UID(name + "-" + strconv.Itoa(w.version))
		w.storeLocked(object{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: uid, Generation: 1}})
	})
	return uid
}

// edit changes an object as another writer would.
func (w *world) edit(name string, change func(*object)) {
	w.with(func() {
		o := *w.objects[name]
		o.Status = Fields{}
		maps.Copy(o.Status, w.objects[name].Status)
		change(&o)
		w.storeLocked(o)
	})
}

func (w *world) setField(name, field, value string) {
	w.edit(name, func(o *object) { o.Status[field] = json.RawMessage(value) })
}

func (w *world) request(name string, patch []byte) error {
	w.mu.Lock()
	latency, fault := w.latency, w.fault
	w.requests++
	if w.inFlight[name]++; w.inFlight[name] > 1 {
		w.overlaps++
	}
	w.mu.Unlock()
	if strings.HasPrefix(name, "hanging") {
		latency = requestTimeout
	}
	time.Sleep(latency)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inFlight[name]--
	if fault != nil {
		return fault(name, patch)
	}
	return nil
}

func (w *world) hangUp() {}

func (w *world) get(_ context.Context, resource schema.GroupVersionResource, name types.NamespacedName) (*snapshot, error) {
	if err := w.request(name.Name, nil); err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.objects[name.Name] == nil {
		return nil, apierrors.NewNotFound(resource.GroupResource(), name.Name)
	}
	return replyOf(w.objects[name.Name])
}

func (w *world) patch(_ context.Context, resource schema.GroupVersionResource, name types.NamespacedName, of section, patch []byte) (*snapshot, error) {
	var sent object
	if err := json.Unmarshal(patch, &sent); err != nil {
		return nil, err
	}
	if err := w.request(name.Name, patch); err != nil {
		return nil, err
	}
	defer w.deliver()
	w.mu.Lock()
	defer w.mu.Unlock()
	have := w.objects[name.Name]
	if have == nil {
		return nil, apierrors.NewNotFound(resource.GroupResource(), name.Name)
	}
	if sent.ResourceVersion != "" && sent.ResourceVersion != have.ResourceVersion {
		return nil, apierrors.NewConflict(resource.GroupResource(), name.Name, errors.New("modified"))
	}
	o := *have
	o.Status = Fields{}
	maps.Copy(o.Status, have.Status)
	if of == statusSection {
		maps.Copy(o.Status, sent.Status)
	} else {
		var changes struct {
			Metadata struct{ Labels, Annotations map[string]*string }
		}
		if err := json.Unmarshal(patch, &changes); err != nil {
			return nil, err
		}
		o.Labels, o.Annotations = patched(o.Labels, changes.Metadata.Labels), patched(o.Annotations, changes.Metadata.Annotations)
	}
	w.storeLocked(o)
	w.writes = append(w.writes, write{name.Name, of, time.Now()})
	if w.loseReply {
		return nil, errors.New("connection reset")
	}
	return replyOf(w.objects[name.Name])
}

func replyOf(o *object) (*snapshot, error) {
	body, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	return decodeSnapshot(bytes.NewReader(body))
}

func patched(stored map[string]string, changes map[string]*string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, stored)
	for key, value := range changes {
		if delete(result, key); value != nil {
			result[key] = *value
		}
	}
	return result
}

// want returns a value that sets one condition.
func want(uid types.UID, conditionType, message string) Value {
	return Value{UID: uid, Merger: Conditions{Set: []Condition{{Type: conditionType, Status: "True", Reason: "Because", Message: message}}}}
}

// after lets time pass and the queue come to rest.
func after(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) field(name, field string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return string(w.objects[name].Status[field])
}

// message returns the message of a stored condition, or "" if there is none.
func (w *world) message(name, conditionType string) string {
	list, err := decodeConditions(json.RawMessage(w.field(name, "conditions")))
	if err != nil {
		w.t.Fatalf("stored conditions: %v", err)
	}
	if at := slices.IndexFunc(list, ofType(conditionType)); at >= 0 {
		return list[at].Message
	}
	return ""
}

func (w *world) expect(name, conditionType, message string) {
	w.t.Helper()
	if got := w.message(name, conditionType); got != message {
		w.t.Fatalf("%s of %s is %q, want %q", conditionType, name, got, message)
	}
}

func (w *world) written() []write {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.writes)
}

func (w *world) expectWrites(count int) {
	w.t.Helper()
	if got := len(w.written()); got != count {
		w.t.Fatalf("%d writes, want %d", got, count)
	}
}

// failWith fails every request with err, or with nil none.
func (w *world) failWith(err error) {
	w.with(func() { w.fault = func(string, []byte) error { return err } })
}

func (w *world) requested() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.requests
}

func (w *world) tableSize() int {
	w.queue.mu.Lock()
	defer w.queue.mu.Unlock()
	return len(w.kind.entries)
}
