package monitor

import (
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// minRetry is the shortest wait after a void attempt, and for a target that is out.
	minRetry = time.Second
	// maxDoublings takes minRetry past the longest period.
	maxDoublings = 17

	// retryRate and tenantRetryRate are the budgets, in attempts a second, for trying
	// targets that are out before their period is over. Two seconds' worth can be saved up.
	retryRate       = 500
	tenantRetryRate = 50

	// A tenant's first attempts against one host start firstGap apart, once firstBurst have started
	// together. So do all of its first attempts, by the two tenant figures, since thousands at once
	// would only wait for the processors. None waits longer than its period, or than maxFirstWait.
	firstBurst       = 8
	firstGap         = slot / 2
	tenantFirstBurst = 128
	tenantFirstGap   = time.Millisecond
	maxFirstWait     = 10 * time.Second
)

// firstLocked returns when a target's first attempt is due.
func (m *Monitor[K]) firstLocked(t *target[K], given Target, now time.Time) time.Time {
	rules := t.check().Rules()
	switch {
	case given.Once:
		return now
	case given.Stored.Status == health.Undecided:
		return m.firsts.reserve(t.flow(promptLane), t.hash, rules.Period, now).Add(rules.InitialDelay)
	case given.AtOnce:
		return m.firsts.reserve(t.flow(promptLane), t.hash, rules.Period, now)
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
	if t.rechecking = t.recheckQuickly(result) && gap > 0; t.rechecking {
		gap = quickGap
	}
	if result.Outcome == health.Void {
		// Whatever failed the prober, such as its resolver, must not get more work for it.
		wait := min(minRetry<<t.voids, rules.Period)
		if a.obstacle == "" {
			t.voids = min(t.voids+1, maxDoublings)
		}
		return onPhase(t.hash, wait, result.Start.Add(wait/2))
	}
	t.voids = 0
	switch {
	case result.Outcome != health.Failed:
		t.failing = false
	case !t.failing && !t.wasOut:
		t.failing, t.failingSince = true, result.Start.Sub(m.epoch)
	}
	t.wasOut = t.wasOut && result.Outcome != health.Passed

	start := slotOf(result.Start)
	if before.Starting() && !t.state.Starting() {
		return now.Add(t.probe.Rules().InitialDelay)
	}
	if gap > 0 {
		return start.Add(gap)
	}
	if rules.Recheck > 0 && t.failing {
		// Most outages are short, so a recovery is looked for sooner while one is young.
		gap = max((result.Start.Sub(m.epoch)-t.failingSince)/2, minRetry).Truncate(slot)
		if gap < rules.Period && t.tenant.retries.AllowN(now, 1) && m.retries.AllowN(now, 1) {
			return start.Add(gap)
		}
	}
	// Counting from the next slot keeps a wall clock that is a little behind the
	// monotonic one from giving the same phase twice.
	return onPhase(t.hash, rules.Period, result.Start.Add(slot/2))
}

// firstAttempts paces the first attempts of each flow, so that targets which arrive
// together do not reach their host together, while a lone one waits for nothing.
type firstAttempts struct {
	// busyUntil is when a flow's reservations will have been used at one for each gap. Two flows
	// without a host count a tenant's: the slow lane those that wait for their host, and the prompt
	// lane the others, so that a crowd on one host delays no other.
	busyUntil map[flow]time.Time
	latest    time.Time
}

func (p *firstAttempts) reserve(f flow, hash uint64, period time.Duration, now time.Time) time.Time {
	hostBusy := later(p.busyUntil[f], now).Add(firstGap)
	at, all := hostBusy.Add(-firstBurst*firstGap), flow{tenant: f.tenant, lane: slowLane}
	if !at.After(now) {
		at, all.lane = now, promptLane
	}
	tenantBusy := later(p.busyUntil[all], now).Add(tenantFirstGap)
	// Attempts that start in one slot share their wake-ups.
	at = later(at, slotOf(tenantBusy.Add(-tenantFirstBurst*tenantFirstGap)))
	if window := min(period, maxFirstWait); at.Sub(now) > window {
		return onPhase(hash, window, now)
	}
	if p.busyUntil == nil {
		p.busyUntil = map[flow]time.Time{}
	}
	p.busyUntil[f], p.busyUntil[all], p.latest = hostBusy, tenantBusy, later(p.latest, later(hostBusy, tenantBusy))
	return at
}

// forget drops the reservations once they are all over.
func (p *firstAttempts) forget(now time.Time) {
	if now.After(p.latest) {
		p.busyUntil = nil
	}
}
