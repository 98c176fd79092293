// Package wake lets one goroutine tell another that there is work, and wait for that or for time to pass.
package wake

import (
	"context"
	"time"
)

// Signal wakes the goroutine that receives from it. Raises that come before it has looked count as one.
type Signal chan struct{}

// NewSignal returns a Signal that has not been raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait returns when s is raised or the time is up. It returns false if ctx has ended.
func (s Signal) Wait(ctx context.Context, longest time.Duration) bool {
	select {
	case <-s:
	case <-time.After(longest):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep returns when the time is up. It returns false, and early, if ctx has ended.
func Sleep(ctx context.Context, pause time.Duration) bool { return Signal(nil).Wait(ctx, pause) }
