package recent

import "testing"

func TestEqualValuesAreSharedAndThoseOfOneHashAreNotConfused(t *testing.T) {
	values := Values[*string]{Limit: 2}
	share := func(text string, hash uint64) *string {
		return values.Share(&text, hash, func(held, given *string) bool { return held != nil && *held == *given })
	}
	first := share("a", 0)
	share("b", 1)
	if again := share("a", 0); again != first || *again != "a" {
		t.Errorf("got %q at %p, want the copy at %p", *again, again, first)
	}
	if got := *share("c", 2); got != "c" {
		t.Errorf("got %q, want c", got)
	}
}
