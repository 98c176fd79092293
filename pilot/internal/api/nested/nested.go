// Package nested keeps maps of maps and maps of counts, in which no inner map is empty and no count is zero.
package nested

// Put sets a value.
func Put[Outer, Inner comparable, V any](m map[Outer]map[Inner]V, outer Outer, inner Inner, value V) {
	if m[outer] == nil {
		m[outer] = map[Inner]V{}
	}
	m[outer][inner] = value
}

// Delete removes a value, if it is there.
func Delete[Outer, Inner comparable, V any](m map[Outer]map[Inner]V, outer Outer, inner Inner) {
	delete(m[outer], inner)
	if len(m[outer]) == 0 {
		delete(m, outer)
	}
}

// Add changes a count.
func Add[K comparable](counts map[K]int, key K, delta int) {
	counts[key] += delta
	if counts[key] == 0 {
		delete(counts, key)
	}
}
