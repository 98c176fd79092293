// Package guards stands between a failure and the False that would take its target out.
//
// A guard is a pure function that allows the failure, holds it, or waits for something that
// it names: a survey of other targets, the peers' opinion, or another attempt. Guards are
// asked from the first failed attempt on, so that what they need has arrived by the verdict.
package guards

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Guard is one row of the list.
type Guard struct {
	Name string
	// Doubts is set for a guard that an operator turns off by saying to believe the probes.
	Doubts bool
	Rule   func(*Subject) Ruling
}

// All returns the guards in the order in which they are asked. Those that survey other
// targets come before "order", which needs to know when they were satisfied.
func All() []Guard {
	return []Guard{
		{Name: "unproven", Doubts: true, Rule: unproven},
		{Name: "brake", Doubts: true, Rule: brake},
		{Name: "witnesses", Doubts: true, Rule: witnesses},
		{Name: "order", Doubts: true, Rule: order},
		{Name: "loss", Doubts: true, Rule: loss},
		{Name: "second opinion", Doubts: true, Rule: secondOpinion},
		{Name: "floors", Rule: floors},
	}
}

// Fleet is what guards may know of other targets, whichever replica looks after them.
type Fleet interface {
	// Healthy counts the targets of a scope, the subject included.
	Healthy(api.Scope) int
	// Survey returns the latest answer to a question.
	Survey(api.Question) api.Survey
	// EditedAt is when the probe of one of a service's members last changed.
	EditedAt(service api.Key) time.Time
	// Unchecked reports whether a service has endpoints that pilot-status does not check.
	Unchecked(service api.Key) bool
	// Floor counts the members under a floor, and those that are both decided and stored as healthy.
	Floor(of string) (healthy, members int)
	HasPeers() bool
}

// Subject is a target that the guards rule on.
type Subject struct {
	Target *api.Target
	// In is set while the target is healthy, and Held is the hold that is on it.
	In       bool
	Held     api.Hold
	Evidence api.Evidence
	Opinions api.Opinions
	// Memory is that of the last Ruling on the same failure.
	Memory Memory
	Fleet  Fleet
	// Replica is this replica's id.
	Replica string
	Brake   health.Brake
	Now     time.Time

	// earlier is what the guards before the present one have said.
	earlier Ruling
	// repeat has the surveys that still hold but are due again, whichever ruling stands in the end.
	repeat []api.Question
}

// patience is how long a verdict waits for the guards before a hold says so.
const patience = 5 * time.Second

// Check asks the guards in turn, until one holds. It copies the Subject to the heap only if a guard will see it.
func Check(list []Guard, s Subject) Ruling {
	switch kind := s.Evidence.Failure.Kind; {
	case !s.In && s.Evidence.Damped.Status != health.Undecided:
		return damping(new(s))
	case !s.In, kind == api.NotFailing, kind == api.Reported:
		return Ruling{}
	default:
		return askEach(list, new(s))
	}
}

func askEach(list []Guard, s *Subject) Ruling {
	for _, guard := range list {
		if guard.Doubts && s.believed() {
			continue
		}
		ruling := guard.Rule(s)
		if s.earlier = s.earlier.then(ruling); ruling.Action == Hold {
			break
		}
	}
	s.earlier.Needs.Surveys = append(s.earlier.Needs.Surveys, s.repeat...)
	if s.earlier.Action != Wait || !s.hasVerdict() {
		return s.earlier
	}
	return s.earlier.waitingSince(s.Memory.waitingSince, s.Now)
}

func (s *Subject) believed() bool { return s.Target.Unbraked || s.Brake.Threshold <= 0 }

func (s *Subject) hasVerdict() bool { return s.Evidence.Verdict.Status == health.Unhealthy }

// since returns when the failure began, for this replica or for its peers. One that a peer
// disputed begins anew when the peer loses the target too, since whatever was learned before
// may have changed with that.
func (s *Subject) since(forPeers bool) time.Time {
	if o := s.Opinions; o.Misses > 0 && (forPeers || o.ReachedBy != "") {
		return o.MissedAt
	}
	return s.Evidence.Failure.Since
}

// peersCanTry reports whether there is a peer that could probe the targets like this one.
func (s *Subject) peersCanTry() bool {
	return s.Target.Owner == api.OwnerProber && s.Target.Key.Kind.Info().Shared && s.Fleet.HasPeers()
}
