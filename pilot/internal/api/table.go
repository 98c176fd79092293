package api

import "iter"

// Table is a map by Key, for use where there is a value for every entry. It holds each kind and
// namespace once, and so takes half the memory. The zero value is empty and ready for use.
type Table[V any] struct {
	// byName is keyed by keys without a Name.
	byName map[Key]map[string]V
}

func (k Key) unnamed() Key { return Key{Kind: k.Kind, Namespace: k.Namespace} }

// Get returns the value of a key, or the zero V if there is none.
func (t *Table[V]) Get(key Key) V { return t.byName[key.unnamed()][key.Name] }

// Put sets the value of a key.
func (t *Table[V]) Put(key Key, value V) {
	if t.byName == nil {
		t.byName = map[Key]map[string]V{}
	}
	if t.byName[key.unnamed()] == nil {
		t.byName[key.unnamed()] = map[string]V{}
	}
	t.byName[key.unnamed()][key.Name] = value
}

// Delete removes a key.
func (t *Table[V]) Delete(key Key) {
	values := t.byName[key.unnamed()]
	if delete(values, key.Name); len(values) == 0 {
		delete(t.byName, key.unnamed())
	}
}

// All gives the keys and their values, in no order.
func (t *Table[V]) All() iter.Seq2[Key, V] {
	return func(yield func(Key, V) bool) {
		for key, values := range t.byName {
			for name, value := range values {
				if key.Name = name; !yield(key, value) {
					return
				}
			}
		}
	}
}
