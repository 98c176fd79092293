package agents

import (
	"context"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	// tick is how often Advance is due. A gap of stall means that this process was not running.
	tick  = 250 * time.Millisecond
	stall = 8 * tick
	// checksPerGrace is how often in a grace period an absence counts as a failed attempt.
	// Each has the guards look at the other agents again.
	checksPerGrace = 10

	lostMessage = "no agent is connected"
)

// absence is the time in which an entry's agent has been away.
type absence struct {
	since time.Time
	// checks counts the tenths of the grace that had passed at checkedAt.
	checks    int
	checkedAt time.Time
	// unknown is why the agent may have been running at checkedAt.
	unknown string
}

func (a *absence) expired() bool { return a.checks >= checksPerGrace }

// evidence makes each check an attempt that lasts most of a grace period. The guards want
// an attempt that began after other agents were seen, so when those come back after a
// cut-off, this one has that long to follow.
func (a *absence) evidence(grace time.Duration) api.Evidence {
	step := grace / checksPerGrace
	e := api.Evidence{Failure: api.Failure{
		Fault: health.LostAgent, Since: a.since, Attempts: a.checks,
		Began: a.checkedAt.Add(2*step - grace), Ended: a.checkedAt,
	}}
	if a.unknown != "" {
		e.Trouble = api.Hold{Reason: health.AgentUnknown, Message: a.unknown}
	}
	if a.expired() {
		e.Verdict = health.Verdict{Status: health.Unhealthy, Reason: health.AgentLost, Message: lostMessage}
	}
	return e
}

// Expired reports whether an entry's grace is over, with no sign that its agent is running.
func (s *Source) Expired(key api.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.away[key]
	return e != nil && e.expired() && e.unknown == ""
}

// Run calls Advance until ctx ends.
func (s *Source) Run(ctx context.Context) error {
	for wake.Sleep(ctx, tick) {
		s.Advance()
	}
	return nil
}

// Advance counts the time that has passed against the agents that are away.
func (s *Source) Advance() {
	now := time.Now()
	for _, key := range s.due(now, s.options.Fenced()) {
		unknown := s.options.Unknown(key.NamespacedName())
		s.mu.Lock()
		if e := s.away[key]; e != nil {
			e.lastReport = health.Verdict{}
			if e.unknown != "" && unknown == "" {
				// The agent was running until now, and gets a whole grace period to come back.
				e.absence = absence{since: now}
			} else {
				e.absence = absence{since: e.since, checks: s.checksBy(e, now), checkedAt: now, unknown: unknown}
			}
		}
		s.mu.Unlock()
		s.options.Changed(key)
	}
}

func (s *Source) checksBy(e *entry, now time.Time) int {
	return int(now.Sub(e.since) * checksPerGrace / s.options.Grace)
}

// due returns the entries that need a check, in a fixed order. Time in which agents could
// not have reached this replica, or told another one, starts every grace anew.
func (s *Source) due(now time.Time, fenced bool) (keys []api.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	restart := fenced || now.Sub(s.advancedAt) > stall
	s.advancedAt = now
	for key, e := range s.away {
		if restart {
			e.since = now
		}
		if s.checksBy(e, now) != e.checks {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, api.Key.Compare)
	return keys
}
