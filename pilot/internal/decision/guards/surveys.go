package guards

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

const (
	// A survey that allows a failure must have ended no longer than freshPass before the
	// latest attempt did, since a network can fail piece by piece.
	freshPass = 500 * time.Millisecond
	// One that holds can only delay, so it serves for longer, which bounds the probes that
	// a cut-off costs.
	freshFailure = 5 * time.Second
)

// test says whether a survey is good enough.
type test func(*Subject, api.Survey) bool

func anotherPassed(s *Subject, survey api.Survey) bool { return survey.PassedBesides(s.Target.Key) }

func underThreshold(_ *Subject, survey api.Survey) bool { return !survey.OverThreshold }

func mostlyWell(s *Subject, survey api.Survey) bool {
	return anotherPassed(s, survey) && underThreshold(s, survey)
}

// require rules by a survey of a scope: this replica's own, or else its peers'.
func (s *Subject) require(scope api.Scope, passes test, otherwise api.Hold) Ruling {
	return s.requireAfter(time.Time{}, scope, passes, otherwise)
}

// requireAfter is require for a survey that must also have begun after a given time.
func (s *Subject) requireAfter(after time.Time, scope api.Scope, passes test, otherwise api.Hold) Ruling {
	ask := func(byPeers bool) Ruling {
		since := s.since(byPeers)
		if after.After(since) {
			since = after
		}
		return s.ask(api.Question{Scope: scope, ByPeers: byPeers}, passes, since, s.Evidence.Failure.Ended)
	}
	ruling := ask(false)
	if ruling.Action == Hold && s.peersCanTry() {
		ruling = ask(true)
		ruling.ByPeers = ruling.Action == Allow
	}
	if ruling.Action != Allow {
		ruling.Hold = otherwise
	}
	return ruling
}

// ask rules by one survey. To allow, it must have begun after since and be fresh at latest.
func (s *Subject) ask(question api.Question, passes test, since, latest time.Time) Ruling {
	survey := s.Fleet.Survey(question)
	age := latest.Sub(survey.Ended)
	// A slow survey stays fresh for longer, or two of them might never be fresh together.
	fresh := func(limit time.Duration) bool {
		return !survey.Ended.IsZero() && age <= max(limit, 2*survey.Ended.Sub(survey.Began))
	}
	switch passed := passes(s, survey); {
	case passed && fresh(freshPass) && !survey.Began.Before(since):
		return Ruling{Action: Allow, surveyed: true}
	case !passed && fresh(freshFailure) && !survey.Outdated:
		if age > freshFailure {
			// Whatever made it slow may be over, so the next one does not wait for it to expire.
			s.repeat = append(s.repeat, question)
		}
		return Ruling{Action: Hold, surveyed: true}
	default:
		return Ruling{Action: Wait, surveyed: true, Needs: Needs{Surveys: []api.Question{question}}}
	}
}

// hasFellows reports whether a scope has a healthy target besides the subject, which is in it.
func (s *Subject) hasFellows(scope api.Scope) bool { return s.Fleet.Healthy(scope) > 1 }
