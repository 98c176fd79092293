package monitor

import (
	"time"

	"github.com/pilot-status/pilot-status/pkg/backoff"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// minRetry is the shortest wait after a void attempt, and for a target that is out.
	minRetry = time.Second

	// retryRate and tenantRetryRate are the budgets, in attempts a second, for trying
	// targets that are out before their period is over. Two seconds' worth can be saved up.
	retryRate       = 500
	tenantRetryRate = 50
)

// firstLocked returns when a target's first attempt is due.
func (m *Monitor[K]) firstLocked(t *target[K], given Target, now time.Time) time.Time {
	rules := t.check().Rules()
	switch {
	case given.Once:
		return now
	case given.Stored.Status == health.Undecided:
		return m.firsts.reserve(t.flow(promptLane), newTargets, t.hash, rules.Period, now).Add(rules.InitialDelay)
	case given.AtOnce:
		return m.firsts.reserve(t.flow(promptLane), servingTargets, t.hash, rules.Period, now)
	case given.Within > 0:
		return onPhase(t.hash, min(given.Within, rules.Period), now)
	default:
		return onPhase(t.hash, rules.Period, now)
	}
}

// nextLocked returns when the attempt after a is due, once the target's state has its result.
func (m *Monitor[K]) nextLocked(a *attempt[K], before health.State, result health.Result, now time.Time) time.Time {
	t, rules := a.target, a.check.Rules()
	gap := t.state.Gap(rules)
	t.rechecking = t.recheckQuickly(result) && gap > 0
	if t.rechecking {
		gap = quickGap
	}
	if result.Outcome == health.Void {
		// Whatever failed the prober, such as its resolver, must not get more work for it.
		wait := backoff.Delay(t.voids+1, minRetry, rules.Period)
		if a.obstacle == "" {
			t.voids++
		}
		return onPhase(t.hash, wait, result.Start.Add(wait/2))
	}
	t.voids = 0
	switch {
	case result.Outcome != health.Failed:
		t.failingSince = time.Time{}
	case t.failingSince.IsZero() && !t.wasOut:
		t.failingSince = result.Start
	}
	t.wasOut = t.wasOut && result.Outcome != health.Passed

	start := slotOf(result.Start)
	if before.Starting() && !t.state.Starting() {
		return now.Add(t.probe.Rules().InitialDelay)
	}
	if gap > 0 {
		return start.Add(gap)
	}
	if rules.Recheck > 0 && !t.failingSince.IsZero() {
		// Most outages are short, so a recovery is looked for sooner while one is young.
		gap = max(result.Start.Sub(t.failingSince)/2, minRetry).Truncate(slot)
		if gap < rules.Period && t.tenant.retries.AllowN(now, 1) && m.retries.AllowN(now, 1) {
			return start.Add(gap)
		}
	}
	// Counting from the next slot keeps a wall clock that is a little behind the
	// monotonic one from giving the same phase twice.
	return onPhase(t.hash, rules.Period, result.Start.Add(slot/2))
}
