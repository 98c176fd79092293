package monitor

import "time"

const (
	// A tenant's first attempts against one host start firstGap apart, once firstBurst have started together.
	firstBurst = 8
	firstGap   = slot / 2
	// Over all hosts, those of one crowd start crowdGap apart after crowdBurst. Thousands at once would
	// only take memory while they wait for the processors.
	crowdBurst = 128
	crowdGap   = time.Millisecond
	// No first attempt waits longer than its period, or than maxFirstWait.
	maxFirstWait = 10 * time.Second
)

// crowd keeps apart those of a tenant's first attempts that must not delay each other.
type crowd uint8

const (
	newTargets crowd = iota
	// servingTargets may be getting traffic already.
	servingTargets
	// waitingTargets are either kind, if they have to wait for their host anyway.
	waitingTargets
	crowds
)

// firstAttempts paces first attempts, so that targets which arrive together do not start together.
type firstAttempts struct {
	// byHost says when the reservations will have been used, at one for each gap.
	byHost map[flow]time.Time
	latest time.Time
}

func (p *firstAttempts) reserve(f flow, c crowd, hash uint64, period time.Duration, now time.Time) time.Time {
	hostBusy := later(p.byHost[f], now).Add(firstGap)
	at := later(hostBusy.Add(-firstBurst*firstGap), now)
	if at.After(now) {
		c = waitingTargets
	}
	crowdBusy := later(f.tenant.crowdBusy[c], now).Add(crowdGap)
	// Attempts that start in one slot share their wake-ups.
	at = later(at, slotOf(crowdBusy.Add(-crowdBurst*crowdGap)))
	if window := min(period, maxFirstWait); at.Sub(now) > window {
		return onPhase(hash, window, now)
	}
	if p.byHost == nil {
		p.byHost = map[flow]time.Time{}
	}
	p.byHost[f] = later(hostBusy, at.Add(firstGap))
	p.latest = later(p.latest, p.byHost[f])
	f.tenant.crowdBusy[c] = crowdBusy
	return at
}

// forget drops the reservations once they are all over.
func (p *firstAttempts) forget(now time.Time) {
	if now.After(p.latest) {
		p.byHost = nil
	}
}
