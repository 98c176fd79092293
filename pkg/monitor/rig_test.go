package monitor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/internal/sockets"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

const defaults = "tcp://:80"

// rig is a Monitor whose probes pass at once, unless a word in their text says otherwise.
type rig struct {
	*Monitor[int]
	t *testing.T

	mu      sync.Mutex
	reports map[int][]seen
	// kept has the connections of the probes that say "kept", in order.
	kept []*connection
	// running and peak count attempts, and held and peakHeld their sockets.
	running, peak, held, peakHeld int
	// servedUntil is when the "serial" host will have answered all that it was asked.
	servedUntil time.Time
}

// seen is a report, and whether its verdict says something else than the last one for its key.
type seen struct {
	Report[int]
	Changed bool
}

func withRig(t *testing.T, concurrency int, test func(t *testing.T, r *rig)) {
	t.Helper()
	faketime.Test(t, func(t *testing.T) {
		r := &rig{t: t, reports: map[int][]seen{}}
		r.Monitor = New(Options[int]{Probe: r.probe, Keep: r.keep, Concurrency: concurrency, Report: r.record})
		go func() { _ = r.Run(t.Context()) }()
		test(t, r)
	})
}

func (r *rig) record(report Report[int]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var last health.Verdict
	if earlier := r.reports[report.Key]; len(earlier) > 0 {
		last = earlier[len(earlier)-1].Verdict
	}
	r.reports[report.Key] = append(r.reports[report.Key], seen{report, !report.Verdict.Same(last)})
}

func (r *rig) probe(ctx context.Context, check *probe.Check) health.Result {
	result := health.Result{Outcome: health.Passed, Reason: health.ProbeSucceeded, Start: time.Now()}
	says := func(word string) bool { return strings.Contains(check.String(), word) }
	held := check.Sockets()
	for says("many") && held < 16 && sockets.Take(ctx, 1) { // as for a name with 16 addresses
		held++
	}
	r.mu.Lock()
	r.running, r.held = r.running+1, r.held+held
	r.peak, r.peakHeld = max(r.peak, r.running), max(r.peakHeld, r.held)
	switch {
	case says("refuse"):
		result.Outcome, result.Reason = health.Failed, health.ConnectionRefused
	case says("void"):
		result.Outcome, result.Reason = health.Void, health.ProberOverloaded
	case says("hang"), says("silent"), says(" 10.9."):
		result.Latency = 24 * time.Hour
		if says("silent") {
			result.Fault = health.Silence
		}
	case says("slow"):
		result.Latency = 12 * time.Second
	case says("serial"): // It answers 200 requests a second, also those that nobody waits for.
		r.servedUntil = later(r.servedUntil, result.Start).Add(5 * time.Millisecond)
		result.Latency = time.Until(r.servedUntil)
	}
	r.mu.Unlock()
	if timeout := check.Rules().Timeout; result.Latency > timeout {
		result.Outcome, result.Reason, result.Latency = health.Failed, health.Timeout, timeout
	}
	select {
	case <-time.After(result.Latency):
	case <-ctx.Done():
		result.Outcome = health.Void
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running, r.held = r.running-1, r.held-held
	return result
}

func (r *rig) check(text, host string) *probe.Check {
	spec, err := probe.Parse(text)
	if err != nil {
		r.t.Fatal(err)
	}
	return r.bind(spec, host)
}

func (r *rig) bind(spec *probe.Spec, host string) *probe.Check {
	check, err := spec.Bind(probe.Endpoint{Address: host})
	if err != nil {
		r.t.Fatal(err)
	}
	return check
}

// healthy adds a target whose stored health is True.
func (r *rig) healthy(key int, text, behaviour string) {
	r.Put(key, Target{Probe: r.check(text, fmt.Sprintf("%s-%d.test", behaviour, key)), Stored: health.Verdict{Status: health.Healthy}})
}

// add gives a tenant n targets from the key first on. They are healthy, unless an edit says
// otherwise. In host, %d stands for the key and * for an address of the target's own.
func (r *rig) add(tenant string, first, n int, text, host string, edits ...func(*Target)) {
	spec, err := probe.Parse(text)
	if err != nil {
		r.t.Fatal(err)
	}
	for key := first; key < first+n; key++ {
		name := strconv.Itoa(key)
		address := strings.NewReplacer("%d", name, "*", fmt.Sprintf("10.0.%d.%d", key/250, key%250+1)).Replace(host)
		target := Target{Tenant: tenant, Name: name, Probe: r.bind(spec, address), Stored: health.Verdict{Status: health.Healthy}}
		for _, edit := range edits {
			edit(&target)
		}
		r.Put(key, target)
	}
}

func asNew(t *Target)  { t.Stored = health.Verdict{} }
func asOnce(t *Target) { t.Once = true }

func (r *rig) after(d time.Duration, key int) []seen {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.reports[key])
}

// count returns how many reports of n targets from the key first on match.
func (r *rig) count(first, n int, match func(seen) bool) (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key := first; key < first+n; key++ {
		for _, report := range r.reports[key] {
			if match(report) {
				count++
			}
		}
	}
	return count
}

func anyReport(seen) bool { return true }

func changed(r seen) bool { return r.Changed }

func is(outcome health.Outcome) func(seen) bool {
	return func(r seen) bool { return r.Result.Outcome == outcome }
}
