package sockets

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

// outcomes plays steps on a context: 0 adds a function, 1 ends the context, and any other stops a function.
// It returns what each stop said, and then whether each function ran.
func outcomes(t *testing.T, steps []int, wrap func(context.Context) context.Context) (said []bool) {
	faketime.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		ctx = wrap(ctx)
		var stops []func() bool
		ran := make([]bool, len(steps))
		for i, step := range steps {
			switch {
			case step == 1:
				cancel()
			case step == 0 || len(stops) == 0:
				stops = append(stops, AfterFunc(ctx, func() { ran[i] = true }))
			default:
				said = append(said, stops[step%len(stops)]())
			}
		}
		cancel()
		synctest.Wait()
		said = append(said, ran...)
	})
	return said
}

func TestAReusableContextEndsAsAnyOther(t *testing.T) {
	rapid.Check(t, func(draws *rapid.T) {
		steps := rapid.SliceOf(rapid.SampledFrom([]int{0, 0, 0, 1, 2, 3, 4, 5, 6, 7})).Draw(draws, "steps")
		if got, want := outcomes(t, steps, Reusable), outcomes(t, steps, func(ctx context.Context) context.Context { return ctx }); !slices.Equal(got, want) {
			draws.Fatalf("got %v, want %v", got, want)
		}
	})
}
