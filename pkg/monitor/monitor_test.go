package monitor

import (
	"slices"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestANewTargetIsProbedAtOnceWhateverItsPeriod(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		r.Put(0, Target{Probe: r.check("{tcpSocket: {port: 80}, periodSeconds: 3600}", "refuse.test")})
		r.Put(1, Target{Probe: r.check("{tcpSocket: {port: 80}, initialDelaySeconds: 5}", "a.test")})
		if got := r.after(slot, 0); len(got) != 1 || got[0].Verdict.Status != health.Unhealthy || !got[0].Changed {
			t.Errorf("reports %+v, want one that is unhealthy", got)
		}
		if early, due := r.after(4*time.Second, 1), r.after(time.Second, 1); len(early) != 0 || len(due) != 1 {
			t.Errorf("%d attempts within the initial delay and %d after it, want 0 and 1", len(early), len(due))
		}
	})
}

func TestPhasesAreSpreadAndSurviveARestart(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		const targets = 2000
		for key := range targets {
			r.healthy(key, defaults, "pass")
		}
		r.after(10*time.Second, 0)
		for key := range targets {
			r.healthy(key, defaults, "pass")
		}
		r.after(20*time.Second, 0)
		var perSecond [10]int
		for key := range targets {
			got := r.after(0, key)
			if len(got) != 3 || got[2].Result.Start.Sub(got[0].Result.Start) != 20*time.Second {
				t.Fatalf("target %d has the reports %+v, want three a period apart", key, got)
			}
			perSecond[got[0].Result.Start.Unix()%10]++
		}
		if slices.Min(perSecond[:]) < 150 || slices.Max(perSecond[:]) > 250 {
			t.Errorf("attempts in each second of the period: %v, want about 200", perSecond)
		}
	})
}

func TestAHastenedAttemptCountsUnlessTheProbeHasItsOwnTiming(t *testing.T) {
	for text, want := range map[string]int{defaults: 1, "{tcpSocket: {port: 80}, periodSeconds: 86400}": 0} {
		withRig(t, 0, func(t *testing.T, r *rig) {
			r.healthy(1, text, "refuse")
			r.Hasten(1)
			r.after(2100*time.Millisecond, 1)
			if got := r.count(1, 1, changed); got != want {
				t.Errorf("%s has had %d verdicts, want %d", text, got, want)
			}
		})
	}
}

func TestAFailureIsConfirmedQuicklyUnlessTheProbeHasItsOwnTiming(t *testing.T) {
	for _, c := range []struct {
		probe, behaviour string
		want             time.Duration // from the first attempt's start to the verdict
	}{
		{defaults, "refuse", 2 * time.Second},
		{defaults, "hang", 3 * time.Second},
		{"{tcpSocket: {port: 80}, periodSeconds: 10}", "refuse", 20 * time.Second},
		{"{tcpSocket: {port: 80}, failureThreshold: 2}", "refuse", 10 * time.Second},
		{"{tcpSocket: {port: 80}, periodSeconds: 10, recheckSeconds: 2}", "refuse", 4 * time.Second},
	} {
		withRig(t, 0, func(t *testing.T, r *rig) {
			r.healthy(0, c.probe, c.behaviour)
			reports := r.after(time.Minute, 0)
			flip := reports[slices.IndexFunc(reports, func(r seen) bool { return r.Changed })]
			if got := flip.Result.End().Sub(reports[0].Result.Start); got != c.want {
				t.Errorf("%s on a target that does %s: verdict after %v, want %v", c.probe, c.behaviour, got, c.want)
			}
			if last := len(reports) - 1; reports[last].Result.Start.Sub(reports[last-1].Result.Start) != 10*time.Second {
				t.Errorf("%s: a failed target did not return to its period", c.probe)
			}
		})
	}
}

func TestTheProbeFollowsTheStartupProbeAtOnce(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		r.Put(0, Target{Probe: r.check(defaults, "refuse.test"), Startup: r.check(defaults, "pass.test")})
		r.Put(1, Target{Probe: r.check(defaults, "pass.test"), Startup: r.check(defaults, "refuse.test")})
		if got := r.after(2*slot, 0); len(got) != 2 || got[1].Verdict.Reason != health.ConnectionRefused {
			t.Errorf("reports %+v, want a start and then the probe's failure", got)
		}
		if got := r.after(time.Minute, 1); got[len(got)-1].Verdict.Reason != health.Starting {
			t.Errorf("reports %+v, want Starting", got)
		}
	})
}

func TestWitnessesCountTowardsNoThresholdAndMoveNoSchedule(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		r.healthy(0, "{tcpSocket: {port: 80}, periodSeconds: 60, failureThreshold: 2}", "refuse")
		first := r.after(time.Minute, 0)[0].Result.Start
		for range 5 {
			r.Witness(0)
			r.after(time.Millisecond, 0)
		}
		if got := r.after(0, 0); len(got) != 6 || got[5].Verdict.Status != health.Undecided {
			t.Errorf("%d reports ending in %+v, want 6 and no verdict", len(got), got[len(got)-1])
		}
		if got := r.after(time.Minute, 0)[6]; !got.Changed || got.Result.Start.Sub(first) != time.Minute {
			t.Errorf("the next report is %+v, want the verdict one period after the first", got)
		}
	})
}

