package steer

import (
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// putBack returns the next edit that undoes what pilot-status did, beside storing health, to
// keep traffic from an object. It returns false once nothing is left. Only a replica would
// undo these otherwise, so both disable and the clean-up after an uninstall end with it.
func putBack(around *fleet.Surroundings, o *fleet.Object) (fleet.Edit, bool) {
	labels := changes{}
	if o.IsEntry() && o.GetLabels()[api.Routable] == "false" {
		labels[api.Routable] = nil
	}
	undrained := o.IsEntry() && around.Resolve(o).Drain == ""
	if undrained && mesh.IsHidden(o.Entry) {
		labels[mesh.RevisionLabel] = nil
	}
	if undrained && hasOurLabel(o) {
		labels[mesh.DrainingLabel] = nil
	}
	return fleet.Edit{Labels: labels}, len(labels) > 0
}

// PuttingBack follows a Plan that opts out with putBack, for each object that it leaves unenforced.
func PuttingBack(optOut Plan) Plan {
	return func(around *fleet.Surroundings, start, now *fleet.Object) Move {
		move := optOut(around, start, now)
		if edit, left := putBack(around, now); left && move.State == Done && !api.Enforced(now) {
			return Move{State: Editing, Edit: edit, Text: "would be put back in rotation"}
		}
		return move
	}
}

// CleanUp is the Plan for an object whose replicas have stopped for good. It leaves nothing out
// of rotation but drains, and no health that nobody keeps. What users wrote stays, so a later
// install resumes.
func CleanUp(around *fleet.Surroundings, start, now *fleet.Object) Move {
	ours := true
	if now.IsEntry() {
		target := around.Resolve(now)
		if target.Drain != "" {
			return say(Done, "is drained, and stays as it is until you undrain it and run cleanup again")
		}
		ours = foreignOwner(target) == "" && !target.HasForeignHealth()
	}
	if edit, left := releaseHealth(now); left && ours {
		return Move{State: Editing, Edit: edit}
	}
	if edit, left := putBack(around, now); left {
		return Move{State: Editing, Edit: edit}
	}
	if !ours {
		return say(Done, "is left to the controller that writes its health")
	}
	return say(Done, "is no longer checked%s", returning(start))
}

// releaseHealth returns the next edit after which istiod does not act on the health that we stored.
func releaseHealth(o *fleet.Object) (fleet.Edit, bool) {
	switch {
	case o.IsEntry() && api.EnforcedForService(o.GetAnnotations()):
		// EnforcedBy stays, and tells a later install that the entry has been enforced before.
		return fleet.Edit{Annotations: changes{api.OptIn: nil}}, true
	case o.IsEntry() && api.Enforced(o) && o.Stored.Health.Status != health.Healthy:
		// The opt-in is the user's, so only a True lets the entry in.
		return fleet.Edit{RemoveConditions: []string{api.Healthy, api.Held}, AddCondition: map[string]any{
			"type":               api.Healthy,
			"status":             health.Healthy.String(),
			"reason":             string(health.Unproven),
			"message":            "pilot-status was uninstalled, so the entry gets traffic unchecked",
			"observedGeneration": o.GetGeneration(),
			"lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
		}}, true
	case o.IsEntry() && api.Enforced(o):
		return fleet.Edit{RemoveConditions: []string{api.Held}}, o.Stored.Hold.Active()
	default:
		return withdrawal(o)
	}
}

// withdrawal returns the edit that removes our conditions from an object, and whether it has any.
func withdrawal(o *fleet.Object) (fleet.Edit, bool) {
	stored := o.Stored
	if o.IsService() {
		stored = api.StoredOn(o.Object) // Its health may only have been counted from its members.
	}
	leftovers, found := stored.Withdrawal(o.Key.Kind)
	return fleet.Edit{RemoveConditions: leftovers.Remove}, found
}

// Pinned returns the routed services that have entries which a group discovers. Without a
// replica they would keep today's addresses for ever.
func Pinned(around *fleet.Surroundings, group *fleet.Object) []api.Key {
	if !(&api.Service{Key: group.Key, Object: group}).Discovers() {
		return nil
	}
	var pinned []api.Key
	for _, member := range around.Members(group.Key) {
		if member.GetLabels()[api.Discovered] == "true" {
			pinned = append(pinned, around.Resolve(member).Routes...)
		}
	}
	slices.SortFunc(pinned, api.CompareServices)
	return slices.Compact(pinned)
}
