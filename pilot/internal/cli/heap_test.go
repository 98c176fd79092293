package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"testing"
	"time"
)

func TestALargerHeapGetsLessRoomForGarbage(t *testing.T) {
	for mib, want := range map[uint64]int{0: 100, 4: 100, 8: 50, 60: 16, 160: 10, 4096: 7} {
		if got := gcPercent(mib << 20); got != want {
			t.Errorf("%d MiB live: GOGC %d, want %d", mib, got, want)
		}
	}
}

func TestTheCollectorsPaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	running.Go(func() { trimHeap(ctx) })

	collectUntil := func(reached func(percent uint64) bool) {
		t.Helper()
		pace := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for metrics.Read(pace); !reached(pace[0].Value.Uint64()); metrics.Read(pace) {
			if ctx.Err() != nil {
				t.Fatalf("GOGC stays at %d", pace[0].Value.Uint64())
			}
			runtime.GC()
		}
	}
	fleet := make([]byte, 256<<20)
	collectUntil(func(percent uint64) bool { return percent == leastGCPercent })
	runtime.KeepAlive(fleet)
	collectUntil(func(percent uint64) bool { return percent > leastGCPercent })
}

func TestGOGCKeepsThePaceThatItStates(t *testing.T) {
	t.Setenv("GOGC", "100")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if trimHeap(ctx); ctx.Err() != nil {
		t.Error("the collector was tuned although GOGC is set")
	}
}
