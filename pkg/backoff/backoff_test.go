package backoff

import (
	"math"
	"testing"
	"time"
)

func TestADelayDoublesUpToItsLimit(t *testing.T) {
	for failures, want := range map[int]time.Duration{0: 0, 1: time.Second, 2: 2 * time.Second, 6: 32 * time.Second, 7: time.Minute, math.MaxInt: time.Minute} {
		got := Delay(failures, time.Second, time.Minute)
		if got != want {
			t.Errorf("after %d failures: %v, want %v", failures, got, want)
		}
		if jittered := Jitter(got); jittered < got/2 || jittered > got {
			t.Errorf("%v was jittered to %v", got, jittered)
		}
	}
}
