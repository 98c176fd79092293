package peers

import "testing"

func TestOnlyThePeerThatLastReachedATargetOrAllOfThemCanMissIt(t *testing.T) {
	disputed := Opinions{}.With(Opinion{ReachedBy: "a"}).With(Opinion{ReachedBy: "b"})
	for _, c := range []struct {
		next   Opinion
		misses int
	}{
		{Opinion{Abstained: true}, 0},
		{Opinion{Abstained: true, FailedFor: []string{"a"}}, 0},
		{Opinion{Abstained: true, FailedFor: []string{"b"}}, 1},
		{Opinion{FailedFor: []string{"a", "c"}}, 1},
	} {
		if got := disputed.With(c.next).Misses; got != c.misses {
			t.Errorf("%+v counts as %d misses, want %d", c.next, got, c.misses)
		}
	}
}
