package gateways

import (
	"cmp"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// A cluster goes after withdrawAfter of failure that nothing disputes, and returns after restoreAfter of passes.
	withdrawAfter = 15 * time.Second
	restoreAfter  = 30 * time.Second
	// An outage within relapse of the last one's end doubles the wait, up to longestWait.
	relapse     = 10 * time.Minute
	longestWait = 8 * time.Minute
	askEvery    = 5 * time.Second
)

// outage decides whether the cluster behind a gateway is down. It does no I/O and reads no clock.
type outage struct {
	down bool
	// proven is set once the present probe has passed on the present addresses.
	proven bool
	// doubt is the latest word against the present failure.
	doubt api.Cause
	// disputedAt is when there was last a sign that the fault is on our side.
	disputedAt   time.Time
	passingSince time.Time
	// askAt is when the failure is next to be corroborated.
	askAt   time.Time
	wait    time.Duration
	endedAt time.Time
}

// observe takes the gateway's health as this replica sees it. A peer's pass is as good as our own.
func (o *outage) observe(status health.Status, now time.Time) {
	if status != health.Unhealthy {
		o.doubt = api.NoCause
	}
	o.proven = o.proven || status == health.Healthy
	switch {
	case status != health.Healthy && o.doubt != api.PeerPasses:
		o.passingSince = time.Time{}
	case o.passingSince.IsZero():
		o.passingSince = now
	case o.down && !now.Before(o.passingSince.Add(o.wait)):
		o.down = false
		o.endedAt = now
	}
}

// hear takes what came of corroborating the present failure.
func (o *outage) hear(answer api.Corroboration, now time.Time) {
	o.doubt = answer.Doubt
	o.askAt = now.Add(askEvery)
	if o.doubt == api.PeerPasses || o.doubt == api.FleetFails {
		o.disputedAt = now
	}
	if o.doubt != api.NoCause || !o.proven || o.down {
		return
	}
	since := answer.Since
	if o.disputedAt.After(since) {
		since = o.disputedAt
	}
	if due := since.Add(withdrawAfter); now.Before(due) {
		o.askAt = api.Sooner(o.askAt, due)
		return
	}
	o.begin(now)
}

func (o *outage) begin(now time.Time) {
	o.down = true
	o.passingSince = time.Time{}
	if now.Sub(o.endedAt) < relapse {
		o.wait = min(2*o.wait, longestWait)
	} else {
		o.wait = restoreAfter
	}
}

// cause says why a failing gateway's cluster is still in.
func (o *outage) cause() api.Cause {
	if !o.proven {
		return api.NewProbe
	}
	return cmp.Or(o.doubt, api.Confirming)
}

// next returns when time alone may change something, or zero.
func (o *outage) next(now time.Time) (at time.Time) {
	if o.askAt.After(now) {
		at = o.askAt
	}
	if o.down && !o.passingSince.IsZero() {
		at = api.Sooner(at, o.passingSince.Add(o.wait))
	}
	return at
}
