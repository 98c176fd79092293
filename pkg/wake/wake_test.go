package wake

import (
	"context"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

func TestRaisesCountAsOneAndAWaitEndsWithItsContext(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		signal := NewSignal()
		signal.Raise()
		signal.Raise()
		started := time.Now()
		for _, want := range []struct {
			at    time.Duration
			alive bool
		}{{0, true}, {time.Minute, true}, {90 * time.Second, false}} {
			if alive := signal.Wait(ctx, time.Minute); alive != want.alive || time.Since(started) != want.at {
				t.Errorf("got %t at %v, want %+v", alive, time.Since(started), want)
			}
		}
	})
}
