package bench

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/monitor"
	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
)

const (
	// fleetMiB is the memory that 50,000 entries may take without kept connections.
	fleetMiB = 550
	// keptKiB is the memory that a kept connection may take. With one for each, 50,000 entries fit the chart's 1 GiB.
	keptKiB = 9
)

// BenchmarkScale grows one fleet at the defaults. BENCH_ENTRIES overrides its sizes. At last half of the
// fleet fails, under a replica that keeps no connections.
func BenchmarkScale(b *testing.B) {
	sizes := cmp.Or(os.Getenv("BENCH_ENTRIES"), "1000,10000,50000")
	env, app, created := ownCluster(b), startResponder(b), 0
	for text := range strings.SplitSeq(sizes, ",") {
		entries, err := strconv.Atoi(text)
		harness.Must(b, err)
		b.Run(text, func(b *testing.B) {
			createEntries(env.For(b), created, entries, app.entries(""))
			created = entries
			server := serveDirect(env.For(b))
			waitSettled(b, entries, server)
			rest(env.For(b))
			measureFleet(b, server, app, entries)
			kept := server.Metric("pilot_status_kept_connections")
			atMost(b, peakMiB(b, server.PID()), fleetMiB*growth(entries)+keptKiB*kept/1024, "MiB")
		})
	}
	b.Run("half-failing", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		server := serveDirect(env.For(b), "--keep-connections=false")
		harness.Eventually(b, func() error {
			time.Sleep(time.Second)
			if probes := server.Metric("pilot_status_probes_total"); probes < float64(created) {
				return fmt.Errorf("%v of %d entries have been probed", probes, created)
			}
			return nil
		})
		app.closeHalf()
		waitSettled(b, created/2, server)
		atMost(b, peakMiB(b, server.PID()), fleetMiB*growth(created), "MiB")
	})
}

// growth lets memory grow in proportion past the size for which its limit is stated.
func growth(entries int) float64 { return max(1, float64(entries)/50_000) }

func measureFleet(b *testing.B, server *harness.Server, app *responder, entries int) {
	const (
		period = 10 * time.Second
		window = 3 * period
	)
	b.ReportMetric(0, "ns/op")
	time.Sleep(period / 2)

	before, cpu, sockets := server.Metrics(), cpuTime(b, server.PID()), 0
	for end := time.Now().Add(window); time.Now().Before(end); time.Sleep(101 * time.Millisecond) {
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", server.PID()))
		harness.Must(b, err)
		sockets = max(sockets, len(open))
	}
	after := server.Metrics()
	cpu = cpuTime(b, server.PID()) - cpu
	grown := func(name string) float64 {
		from, _ := before.Sum(name)
		to, _ := after.Sum(name)
		return to - from
	}
	if probes, want := grown("pilot_status_probes_total"), float64(entries)*float64(window/period); math.Abs(probes-want) > want/50 {
		b.Errorf("%v probes in %v, want %v", probes, window, want)
	}

	atMost(b, 1000*lagBound(before, after, 0.99), 100, "ms-p99-lag-below")
	atMost(b, grown("pilot_status_writes_total"), 0, "writes")
	kept, _ := after.Sum("pilot_status_kept_connections")
	atMost(b, kept, float64(entries+monitor.DefaultConcurrency), "kept")
	atMost(b, float64(sockets), kept+monitor.DefaultConcurrency, "descriptors")
	atMost(b, float64(app.clientPorts(b)), kept+monitor.DefaultConcurrency, "ports")
	report(b, 100*cpu.Seconds()/window.Seconds(), "%-of-a-core")
}

// lagBound returns the upper bound of the bucket that holds a quantile of the schedule lag between two scrapes.
func lagBound(before, after sandbox.Metrics, q float64) float64 {
	const name = "pilot_status_schedule_lag_seconds"
	from, to := before[name].GetMetric()[0].GetHistogram(), after[name].GetMetric()[0].GetHistogram()
	for i, bucket := range to.GetBucket() {
		if float64(bucket.GetCumulativeCount()-from.GetBucket()[i].GetCumulativeCount()) >= q*float64(to.GetSampleCount()-from.GetSampleCount()) {
			return bucket.GetUpperBound()
		}
	}
	return math.Inf(1)
}
