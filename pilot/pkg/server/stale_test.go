package server

import (
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

func TestAStaleReplicaGivesItsShareUpUnlessItIsCatchingUpAfterAnOutage(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		var stale, fenced, blind atomic.Bool
		go reportStale(t.Context(), stale.Load, fenced.Load, blind.Store)
		for i, step := range []struct {
			stale, fenced bool
			lasts         time.Duration
			blind         bool
		}{
			{true, true, time.Minute, false},
			{true, false, staleGrace - time.Second, false},
			{true, false, time.Second, true},
			{true, true, time.Minute, true},
			{false, false, time.Second, false},
		} {
			stale.Store(step.stale)
			fenced.Store(step.fenced)
			time.Sleep(step.lasts)
			if synctest.Wait(); blind.Load() != step.blind {
				t.Errorf("after step %d, %+v, blind is %v", i, step, blind.Load())
			}
		}
	})
}

func TestAResyncRunsWithoutItsSignalToo(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		s := &Server{loaded: make(chan struct{})}
		close(s.loaded)
		var runs atomic.Int64
		s.onSignal(func(func()) {}, func() { runs.Add(1) })
		go func() { _ = s.stages[0].run(t.Context()) }()
		if time.Sleep(2*resyncPeriod + time.Second); runs.Load() != 2 {
			t.Errorf("%d runs in two periods", runs.Load())
		}
	})
}
