package api

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The parts of our Events from which history is read back.
const (
	// EventSource is the component that they name.
	EventSource = "pilot-status"
	// EventHealthIs, and then the status, starts the message of a change of health.
	EventHealthIs = "Healthy is "
	// EventHeld starts the message of a hold.
	EventHeld = "Health is held"
	// EventHoldLifted is the one reason that no condition has: the end of a hold leaves none.
	EventHoldLifted = "HoldLifted"
)

// EventTime returns when an Event last happened, in whichever field its writer put it.
func EventTime(event *corev1.Event) time.Time {
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
}

// EventsByObject sorts listed Events by the UID of their object, and from oldest to newest. Times
// are in whole seconds, and within one the list's order of names is that of writing.
func EventsByObject(events []*corev1.Event) map[types.UID][]*corev1.Event {
	slices.SortStableFunc(events, func(a, b *corev1.Event) int { return EventTime(a).Compare(EventTime(b)) })
	byObject := map[types.UID][]*corev1.Event{}
	for _, event := range events {
		byObject[event.InvolvedObject.UID] = append(byObject[event.InvolvedObject.UID], event)
	}
	return byObject
}

// FormatTime gives a time in RFC 3339, and nothing for one that is not known.
func FormatTime(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}
