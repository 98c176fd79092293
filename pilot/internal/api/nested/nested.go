// Package nested keeps maps of maps, in which no inner map is empty.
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
