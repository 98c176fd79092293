package decision

import (
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/guards"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// meet sets about what the guards need. Each of these has the target evaluated again.
func (c *Core) meet(t *tracked, needs guards.Needs) {
	for _, question := range needs.Surveys {
		c.surveys.Request(question, t.Key)
	}
	for _, scope := range needs.Departures {
		c.surveys.WatchDepartures(scope, t.Key)
	}
	f := t.own.failure
	if f == nil {
		return
	}
	if needs.Attempt {
		t.own.source.Retry(t.Key)
	}
	if !needs.At.IsZero() && !needs.At.Equal(f.alarm) {
		f.alarm = needs.At
		c.alarms.add(t.Key, needs.At)
	}
	if needs.Opinion && !f.asking {
		f.asking = true
		c.peers.Ask(t.Target, func(opinion api.Opinion) {
			f.opinions, f.asking = f.opinions.With(opinion), false
			c.mark(t.Key)
		})
	}
}

// tryWitness tries a target for a survey. Only the replica that has an agent knows of it.
func (c *Core) tryWitness(key api.Key, byPeers bool, done func(passed bool)) {
	t := c.targets.Get(key)
	if byPeers && t.Owner == api.OwnerProber || t.Owner == api.OwnerAgent && t.own == nil {
		c.peers.Ask(t.Target, func(opinion api.Opinion) { c.inbox.add(func() { done(opinion.ReachedBy != "") }) })
	} else {
		c.tryHere(t.Target, func(outcome health.Outcome) { done(outcome == health.Passed) })
	}
}

func (c *Core) cancelTries(target *api.Target) {
	if source := c.options.Sources[target.Owner]; source != nil {
		source.Cancel(target.Key)
	}
}

// tryHere has a target's source try it once, and calls done on the core's goroutine.
func (c *Core) tryHere(target *api.Target, done func(health.Outcome)) {
	later := func(outcome health.Outcome) { c.inbox.add(func() { done(outcome) }) }
	if source := c.options.Sources[target.Owner]; source != nil {
		source.Try(target, later)
	} else {
		later(health.Void)
	}
}
