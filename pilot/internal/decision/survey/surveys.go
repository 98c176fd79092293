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

// Options connect Surveys.
type Options struct {
	Brake health.Brake
	// Try has one target tried once, by this replica or by its peers. It calls done later,
	// on the goroutine that calls everything else.
	Try func(key api.Key, byPeers bool, done func(passed bool))
	// Wake is called for a target when the survey that it waits for has ended.
	Wake func(api.Key)
}

// Surveys holds the healthy targets by scope, and the latest survey of each scope.
type Surveys struct {
	options     Options
	random      *rand.Rand
	populations map[api.Scope]*population
	// active has the surveys that are running, or due to.
	active []*survey
}

// survey is the state of one Question.
type survey struct {
	population *population
	byPeers    bool
	latest     api.Survey
	round      *round
	active     bool
	waiters    []api.Key
}

// New returns Surveys of no targets.
func New(options Options) *Surveys {
	// The order of the members need not be hard to guess, only have nothing to do with health.
	return &Surveys{options: options, random: rand.New(rand.NewPCG(1, 2)), populations: map[api.Scope]*population{}}
}

func (s *Surveys) find(question api.Question) *survey {
	p := s.populations[question.Scope]
	if p == nil {
		return nil
	}
	slot := &p.surveys[0]
	if question.ByPeers {
		slot = &p.surveys[1]
	}
	if *slot == nil {
		*slot = &survey{population: p, byPeers: question.ByPeers}
	}
	return *slot
}

// Survey returns the latest answer to a question.
func (s *Surveys) Survey(question api.Question) api.Survey {
	if found := s.find(question); found != nil {
		return found.latest
	}
	return api.Survey{}
}

// Request sees to it that a survey is under way, and wakes the waiter when it has ended. If
// it had begun too early for the waiter, the waiter asks again.
func (s *Surveys) Request(question api.Question, waiter api.Key) {
	found := s.find(question)
	if found == nil {
		return
	}
	found.waiters = append(found.waiters, waiter)
	if !found.active {
		found.active, s.active = true, append(s.active, found)
	}
}

// Advance begins, widens and ends surveys. It returns when it is next due, or zero if only a
// request or a result can move anything.
func (s *Surveys) Advance(now time.Time) (next time.Time) {
	s.active = slices.DeleteFunc(s.active, func(v *survey) bool {
		if v.round == nil {
			if due := v.latest.Began.Add(roundGap); now.Before(due) {
				next = api.Sooner(next, due)
				return false
			}
			v.round = newRound(v, s.options, now)
		}
		result, due := v.round.advance(now)
		if !due.IsZero() {
			next = api.Sooner(next, due)
			return false
		}
		for _, waiter := range v.waiters {
			s.options.Wake(waiter)
		}
		v.latest, v.round, v.active, v.waiters = result, nil, false, nil
		return true
	})
	return next
}
