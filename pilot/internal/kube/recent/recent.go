// Package recent lets many objects share one copy of a value that they have in common.
package recent

// Values holds the last value of each hash, so its size is bounded and a miss costs only the saving.
// It is not safe for concurrent use.
type Values[T any] struct {
	// Limit is the most values that are held, and must be positive.
	Limit int

	byHash []T
}

// Share returns a value that equals the given one. Neither may be modified afterwards.
// equal must accept the zero T as its first argument.
func (v *Values[T]) Share(given T, hash uint64, equal func(held, given T) bool) T {
	if v.byHash == nil {
		v.byHash = make([]T, v.Limit)
	}
	held := &v.byHash[hash%uint64(v.Limit)]
	if !equal(*held, given) {
		*held = given
	}
	return *held
}
