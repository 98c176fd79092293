package gatewayapi

import (
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

func TestAStormOfRoutesCostsFewEvaluationsAndTheLastComesPromptly(t *testing.T) {
	for name, c := range map[string]struct {
		gap, stall, lands time.Duration
		// least counts the first evaluation, the last, and those that the slow pace adds.
		least int64
	}{
		"steady":           {gap: 5 * time.Millisecond, lands: firstQuiet, least: 2},
		"slow with stalls": {gap: 60 * time.Millisecond, stall: 600 * time.Millisecond, lands: 8 * firstQuiet, least: 5},
	} {
		t.Run(name, func(t *testing.T) {
			faketime.Test(t, func(t *testing.T) {
				var routes, shown, evaluations atomic.Int64
				all := storms{}
				for routes.Load() < 1000 {
					count := routes.Inc()
					all.changed(ref{kind: kindGateway}, func() {
						evaluations.Inc()
						shown.Store(routes.Load())
					})
					time.Sleep(c.gap)
					if count == 1 && shown.Load() != 1 {
						t.Error("the first change had to wait")
					}
					if count%40 == 1 {
						time.Sleep(c.stall)
					}
				}
				time.Sleep(c.lands)
				synctest.Wait()
				if shown.Load() != 1000 || evaluations.Load() < c.least || evaluations.Load() > 15 {
					t.Errorf("%d evaluations left the count at %d, want %d to 15 and 1000", evaluations.Load(), shown.Load(), c.least)
				}
				time.Sleep(stormGap)
				all.forgetOver()
				if len(all) > 0 {
					t.Error("a storm that is over is remembered")
				}
			})
		})
	}
}
