package peers

import (
	"maps"
	"slices"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// mostAnswers bounds the answers in a Notice, at 17 bytes each and 5 for a claim. A request past it is taken up
// when there is room, unless its time is up by then.
const mostAnswers = 4096

// attempt serves all the new requests in one Notice that are for the same subject.
type attempt struct {
	outcome health.Outcome
	claim   health.Claim
	ready   bool
}

// answer tries the targets of a peer's new requests, and drops the answers that it has read.
func (s *Source) answer(peer string, requests []api.Request) {
	known := s.answers[peer]
	s.answerCount -= len(known)
	s.answers[peer] = map[uint64]*attempt{}
	attempts := map[subject]*attempt{}
	for _, r := range requests {
		a := known[r.ID]
		delete(known, r.ID)
		if a == nil && s.answerCount < mostAnswers && slices.Contains(r.To, s.options.Self) {
			of := subject{r.Object, r.Probe}
			if attempts[of] == nil {
				attempts[of] = s.try(of)
			}
			a = attempts[of]
		}
		if a != nil && s.answers[peer][r.ID] == nil {
			s.answers[peer][r.ID] = a
			s.answerCount++
		}
	}
	s.changed = s.changed || len(known) > 0
}

func (s *Source) try(of subject) *attempt {
	a := &attempt{}
	done := func(result health.Result) {
		*a = attempt{outcome: result.Outcome, claim: result.Claim, ready: true}
		s.changed = true
		s.urgent = true
	}
	if t, known := s.options.Lookup(keyOf(of.object)); known && probeHash(t) == of.probe {
		s.options.Try(t, done)
	} else {
		done(health.Result{Outcome: health.Void})
	}
	return a
}

func (s *Source) allAnswers() map[string]api.Answers {
	all := map[string]api.Answers{}
	for peer, attempts := range s.answers {
		var answers api.Answers
		for _, id := range slices.Sorted(maps.Keys(attempts)) {
			switch a := attempts[id]; {
			case !a.ready:
			case a.outcome == health.Passed:
				answers.AddPass(id, a.claim)
			case a.outcome == health.Failed:
				answers.Failed = append(answers.Failed, id)
			default:
				answers.Abstained = append(answers.Abstained, id)
			}
		}
		if len(attempts) > 0 {
			all[peer] = answers
		}
	}
	return all
}
