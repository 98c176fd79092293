package topology

import (
	"fmt"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/faketime"
)

func TestEachDrainEndsAtItsOwnTimeWithNoChangeOfAnObject(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		drain := func(hours int) string {
			return fmt.Sprintf("%s: work, %s: '%s'", api.Drain, api.DrainUntil, time.Now().Add(time.Duration(hours)*time.Hour).UTC().Format(time.RFC3339))
		}
		const entry = "{metadata: {name: %s, annotations: {" + api.OptIn + ": 'true', %s}}, spec: {labels: {app: %s}}}"
		f := newFleet(t).run()
		f.service("{metadata: {name: s, annotations: {" + drain(3) + "}}, spec: {workloadSelector: {labels: {app: pay}}}}")
		f.group("{metadata: {name: g, annotations: {" + drain(2) + "}}, spec: {metadata: {labels: {app: pay}}}}")
		f.entry(entry, "e", drain(1)+", "+api.DrainedBy+": ops", "pay")
		f.entry(entry, "extended", drain(1), "other")
		f.entry(entry, "extended", drain(9), "other")
		f.entry(entry, "unreadable", api.Drain+": '', "+api.DrainUntil+": tonight", "other")
		f.settle()
		for _, want := range []string{
			"drained: work (by ops, until 2000-01-01T01:00:00Z)",
			"drained with WorkloadGroup g: work (until 2000-01-01T02:00:00Z)",
			"drained with ServiceEntry s: work (until 2000-01-01T03:00:00Z)",
			"",
		} {
			if got := f.target("e").Drain; got != want {
				t.Errorf("at %s the drain is %q, want %q", time.Now(), got, want)
			}
			time.Sleep(time.Hour)
		}
		for _, name := range []string{"extended", "unreadable"} {
			if f.target(name).Drain == "" {
				t.Errorf("the drain of %s has ended", name)
			}
		}
	})
}

func TestAServiceIsHandedOnAgainWhenItsDrainEnds(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		f := newFleet(t)
		var times atomic.Int32
		f.options.Service = func(api.Key, *api.Service) { times.Inc() }
		f.run()
		for _, until := range []string{"01", "02"} {
			f.group(group("g", "pilot-status/drain: work, pilot-status/drain-until: '2000-01-01T"+until+":00:00Z'", ""))
		}
		f.settle()
		times.Store(0)
		for _, want := range []int32{0, 1, 1} {
			time.Sleep(time.Hour)
			if times.Load() != want {
				t.Errorf("by %s it is handed on %d times, want %d", time.Now(), times.Load(), want)
			}
		}
	})
}
