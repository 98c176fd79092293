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
)

type tenantCrowd struct {
	tenant *tenant
	crowd  crowd
}

// firstAttempts paces first attempts, so that targets which arrive together do not start together.
type firstAttempts struct {
	// byHost and byCrowd say when the reservations will have been used, at one for each gap.
	byHost  map[flow]time.Time
	byCrowd map[tenantCrowd]time.Time
	latest  time.Time
}

func (p *firstAttempts) reserve(f flow, c crowd, hash uint64, period time.Duration, now time.Time) time.Time {
	hostBusy := later(p.byHost[f], now).Add(firstGap)
	at := later(hostBusy.Add(-firstBurst*firstGap), now)
	if at.After(now) {
		c = waitingTargets
	}
	crowdBusy := later(p.byCrowd[tenantCrowd{f.tenant, c}], now).Add(crowdGap)
	// Attempts that start in one slot share their wake-ups.
	at = later(at, slotOf(crowdBusy.Add(-crowdBurst*crowdGap)))
	if window := min(period, maxFirstWait); at.Sub(now) > window {
		return onPhase(hash, window, now)
	}
	if p.byHost == nil {
		p.byHost, p.byCrowd = map[flow]time.Time{}, map[tenantCrowd]time.Time{}
	}
	hostBusy = later(hostBusy, at.Add(firstGap))
	p.byHost[f], p.byCrowd[tenantCrowd{f.tenant, c}], p.latest = hostBusy, crowdBusy, later(p.latest, later(hostBusy, crowdBusy))
	return at
}

// forget drops the reservations once they are all over.
func (p *firstAttempts) forget(now time.Time) {
	if now.After(p.latest) {
		p.byHost, p.byCrowd = nil, nil
	}
}
