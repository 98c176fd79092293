package events

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// note is what one Event says.
type note struct {
	severity, reason, message string
}

// describe returns what there is to say of a transition: of its hold, then of its health.
func describe(t *api.Transition) []note {
	var notes []note
	holdChanged := t.Hold.Reason != t.FromHold
	switch {
	case holdChanged && t.Hold.Active():
		notes = append(notes, note{corev1.EventTypeWarning, reasonOf(t.Hold.Reason), say(api.EventHeld, t.Hold.Message)})
	case holdChanged:
		notes = append(notes, note{corev1.EventTypeNormal, api.EventHoldLifted, fmt.Sprintf("The %s hold has ended: health follows probes again", reasonOf(t.FromHold))})
	}

	verdict := t.Health
	allWell := verdict.Status == health.Healthy && verdict.Reason != health.Degraded && !t.Hold.Failing()
	switch {
	case verdict.Status == health.Undecided:
	case verdict.Status == t.From && holdChanged && verdict.Reason != health.Withdrawn:
	case t.From == health.Undecided && allWell: // A first pass is no news, and a new fleet is all first passes.
	default:
		severity := corev1.EventTypeWarning
		if allWell || verdict.Reason == health.Drained || verdict.Reason == health.Starting {
			severity = corev1.EventTypeNormal
		}
		message := verdict.Message
		if verdict.Status == health.Healthy && !t.Hold.AllowsPass() {
			message = t.Hold.Message
		}
		notes = append(notes, note{severity, reasonOf(verdict.Reason), say(api.EventHealthIs+verdict.Status.String(), message)})
	}
	return notes
}

// reasonOf cleans a reason, which another writer may have stored.
func reasonOf(reason health.Reason) string { return fmt.Sprintf("%.128s", api.Clean(string(reason))) }

func say(lead, message string) string {
	message = api.Clean(message)
	if message == "" {
		return lead
	}
	return lead + ": " + message
}
