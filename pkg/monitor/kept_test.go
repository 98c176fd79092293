package monitor

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// connection is a Kept that gives the results it is told to, and then the last for ever.
type connection struct {
	changed  func()
	reasons  atomic.Pointer[[]health.Reason]
	takes    atomic.Duration
	attempts atomic.Int32
	closed   atomic.Bool
}

func (r *rig) keep(check *probe.Check, changed func()) Kept {
	if !strings.Contains(check.String(), "kept") {
		return nil
	}
	c := &connection{changed: changed}
	c.reasons.Store(&[]health.Reason{health.ProbeSucceeded})
	r.kept = append(r.kept, c)
	return c
}

func (c *connection) Probe(context.Context) health.Result {
	c.attempts.Inc()
	reasons := *c.reasons.Load()
	c.reasons.Store(new(reasons[min(1, len(reasons)-1):]))
	result := health.Result{Outcome: health.Failed, Reason: reasons[0], Start: time.Now(), Latency: c.takes.Load()}
	if time.Sleep(result.Latency); result.Reason == health.ProbeSucceeded {
		result.Outcome = health.Passed
	}
	return result
}

func (c *connection) Close() { c.closed.Store(true) }

// settled adds a target with a kept connection, and returns just after its first attempt.
func (r *rig) settled(text string) *connection {
	r.add("a", 0, 1, text, "kept.test", func(t *Target) { t.AtOnce = true })
	for reports := 0; reports < 2; {
		reports = len(r.after(slot, 0))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.reports)
	return r.kept[0]
}

func TestABrokenConnectionIsFollowedByAnAttemptAndQuickRechecks(t *testing.T) {
	const refused, passed = health.ConnectionRefused, health.ProbeSucceeded
	for name, c := range map[string]struct {
		probe   string
		reasons []health.Reason
		// at is when the attempts of the next 1.05 s start, in ms.
		at  []int64
		out bool
	}{
		"a crash":              {defaults, []health.Reason{refused}, []int64{0, 50, 100}, true},
		"a reset, then a no":   {defaults, []health.Reason{health.BadResponse, refused}, []int64{0, 50, 100}, true},
		"not serving":          {defaults, []health.Reason{health.NotServing}, []int64{0, 50, 100}, true},
		"with a stated period": {"{tcpSocket: {port: 80}, periodSeconds: 60}", []health.Reason{refused}, []int64{0, 50, 100}, true},
		"an idle close":        {defaults, []health.Reason{passed}, []int64{0}, false},
		"a reload with a gap":  {defaults, []health.Reason{refused, refused, passed}, []int64{0, 50, 100}, false},
		"a reload with 503s":   {defaults, []health.Reason{health.BadStatus, health.BadStatus, passed}, []int64{0, 50, 1050}, false},
		"a timeout":            {defaults, []health.Reason{health.Timeout}, []int64{0, 1000}, false},
		"a high threshold":     {"{tcpSocket: {port: 80}, failureThreshold: 30}", []health.Reason{refused}, []int64{0, 50, 100}, false},
	} {
		withRig(t, 0, func(t *testing.T, r *rig) {
			kept := r.settled(c.probe)
			kept.reasons.Store(&c.reasons)
			broke := time.Now()
			kept.changed()
			reports := r.after(1050*time.Millisecond, 0)
			var at []int64
			for _, report := range reports {
				at = append(at, report.Result.Start.Sub(broke).Milliseconds())
			}
			out := slices.ContainsFunc(reports, func(r seen) bool { return r.Verdict.Status == health.Unhealthy })
			if !slices.Equal(at, c.at) || out != c.out {
				t.Errorf("%s: attempts at %v ms and out=%t, want %v and %t", name, at, out, c.at, c.out)
			}
		})
	}
}

func TestABreakDuringAnAttemptIsNotLostAndCostsOneMore(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		kept := r.settled(defaults)
		kept.takes.Store(100 * time.Millisecond)
		kept.changed()
		r.after(slot, 0)
		for range 10 {
			kept.changed()
		}
		if got := len(r.after(5*time.Second, 0)); got != 2 {
			t.Errorf("%d attempts, want 2", got)
		}
	})
}

func TestOnlyTheRegularProbeUsesTheKeptConnection(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		kept := r.settled(defaults)
		before := kept.attempts.Load()
		r.Witness(0)
		r.add("a", 1, 1, defaults, "kept.test", asOnce)
		r.Put(2, Target{Probe: r.check(defaults, "kept.test"), Startup: r.check(defaults, "refuse.test")})
		if r.after(slot, 0); r.count(0, 3, anyReport) != 3 || len(r.kept) != 2 || kept.attempts.Load() != before || r.kept[1].attempts.Load() != 0 {
			t.Errorf("a witness, a single attempt or a startup probe used a kept connection, or was not made: %+v", r.reports)
		}
	})
}

func TestAKeptConnectionEndsWithItsTargetOrTheMonitor(t *testing.T) {
	var last *connection
	withRig(t, 0, func(t *testing.T, r *rig) {
		replaced := r.settled(defaults)
		r.add("a", 0, 2, defaults, "kept.test")
		r.Delete(0)
		deleted := r.kept[1]
		replaced.changed()
		deleted.changed()
		if got := len(r.after(time.Minute, 0)); !replaced.closed.Load() || !deleted.closed.Load() || got != 0 {
			t.Errorf("closed: %t and %t, with %d later attempts, want both and none", replaced.closed.Load(), deleted.closed.Load(), got)
		}
		if last = r.kept[2]; last.closed.Load() {
			t.Error("another target's connection was closed")
		}
	})
	if !last.closed.Load() {
		t.Error("a connection outlived the monitor")
	}
}
