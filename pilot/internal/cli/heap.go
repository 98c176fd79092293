package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// The garbage that may pile up between collections is a third of the live heap, within these bounds.
const (
	leastSlack = 6 << 20
	mostSlack  = 24 << 20
	// leastGCPercent outweighs mostSlack, to keep collections of a very large heap from coming too close together.
	leastGCPercent = 10
)

// trimHeap tunes the garbage collector until ctx ends, unless GOGC does. Go lets a heap
// double, but a large one is mostly the fleet itself, and probing makes little garbage.
func trimHeap(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	for current := gcPercent(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		metrics.Read(live)
		if wanted := gcPercent(live[0].Value.Uint64()); wanted != current {
			current = wanted
			debug.SetGCPercent(current)
		}
	}
}

func gcPercent(liveBytes uint64) int {
	slack := min(max(liveBytes/3, leastSlack), mostSlack)
	return max(int(100*slack/max(liveBytes, slack)), leastGCPercent)
}
