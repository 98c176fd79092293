package dial

import (
	"maps"
	"sync"
	"time"
)

// sweepEvery is how often an expiring map that is in use drops what has expired.
const sweepEvery = 10 * time.Second

// Expiring is a bounded map whose values last until a stated time. The zero value is empty.
//
// When it is full it takes no new key. Targets are probed in turn, so dropping the
// least recently used would always drop the one that is needed next.
type Expiring[K comparable, V any] struct {
	mu      sync.Mutex
	values  map[K]expiringValue[V]
	sweepAt time.Time
}

type expiringValue[V any] struct {
	value V
	until time.Time
}

// Get returns a value that has not expired.
func (e *Expiring[K, V]) Get(key K) (value V, found bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if held := e.values[key]; time.Now().Before(held.until) {
		return held.value, true
	}
	return value, false
}

// Put stores a value, unless its key is new and the map holds limit values.
func (e *Expiring[K, V]) Put(key K, value V, until time.Time, limit int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if now := time.Now(); now.After(e.sweepAt) {
		maps.DeleteFunc(e.values, func(_ K, held expiringValue[V]) bool { return now.After(held.until) })
		e.sweepAt = now.Add(sweepEvery)
	}
	if e.values == nil {
		e.values = map[K]expiringValue[V]{}
	}
	if _, replaces := e.values[key]; replaces || len(e.values) < limit {
		e.values[key] = expiringValue[V]{value, until}
	}
}
