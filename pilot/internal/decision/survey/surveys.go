package survey

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// roundGap is the least time from the start of one survey of a scope to that of the next.
const roundGap = 50 * time.Millisecond

// Question asks how the targets of a Scope fare, as seen by this replica or by its peers.
type Question struct {
	Scope   Scope
	ByPeers bool
}

// Answer is what one round of trying witnesses has shown. The zero Answer is none.
type Answer struct {
	Began, Ended time.Time
	// Passed has the first witnesses that passed. Two are enough for any target to find one other than itself.
	Passed []api.Key
	// EndedEarly is set if the round ended at a pass, so that it says nothing of the other targets.
	EndedEarly bool
	// OverThreshold is set when the brake finds that too much of the fleet failed.
	OverThreshold bool
	// Outdated is set once a target of the Scope has recovered since.
	Outdated bool
}

// PassedBesides reports whether a target other than the given one passed.
func (a Answer) PassedBesides(key api.Key) bool {
	return slices.ContainsFunc(a.Passed, func(passed api.Key) bool { return passed != key })
}

// Options connect Surveys.
type Options struct {
	Brake health.Brake
	// Try has one target tried once, by this replica or by its peers. It calls done later,
	// on the goroutine that calls everything else.
	Try func(key api.Key, byPeers bool, done func(passed bool))
	// Wake is called for a target when there is news for it.
	Wake func(api.Key)
}

// Surveys holds the targets by scope, and the latest Answer to each Question.
type Surveys struct {
	options     Options
	random      *rand.Rand
	populations map[Scope]*population
	// active has the surveys that are running, or due to.
	active []*survey
}

// survey is the state of one Question.
type survey struct {
	population *population
	byPeers    bool
	latest     Answer
	round      *round
	// waiters is not empty while the survey is active.
	waiters []api.Key
}

// outdate notes a recovery. In a fleet there is always one, so there it spares the round that is running.
func (v *survey) outdate() {
	if v == nil {
		return
	}
	v.latest.Outdated = true
	if v.round != nil && !v.population.scope.isFleet() {
		v.round.answer.Outdated = true
	}
}

// New returns Surveys of no targets.
func New(options Options) *Surveys {
	// The order of the members need not be hard to guess, only have nothing to do with health.
	return &Surveys{options: options, random: rand.New(rand.NewPCG(1, 2)), populations: map[Scope]*population{}}
}

func (s *Surveys) find(question Question) *survey {
	p := s.of(question.Scope)
	slot := &p.own
	if question.ByPeers {
		slot = &p.byPeers
	}
	if *slot == nil {
		*slot = &survey{population: p, byPeers: question.ByPeers}
	}
	return *slot
}

// Latest returns the latest answer to a question.
func (s *Surveys) Latest(question Question) Answer { return s.find(question).latest }

// Request sees to it that a round is under way, and wakes the waiter when it has ended. If
// it had begun too early for the waiter, the waiter asks again.
func (s *Surveys) Request(question Question, waiter api.Key) {
	v := s.find(question)
	if len(v.waiters) == 0 {
		s.active = append(s.active, v)
	}
	v.waiters = append(v.waiters, waiter)
}

// Advance begins, widens and ends rounds. It returns when it is next due, or zero if only a
// request or a result can move anything.
func (s *Surveys) Advance(now time.Time) (next time.Time) {
	s.active = slices.DeleteFunc(s.active, func(v *survey) bool {
		due := s.advance(v, now)
		next = api.Sooner(next, due)
		return due.IsZero()
	})
	return next
}

// advance returns when to look at a survey again, or zero once it has ended.
func (s *Surveys) advance(v *survey, now time.Time) time.Time {
	if v.round == nil {
		if due := v.latest.Began.Add(roundGap); now.Before(due) {
			return due
		}
		v.round = newRound(v, s.options, now)
	}
	if due := v.round.advance(now); !due.IsZero() {
		return due
	}
	for _, waiter := range v.waiters {
		s.options.Wake(waiter)
	}
	v.latest = v.round.answer
	v.round = nil
	v.waiters = nil
	return time.Time{}
}
