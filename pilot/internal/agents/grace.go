package agents

import (
	"context"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// Tick is how often Advance is due. A gap of stall means that this process was not running.
	Tick  = 250 * time.Millisecond
	stall = 8 * Tick
	// checksPerGrace is how often in a grace period an absence counts as a failed attempt.
	// Each has the guards look at the other agents again.
	checksPerGrace = 10
	// unknownFor is how long one call of Unknown holds an entry.
	unknownFor = 5 * time.Second

	lostMessage = "no agent is connected"
)

// absence is the time in which an entry's agent has been away.
type absence struct {
	since time.Time
	// checks counts the tenths of the grace that had passed at checkedAt.
	checks    int
	checkedAt time.Time
	// unclaimedBy is a peer that has the agent, but cannot say so on the entry.
	unclaimedBy string
	// unknown is why the agent may be running, until unknownUntil.
	unknown      string
	unknownUntil time.Time
}

func (a *absence) expired() bool { return a.checks >= checksPerGrace }

func (a *absence) trouble() api.Hold {
	switch {
	case a.unknown != "":
		return api.Hold{Reason: health.AgentUnknown, Message: a.unknown}
	case a.unclaimedBy != "":
		message := "the agent is connected to replica " + a.unclaimedBy + ", which cannot write its claim on this entry; is an admission webhook down?"
		return api.Hold{Reason: health.AgentUnknown, Message: api.Clean(message)}
	default:
		return api.Hold{}
	}
}

// evidence makes each check an attempt that lasts most of a grace period. The guards want
// an attempt that began after other agents were seen, so when those come back after a
// cut-off, this one has that long to follow.
func (a *absence) evidence(grace time.Duration) api.Evidence {
	step := grace / checksPerGrace
	e := api.Evidence{Trouble: a.trouble(), Failure: api.Failure{
		Fault: health.LostAgent, Since: a.since, Attempts: a.checks,
		Began: a.checkedAt.Add(2*step - grace), Ended: a.checkedAt,
	}}
	if a.expired() {
		e.Verdict = health.Verdict{Status: health.Unhealthy, Reason: health.AgentLost, Message: lostMessage}
	}
	return e
}

// Unknown says that an entry's agent is running but cannot report, as when its credentials
// are refused. The entry is held with the message, and its agent is not lost, for a few
// seconds: call it again for as long as that is so.
func (s *Source) Unknown(key api.Key, message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.away[key]; e != nil {
		e.unknown, e.unknownUntil = api.Clean(message), time.Now().Add(unknownFor)
	}
}

// AllUnknown is Unknown for every agent that is away, when none could connect.
func (s *Source) AllUnknown(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.away {
		e.unknown, e.unknownUntil = message, time.Now().Add(unknownFor)
	}
}

// Expired reports whether an entry's grace is over, with no sign that its agent is running.
func (s *Source) Expired(key api.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.away[key]
	return e != nil && e.expired() && !e.trouble().Active()
}

// Run calls Advance until ctx ends.
func (s *Source) Run(ctx context.Context) error {
	ticker := time.NewTicker(Tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.Advance()
		case <-ctx.Done():
			return nil
		}
	}
}

// Advance counts the time that has passed against the agents that are away.
func (s *Source) Advance() {
	now := time.Now()
	for _, key := range s.due(now, s.options.Fenced()) {
		peer, _ := s.options.Unclaimed(key.NamespacedName())
		s.mu.Lock()
		if e := s.away[key]; e != nil {
			wasInTrouble := e.unclaimedBy != "" && peer == "" || e.unknown != "" && now.After(e.unknownUntil)
			e.checks, e.checkedAt, e.unclaimedBy = s.checksBy(e, now), now, peer
			e.farewell = health.Verdict{}
			if wasInTrouble {
				// The agent was running until now, and gets a whole grace period to come back.
				e.absence = absence{since: now}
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
