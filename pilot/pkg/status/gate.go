package status

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/backoff"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	firstPause    = 100 * time.Millisecond
	maxPause      = 2 * time.Second
	maxRetryAfter = 5 * time.Minute
)

// gate stops all writes while the API server is away or asks for a pause, so that
// a long backlog does not hammer it.
type gate struct {
	log *slog.Logger
	// answers counts the writes that the API server took.
	answers atomic.Uint64

	mu       sync.Mutex
	opensAt  time.Time
	closings int // in a row
}

// pass waits until the gate is open. It returns false if ctx ended first.
func (g *gate) pass(ctx context.Context) bool {
	for g.remaining() > 0 && ctx.Err() == nil {
		wake.Sleep(ctx, g.remaining())
	}
	return ctx.Err() == nil
}

func (g *gate) remaining() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Until(g.opensAt)
}

// close pauses for retryAfter, or longer if the gate keeps closing.
func (g *gate) close(cause error, retryAfter time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	if g.closings == 0 {
		g.log.Warn("the API server is not taking writes; status is kept and will be stored", "error", cause)
	}
	// Requests that were in flight together fail together, and count once.
	if !now.Before(g.opensAt) {
		g.closings++
	}
	pause := max(backoff.Delay(g.closings, firstPause, maxPause), min(retryAfter, maxRetryAfter))
	if opensAt := now.Add(pause); opensAt.After(g.opensAt) {
		g.opensAt = opensAt
	}
}

// answered notes that the API server took a write.
func (g *gate) answered() {
	g.answers.Add(1)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closings > 0 && !time.Now().Before(g.opensAt) {
		g.closings = 0
		g.log.Info("the API server is taking writes again")
	}
}
