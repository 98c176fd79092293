// Package guards says what must be true before a failure may take its target out.
//
// A guard is a pure function from a failing Subject to a Demand. It fetches nothing and knows
// nothing of freshness: the core finds out whether the demand is met.
package guards

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Guard is one row of the list.
type Guard struct {
	Name string
	// Doubts is set for a guard that an operator turns off by saying to believe the probes.
	Doubts bool
	Demand func(Subject) Demand
}

// All returns the guards. Where several keep a target in, the first names the cause.
func All() []Guard {
	return []Guard{
		{Name: "new probe", Doubts: true, Demand: newProbe},
		{Name: "fail open", Doubts: true, Demand: failOpen},
		{Name: "overload", Doubts: true, Demand: overload},
		{Name: "brake", Doubts: true, Demand: brake},
		{Name: "floors", Demand: floors},
		{Name: "loss", Doubts: true, Demand: loss},
		{Name: "second opinion", Doubts: true, Demand: secondOpinion},
	}
}

// Subject is a failing target that gets traffic.
type Subject struct {
	Target  *api.Target
	Failure api.Failure
	// Proven is set if the target's present probe has passed on it.
	Proven bool
	// Believed is set if an operator has said to believe the probes.
	Believed bool
	// NeededUntil is how long its service is taken to be overloaded without it.
	NeededUntil time.Time
	Fleet       Fleet
	Now         time.Time
}

// Fleet is what guards may know of other targets, whichever replica looks after them.
type Fleet struct {
	// In counts the targets of a scope that are stored as healthy, held or not.
	In func(survey.Scope) int
	// EditedAt is when the probe of one of a service's members last changed.
	EditedAt func(service api.Key) time.Time
	// Endpoints counts a service's endpoints: all of them, or those of one locality.
	Endpoints func(service api.Key, locality string) api.Endpoints
	// Floor counts the members under a floor, and those that are both decided and stored as healthy.
	Floor func(of string) (healthy, members int)
}

// Demand is what must be true. The zero Demand lets the failure through.
type Demand struct {
	// Needs must all be met.
	Needs []Need
	// Attempts is how many must have failed in a row.
	Attempts int
	// Opinion is set if the target must fail for other replicas too.
	Opinion bool
}

// Need is met by any one of its facts, and so never if it has none.
type Need struct {
	AnyOf []Fact
	// Else and Detail say why the target is kept in while the need is not met.
	Else   api.Cause
	Detail string
	// ChangesAt, if not zero, is when time alone changes the need.
	ChangesAt time.Time
}

// Fact is something that trying the targets of a scope can show.
type Fact struct {
	Test  Test
	Scope survey.Scope
	// After, if not zero, is the earliest time at which it counts.
	After time.Time
}

// Test is what a Fact claims of its scope.
type Test uint8

// The values of Test.
const (
	AnotherPasses Test = iota
	NoOtherPasses
	// MostPass means that no more than the brake's threshold fails.
	MostPass
)

// Ask returns what the guards demand together. An agent's own report always counts.
func Ask(list []Guard, s Subject) (all Demand) {
	if s.Failure.Fault == health.AgentReport {
		return all
	}
	for _, guard := range list {
		if guard.Doubts && s.Believed {
			continue
		}
		demand := guard.Demand(s)
		all.Needs = append(all.Needs, demand.Needs...)
		all.Attempts = max(all.Attempts, demand.Attempts)
		all.Opinion = all.Opinion || demand.Opinion
	}
	return all
}

func needs(list ...Need) Demand { return Demand{Needs: list} }
