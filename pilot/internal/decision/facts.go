package decision

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/guards"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/peers"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// A survey that lets a failure through must have ended no longer than freshProof before the
	// latest attempt did, since a network can fail piece by piece.
	freshProof = 500 * time.Millisecond
	// One that holds can only delay, so it is repeated less often, which bounds the probes that
	// a cut-off costs.
	freshDisproof = 5 * time.Second
)

// finding is what is known of a need.
type finding uint8

const (
	unmet finding = iota
	pending
	met
	// metForPeers means that other targets pass for peers, but not for this replica.
	metForPeers
)

// window says which surveys speak of a failure: those that began after it did, and are
// still fresh at its latest attempt.
type window struct {
	since, sinceForPeers time.Time
	latest               time.Time
}

// find looks into a need, through this replica's surveys or else its peers'. It asks for the
// surveys that are missing, each of which has the target evaluated again.
func (c *Core) find(t *tracked, need guards.Need, w window) finding {
	c.wakeAt(t, need.ChangesAt)
	own := c.findAny(t, need.AnyOf, false, w.since, w.latest)
	if own != unmet || !c.peersCanTry(t) {
		return own
	}
	byPeers := c.findAny(t, need.AnyOf, true, w.sinceForPeers, w.latest)
	if byPeers == met {
		return metForPeers
	}
	return byPeers
}

func (c *Core) findAny(t *tracked, facts []guards.Fact, byPeers bool, since, latest time.Time) finding {
	best := unmet
	var wanted []survey.Question
	for _, fact := range facts {
		// A survey of the fleet can take a thousand probes, so it waits for the others. And that
		// nothing passes for peers does not undo a pass here.
		if fact.Test == guards.MostPass && best == pending || fact.Test == guards.NoOtherPasses && byPeers {
			continue
		}
		question := survey.Question{Scope: fact.Scope, ByPeers: byPeers}
		found, again := c.weigh(t, fact, c.surveys.Latest(question), since, latest)
		if found == met {
			return met
		}
		if again {
			wanted = append(wanted, question)
		}
		best = max(best, found)
	}
	for _, question := range wanted {
		c.surveys.Request(question, t.Key)
	}
	return best
}

// weigh says what an answer shows of a fact, and whether a newer answer is wanted.
func (c *Core) weigh(t *tracked, fact guards.Fact, answer survey.Answer, since, latest time.Time) (found finding, again bool) {
	others := c.surveys.In(fact.Scope)
	if t.member.Standing() != survey.Out {
		others--
	}
	if others <= 0 && fact.Test == guards.NoOtherPasses {
		return met, false
	}
	if others <= 0 {
		return unmet, false
	}

	if fact.Test != guards.MostPass && answer.EndedEarly && !answer.PassedBesides(t.Key) {
		return pending, true // It was content with this very target's pass.
	}
	var shown bool
	switch fact.Test {
	case guards.AnotherPasses:
		shown = answer.PassedBesides(t.Key)
	case guards.NoOtherPasses:
		shown = !answer.PassedBesides(t.Key) && !answer.Outdated
	case guards.MostPass:
		shown = !answer.OverThreshold
	}
	age := latest.Sub(answer.Ended)
	// A slow survey stays fresh for longer, or two of them might never be fresh together.
	fresh := age <= max(freshProof, 2*answer.Ended.Sub(answer.Began))
	switch {
	case shown && fresh && !answer.Began.Before(since) && !answer.Began.Before(fact.After):
		return met, false
	case !shown && !answer.Outdated && since.Sub(answer.Ended) <= freshDisproof:
		return unmet, age > freshDisproof
	default:
		return pending, true
	}
}

// peersCanTry reports whether there is a peer that could probe the targets like this one.
func (c *Core) peersCanTry(t *tracked) bool {
	return t.Owner == api.OwnerProber && t.Key.Kind.Info().Shared && c.peers.Exist()
}

// tryWitness tries a target for a survey. Only the replica that has an agent knows of it.
func (c *Core) tryWitness(key api.Key, byPeers bool, done func(passed bool)) {
	t := c.targets[key]
	switch {
	case t == nil:
		c.inbox.add(func() { done(false) })
	case byPeers && t.Owner == api.OwnerProber, t.Owner == api.OwnerAgent && t.own == nil:
		c.peers.Ask(t.Target, func(opinion peers.Opinion) { c.inbox.add(func() { done(opinion.ReachedBy != "") }) })
	default:
		c.tryHere(t.Target, func(result health.Result) { done(result.Outcome == health.Passed) })
	}
}

// tryForPeer takes a peer's question as news of a failure. Waiting for our own attempt to time out
// would leave this replica's share of a dark site in for a timeout longer.
func (c *Core) tryForPeer(target *api.Target, done func(health.Result)) {
	c.hastenFellows(target.Key)
	c.tryHere(target, done)
}

// tryHere has a target's source try it once, and calls done on the core's goroutine.
func (c *Core) tryHere(target *api.Target, done func(health.Result)) {
	later := func(result health.Result) {
		c.inbox.add(func() {
			if result.Outcome == health.Failed {
				c.hastenFellows(target.Key)
			}
			done(result)
		})
	}
	if source := c.options.Sources[target.Owner]; source != nil {
		source.Try(target, later)
	} else {
		later(health.Result{Outcome: health.Void})
	}
}

func (c *Core) cancelTries(target *api.Target) {
	if source := c.options.Sources[target.Owner]; source != nil {
		source.Cancel(target.Key)
	}
}
