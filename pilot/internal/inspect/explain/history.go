package explain

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// State is one row of an object's history.
type State struct {
	// Start is zero if it is not known.
	Start time.Time
	// Health is Undecided for a hold whose health no Event tells.
	Health health.Verdict
	Hold   api.Hold
}

// Same reports whether two states differ at most in their messages and times.
func (s State) Same(other State) bool {
	return s.Health.Status == other.Health.Status && s.Health.Reason == other.Health.Reason && s.Hold.Reason == other.Hold.Reason
}

// StoredState returns the state that an object's conditions hold. Their time is that of the
// last change of status, so it is given only where the state cannot have begun later: a
// drain, a hold, Degraded or a second cause of failure may all have.
func StoredState(kind api.Kind, stored api.Stored) State {
	state := State{Health: stored.Health, Hold: stored.Hold}
	probedAt := stored.Health.ProbedAt
	firstCause := stored.Health.Reason.IsFailure() && !probedAt.IsZero() && !probedAt.After(stored.Since)
	if kind.Info().Probed && !stored.Hold.Active() && (stored.Health.Status == health.Healthy || firstCause) {
		state.Start = stored.Since
	}
	return state
}

// History returns the states that one object's Events tell of, given from oldest to newest,
// and then the stored one if they do not end with it. Events are dropped under load and expire,
// so states may be missing.
func History(events []*corev1.Event, stored State) []State {
	var states []State
	var state State
	for _, event := range events {
		if !state.apply(event) {
			continue
		}
		state.Start = api.EventTime(event)
		// One transition can end a hold and change health, which takes two Events.
		if last := len(states) - 1; last > 0 && states[last].Start.Equal(state.Start) && states[last].Hold.Reason != states[last-1].Hold.Reason {
			states = states[:last]
		}
		if last := len(states) - 1; last < 0 || !states[last].Same(state) {
			states = append(states, state)
		}
	}
	// If the Events tell only of holds, health has been what is stored.
	if state.Health.Status == health.Undecided {
		for i := range states {
			states[i].Health = stored.Health
		}
	}
	last := len(states) - 1
	if stored.Health.Status == health.Undecided || last >= 0 && states[last].Same(stored) {
		return states
	}
	if last >= 0 && stored.Start.Before(states[last].Start) {
		stored.Start = time.Time{}
	}
	return append(states, stored)
}

// apply reports whether the Event is one of ours that changes health or a hold.
func (s *State) apply(event *corev1.Event) bool {
	lead, message, _ := strings.Cut(event.Message, ": ")
	reason := health.Reason(event.Reason)
	switch {
	case event.Source.Component != api.EventSource:
		return false
	case event.Reason == api.EventHoldLifted:
		s.Hold = api.Hold{}
	case lead == api.EventHeld:
		s.Hold = api.Hold{Reason: reason, Message: message}
	case lead == api.EventHealthIs+health.Healthy.String():
		s.Health = health.Verdict{Status: health.Healthy, Reason: reason, Message: message}
	case lead == api.EventHealthIs+health.Unhealthy.String():
		s.Health = health.Verdict{Status: health.Unhealthy, Reason: reason, Message: message}
	default:
		return false
	}
	return true
}
