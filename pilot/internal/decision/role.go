package decision

import (
	"cmp"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/decide"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// RecheckRole has a target probed now, and its Sighting renewed by the first attempt that begins from now on.
func (c *Core) RecheckRole(key api.Key) {
	c.inbox.add(func() {
		if t := c.targets[key]; t != nil && t.own != nil && t.Probe.HasRole() {
			t.own.roleWantedAt = time.Now()
			t.own.source.Retry(key)
		}
	})
}

// sight returns what is known of a target's role. It is the last Sighting itself unless it says something new.
func (t *tracked) sight(in decide.Input) *api.Sighting {
	if !t.Probe.HasRole() {
		return nil
	}
	last := *cmp.Or(in.Last.Role, &api.Sighting{})
	next := last
	reached := func(claim health.Claim, at time.Time) {
		if claim != last.Claim {
			next = api.Sighting{Claim: claim, Since: in.Now, Seen: at}
		} else if last.Failing || last.Seen.IsZero() || last.Seen.Before(t.own.roleWantedAt) {
			next = api.Sighting{Claim: claim, Since: last.Since, Seen: at}
		}
	}
	e := in.Evidence
	q := t.own.inquiry
	switch {
	case e.Trouble.Active():
		reached("", in.Now)
	case e.Pass.Status == health.Healthy:
		reached(cmp.Or(e.Claim, last.Claim), e.Pass.ProbedAt)
	case !e.Fails():
	case q == nil && in.Last.Health.Status == health.Unhealthy:
		next = api.Sighting{Seen: last.Seen, Failing: true, Down: true}
	case q == nil:
	case q.opinions.Latest.ReachedBy != "":
		reached(cmp.Or(q.opinions.Latest.Claim, last.Claim), q.opinions.Latest.Asked)
	case !q.doubtsOwnView():
		next = api.Sighting{Seen: last.Seen, Failing: true, Down: e.Verdict.Status == health.Unhealthy && q.isSettled()}
	}
	if next == last {
		return in.Last.Role
	}
	return &next
}

func (q *inquiry) isSettled() bool { return q.phase == confirmed || q.phase == held }

// doubtsOwnView reports whether peers have yet to agree that the target fails.
func (q *inquiry) doubtsOwnView() bool {
	switch {
	case q.asking && q.opinions.Latest.Ended.IsZero():
		return true
	case q.phase == held:
		return q.cause == api.PeerPasses || q.cause == api.PeersSilent
	default:
		return q.opinions.ReachedBy != "" && q.phase != confirmed
	}
}
