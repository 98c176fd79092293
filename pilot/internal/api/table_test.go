package api

import (
	"maps"
	"testing"

	"pgregory.net/rapid"
)

func TestATableHoldsWhatAMapWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table Table[int]
		want := map[Key]int{}
		names := rapid.SampledFrom([]string{"", "a", "b"})
		for value := range rapid.IntRange(0, 60).Draw(t, "steps") {
			key := Key{rapid.SampledFrom([]Kind{KindEntry, KindGroup}).Draw(t, "kind"), names.Draw(t, "namespace"), names.Draw(t, "name")}
			if got := table.Get(key); got != want[key] {
				t.Fatalf("%v has %d, want %d", key, got, want[key])
			}
			if rapid.Bool().Draw(t, "put") {
				table.Put(key, value+1)
				want[key] = value + 1
			} else {
				table.Delete(key)
				delete(want, key)
			}
		}
		if got := maps.Collect(table.All()); !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		for key := range table.All() {
			table.Delete(key)
		}
		if len(table.byName) > 0 {
			t.Fatalf("an empty table keeps %v", table.byName)
		}
	})
}
