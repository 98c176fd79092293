package guards

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Action is what becomes of a failure.
type Action uint8

const (
	// Allow lets the failure take its target out.
	Allow Action = iota
	// Wait keeps the target in until the Needs are met, as a rule too briefly to show.
	Wait
	// Hold keeps the target in, and says so.
	Hold
)

// Ruling is what one guard says, or all of them together. The zero Ruling allows.
type Ruling struct {
	Action Action
	// Hold is the reason for holding or waiting. Overdue says that a wait is to be shown.
	Hold    api.Hold
	Overdue bool
	// Undamped lets a flapping target back in.
	Undamped bool
	// ByPeers is set when other targets pass for peers, but not for this replica.
	ByPeers bool
	Needs   Needs
	Memory  Memory

	// surveyed is set when the ruling rests on a survey.
	surveyed bool
}

// Needs are what the guards ask for. They are asked again when one is met.
type Needs struct {
	Surveys []api.Question
	// Opinion asks peers to try the target, and Attempt asks its source to.
	Opinion, Attempt bool
	// Departures has the scopes that matter when a target leaves them.
	Departures []api.Scope
	// At, if not zero, is when time alone may change the ruling.
	At time.Time
}

// Memory is what the guards carry from one Ruling on a failure to the next.
type Memory struct {
	// clearedAt is when surveys first showed that other targets pass, and byPeers for whom.
	clearedAt time.Time
	byPeers   bool
	// waitingSince is when the verdict began to wait.
	waitingSince time.Time
}

func massFailure(message string) api.Hold {
	return api.Hold{Reason: health.MassFailure, Message: message}
}

// then adds a later guard's ruling. The first that does not allow gives the action, so that
// a hold is not written only to be replaced by an earlier guard's.
func (r Ruling) then(later Ruling) Ruling {
	if r.Action == Allow {
		r.Action, r.Hold = later.Action, later.Hold
	}
	r.surveyed, r.ByPeers = r.surveyed || later.surveyed, r.ByPeers || later.ByPeers
	r.Needs.Surveys = append(r.Needs.Surveys, later.Needs.Surveys...)
	r.Needs.Opinion, r.Needs.Attempt = r.Needs.Opinion || later.Needs.Opinion, r.Needs.Attempt || later.Needs.Attempt
	r.Needs.At = api.Sooner(r.Needs.At, later.Needs.At)
	if !later.Memory.clearedAt.IsZero() {
		r.Memory = later.Memory
	}
	return r
}

// waitingSince notes that a verdict waits, since the given time or else from now on.
func (r Ruling) waitingSince(since, now time.Time) Ruling {
	if since.IsZero() {
		since = now
	}
	r.Memory.waitingSince = since
	if r.Overdue = now.Sub(since) >= patience; !r.Overdue {
		r.Needs.At = api.Sooner(r.Needs.At, since.Add(patience))
	}
	return r
}
