// Package steer takes objects to a goal: enforced, opted out, drained or healthy.
//
// A Plan is a pure function from an object to the next Move. Run makes the moves, and
// each is guarded by the version of the object that it was decided on. So a command
// can be interrupted, repeated or raced by another, and never acts on what it has not seen.
package steer

import (
	"fmt"
	"maps"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
)

// Plan decides the next move, given the object as it was at the start and as it is now.
type Plan func(around *fleet.Surroundings, start, now *fleet.Object) Move

// State is how far an object has come.
type State uint8

// The values of State.
const (
	// Waiting lasts until the object or its surroundings change.
	Waiting State = iota
	// Editing is followed by another move, once the Edit has been made.
	Editing
	Done
	Failed
)

// Move is one decision.
type Move struct {
	State State
	Edit  fleet.Edit
	// Text follows the object's name in a sentence. For Editing it is what a dry run says.
	Text string
}

func say(state State, format string, args ...any) Move {
	return Move{State: state, Text: fmt.Sprintf(format, args...)}
}

// passedOver is the state of an object that a command does not apply to. That is a
// failure only if the object was named.
func passedOver(sweeping bool) State {
	if sweeping {
		return Done
	}
	return Failed
}

// changes maps annotations to their values, and to nil for those to remove.
type changes = map[string]*string

func annotate(wanted changes, would string) Move {
	return Move{State: Editing, Edit: fleet.Edit{Annotations: wanted}, Text: would}
}

// missing returns those of the changes that an object does not have yet.
func missing(o *fleet.Object, wanted changes) changes {
	wanted, annotations := maps.Clone(wanted), o.GetAnnotations()
	maps.DeleteFunc(wanted, func(name string, value *string) bool {
		have, set := annotations[name]
		return value == nil && !set || value != nil && set && have == *value
	})
	return wanted
}

// foreignOwner names the controller that writes a target's health in our place, if one does.
func foreignOwner(t *api.Target) string {
	switch t.Owner {
	case api.OwnerIstiod:
		return "istiod"
	case api.OwnerOther:
		return "another controller (" + api.Probe + " is " + api.ProbeNone + ")"
	case api.OwnerProber, api.OwnerAgent:
	}
	return ""
}

// named names a service in a sentence, as in "ServiceEntry pay".
func named(service api.Key) string { return string(service.Kind) + " " + service.Name }
