package decision

import (
	"slices"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/peers"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// corroboratingEntries is how many entries are tried to show that this replica is not cut off.
const corroboratingEntries = 8

// Corroborate is for a failure that may cost more than its targets. It tries the witnesses and
// some entries, and then the failing targets here and at the peers. No operator's word skips a
// step. It calls done on the core's goroutine.
func (c *Core) Corroborate(failing []api.Key, witnesses []*api.Target, done func(api.Corroboration)) {
	c.inbox.add(func() {
		for _, key := range c.surveys.Sample(survey.Fleet(api.KindEntry, api.OwnerProber), corroboratingEntries) {
			witnesses = append(witnesses, c.targets[key].Target)
		}
		c.anyPasses(witnesses, func(passed bool) {
			var doubts []api.Cause
			if !passed {
				doubts = append(doubts, api.FleetFails)
			}
			c.tryEverywhere(failing, doubts, done)
		})
	})
}

func (c *Core) anyPasses(targets []*api.Target, done func(bool)) {
	left := len(targets)
	if left == 0 {
		done(false)
	}
	for _, target := range targets {
		c.tryHere(target, func(result health.Result) {
			left--
			if left == 0 || left > 0 && result.Outcome == health.Passed {
				left = 0
				done(result.Outcome == health.Passed)
			}
		})
	}
}

// tryEverywhere adds to the doubts what this replica and its peers find, and gives the gravest.
func (c *Core) tryEverywhere(failing []api.Key, doubts []api.Cause, done func(api.Corroboration)) {
	var answer api.Corroboration
	left := 1
	hear := func(doubt api.Cause) {
		doubts = append(doubts, doubt)
		left--
		if left > 0 {
			return
		}
		for _, cause := range []api.Cause{api.Confirming, api.PeersSilent, api.FleetFails, api.PeerPasses} {
			if slices.Contains(doubts, cause) {
				answer.Doubt = cause
			}
		}
		done(answer)
	}
	for _, key := range failing {
		t := c.targets[key]
		if t == nil || t.own == nil {
			doubts = append(doubts, api.Confirming)
			continue
		}
		left++
		c.tryHere(t.Target, func(result health.Result) {
			failure := c.options.Sources[t.Owner].Evidence(key).Failure
			if failure.Since.After(answer.Since) {
				answer.Since = failure.Since
			}
			if result.Outcome == health.Failed && failure.Active() {
				hear(api.NoCause)
			} else {
				hear(api.Confirming)
			}
		})
		if c.peers.Exist() {
			left++
			c.peers.Ask(t.Target, func(opinion peers.Opinion) { hear(doubtOf(opinion)) })
		}
	}
	hear(api.NoCause)
}

func doubtOf(opinion peers.Opinion) api.Cause {
	switch {
	case opinion.ReachedBy != "":
		return api.PeerPasses
	case opinion.Abstained:
		return api.PeersSilent
	default:
		return api.NoCause
	}
}