func TestTargetsThatHangDoNotDelayTheRest(t *testing.T) {
	withRig(t, 100, func(t *testing.T, r *rig) {
		const hanging = 3000
		r.add("", 1, hanging, defaults, "hang-%d.test")
		r.after(2*time.Minute, 0)
		r.add("", 0, 1, everySecond, "pass.test")
		if got := len(r.after(30*time.Second, 0)); got != 30 || r.peak > 100 {
			t.Errorf("%d attempts in 30 periods and %d at once, want 30 and at most 100", got, r.peak)
		}
		crowdedOut := 0
		for key := range hanging {
			for _, report := range r.after(0, key+1) {
				if report.Result.Outcome == health.Void {
					crowdedOut++
				} else if report.Result.Latency != time.Second {
					t.Fatalf("an attempt had %v, want its full timeout", report.Result.Latency)
				}
			}
		}
		if crowdedOut == 0 {
			t.Error("no target was reported as waiting for room")
		}
	})
}

func TestAFailureAcrossAPauseIsNoEvidence(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		r.Put(0, Target{Probe: r.check(defaults, "hang.test")})
		r.after(100*time.Millisecond, 0)
		// A bubble cannot be paused, so make the scheduler's next wake-up look late.
		r.Monitor.mu.Lock()
		r.clock.alarm = r.clock.alarm.Add(-500 * time.Millisecond)
		r.Monitor.mu.Unlock()
		got := r.after(4*time.Second, 0)
		if got[0].Result.Outcome != health.Void || got[0].Changed || got[1].Verdict.Reason != health.Timeout {
			t.Errorf("reports %+v, want one that is void and then a timeout", got)
		}
	})
}

func TestADeletedTargetIsLeftAlone(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		r.healthy(0, defaults, "pass")
		r.Put(1, Target{Probe: r.check(defaults, "hang.test")})
		r.Delete(0)
		r.after(slot, 1)
		r.Delete(1)
		if waiting, running := r.after(time.Minute, 0), r.after(0, 1); len(waiting)+len(running) > 0 {
			t.Errorf("reports %+v and %+v, want none", waiting, running)
		}
	})
}

func TestOnceMakesOneAttemptAndAtOnceBringsTheFirstForward(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		delayed, stored := r.check("{tcpSocket: {port: 80}, initialDelaySeconds: 5}", "pass.test"), health.Verdict{Status: health.Healthy}
		r.Put(0, Target{Probe: delayed, Startup: r.check(defaults, "refuse.test"), Once: true})
		r.Put(1, Target{Probe: delayed, Stored: stored, AtOnce: true})
		if got := r.after(0, 1); len(got) != 1 || got[0].Verdict.Status != health.Healthy {
			t.Errorf("reports %+v, want a pass at once", got)
		}
		if now, later := r.after(0, 0), r.after(time.Minute, 0); len(now) != 1 || len(later) != 1 || now[0].Result.Outcome != health.Passed {
			t.Errorf("reports %+v and later %+v, want one pass at once", now, later)
		}
	})
}

func TestVoidAttemptsBackOffToThePeriod(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		r.Put(0, Target{Probe: r.check(defaults, "void.test")})
		if got := len(r.after(1500*time.Millisecond, 0)); got < 2 {
			t.Errorf("%d attempts, want the first retry within a second and a half", got)
		}
		if early, all := len(r.after(time.Minute, 0)), len(r.after(100*time.Second, 0)); early > 10 || all-early != 10 {
			t.Errorf("%d attempts in the first minute and %d in ten more periods, want at most 10, and 10", early, all-early)
		}
	})
}

func TestATargetThatIsOutIsRetriedAfterHalfOfItsOutage(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		r.healthy(0, defaults, "refuse")
		r.healthy(1, "{tcpSocket: {port: 80}, periodSeconds: 10}", "refuse")
		r.Put(2, Target{Probe: r.check(defaults, "refuse.test"), Stored: health.Verdict{Status: health.Unhealthy, Reason: health.ConnectionRefused}})
		reports := r.after(time.Minute, 0)
		var got []int64
		for _, report := range reports[:8] {
			got = append(got, report.Result.Start.Sub(reports[0].Result.Start).Milliseconds())
		}
		if want := []int64{0, 1000, 2000, 3000, 4500, 6750, 10125, 15175}; !slices.Equal(got, want) {
			t.Errorf("attempts at %v ms, want %v", got, want)
		}
		if own, old := len(r.after(0, 1)), len(r.after(0, 2)); own != 6 || old != 6 {
			t.Errorf("%d attempts without rechecks and %d in an outage of unknown age, want one for each of 6 periods", own, old)
		}
	})
}

func TestEarlyRetriesStayWithinEachTenantsBudget(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		const targets, seconds = 2000, 30
		r.add("a", 1, targets, defaults, "refuse-%d.test")
		r.add("b", 0, 1, defaults, "refuse-%d.test")
		if got := len(r.after(seconds*time.Second, 0)); got < 8 {
			t.Errorf("the other tenant's target had %d attempts, want its early retries", got)
		}
		// Each has two rechecks, and a regular attempt in each period.
		if got, most := r.count(1, targets, anyReport), targets*(2+seconds/10)+tenantRetryRate*(seconds+2); got > most {
			t.Errorf("%d attempts, want at most %d", got, most)
		}
	})
}
