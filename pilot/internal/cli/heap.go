package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The garbage that may pile up between collections is a sixth of the live heap, within these bounds.
const (
	leastSlack = 4 << 20
	mostSlack  = 16 << 20
	// leastGCPercent outweighs mostSlack, to keep collections of a very large heap from coming too close together.
	leastGCPercent = 7
)

// trimHeap tunes the garbage collector until ctx ends, unless GOGC does. Go lets a heap
// double, but a large one is mostly the fleet itself, and probing makes little garbage.
func trimHeap(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for percent := 100; ; {
		// The heap can double within a second of the start, so the pace is set after every collection.
		collected := make(chan struct{})
		runtime.AddCleanup(new(*int), func(done chan struct{}) { close(done) }, collected)
		select {
		case <-ctx.Done():
			return
		case <-collected:
		}
		metrics.Read(live)
		// Setting it stops every goroutine for a moment.
		if next := gcPercent(live[0].Value.Uint64()); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}

func gcPercent(liveBytes uint64) int {
	slack := min(max(liveBytes/6, leastSlack), mostSlack)
	return max(int(100*slack/max(liveBytes, slack)), leastGCPercent)
}
