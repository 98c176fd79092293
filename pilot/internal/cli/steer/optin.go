package steer

import (
	"slices"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
)

// Values of api.OptIn. istiod takes anything but a true value as off.
const (
	Observe = api.Observe
	Enforce = "true"
)

// OptIn holds what enabling and disabling have in common.
type OptIn struct {
	// Sweeping is set when objects were selected and not named. Entries that belong to
	// another controller are then passed over, and are no failure.
	Sweeping bool
	// ObserveOnly makes the goal an entry that is checked and not enforced.
	ObserveOnly bool
	// Probe, unless it is empty, is stored with the opt-in.
	Probe string
}

// own gives an entry a value of its own, which wins over its services'.
func own(value *string) changes { return changes{api.OptIn: value, api.EnforcedBy: nil} }

// Enable is the Plan that opts in without dropping traffic: an entry is enforced only
// on a version of it that shows a pass, and an enforced entry is never lowered.
func (p OptIn) Enable(around *fleet.Surroundings, start, now *fleet.Object) Move {
	if !now.IsEntry() {
		return p.enableWhole(start, now)
	}
	if api.Enforced(now) && p.Probe == "" {
		return say(Done, "is %senforced", already(api.Enforced(start)))
	}
	newProbe := p.newProbe(now)
	target := around.Resolve(now.With(newProbe))
	if move, refused := p.refusal(around, now, target); refused {
		return move
	}
	switch {
	case !now.Checked():
		return p.observe(around, now)
	case len(newProbe) > 0:
		return annotate(newProbe, "would get the probe")
	case api.Enforced(now):
		return afterPass(around, now, "is enforced, and has not passed", say(Done, "is enforced, and has passed"))
	case p.ObserveOnly:
		return say(Done, "is %sobserve-only", already(start.Checked()))
	default:
		return enforce(around, now, own(new(Enforce)))
	}
}

func (p OptIn) newProbe(o *fleet.Object) changes {
	if p.Probe == "" {
		return changes{}
	}
	return missing(o, changes{api.Probe: &p.Probe})
}

// enableWhole opts a service or a gateway in. Neither has traffic of its own to drop.
func (p OptIn) enableWhole(start, now *fleet.Object) Move {
	wanted := p.newProbe(now)
	switch observes := p.ObserveOnly && now.IsService(); {
	case observes && !now.Checked():
		wanted[api.OptIn] = new(Observe)
	case !now.Checked(), now.IsService() && !observes && !now.Enforced():
		wanted[api.OptIn] = new(Enforce)
	}
	if len(wanted) > 0 {
		return annotate(wanted, "would be checked")
	}
	return say(Done, "is %schecked", already(start.GetResourceVersion() == now.GetResourceVersion()))
}

// EnableMember is the Plan that follows a member of a service that was enabled. It marks
// what it sets as the server does, so either can undo it.
func (p OptIn) EnableMember(around *fleet.Surroundings, _, now *fleet.Object) Move {
	target := around.Resolve(now)
	switch {
	case api.Enforced(now):
		return say(Done, "is enforced")
	case api.Checked(now) && (p.ObserveOnly || foreignOwner(target) != ""):
		return say(Done, "stays observe-only, since its own %s wins", api.OptIn)
	case api.Checked(now) && now.OptInByCommand:
		// disable left the value, to keep the service from enforcing the entry again.
		return annotate(own(nil), "")
	case api.Checked(now):
		return say(Failed, "stays observe-only, since its own %s wins: remove that, or enable the entry by name", api.OptIn)
	}
	forService := changes{api.OptIn: new(api.EnforcedValue), api.EnforcedBy: new(api.EnforcedByValue(target.OptedInBy))}
	if target.Enforce && target.Drain != "" && !p.ObserveOnly {
		return annotate(forService, "")
	}
	if move, refused := (OptIn{Sweeping: true, ObserveOnly: p.ObserveOnly}).refusal(around, now, target); refused {
		return move
	}
	if p.ObserveOnly || !target.Enforce {
		return say(Done, "is %s", now.Mode())
	}
	return enforce(around, now, forService)
}

// refusal returns the last move for an entry that cannot be enabled.
func (p OptIn) refusal(around *fleet.Surroundings, entry *fleet.Object, target *api.Target) (Move, bool) {
	switch {
	case foreignOwner(target) != "":
		return p.leave(target), true
	case target.Problem.Active() && !target.FollowsGateway() && around.Incomplete == nil:
		return say(Failed, "cannot be probed, and stays %s: %s", entry.Mode(), target.Problem.Message), true
	case target.Drain != "" && !p.ObserveOnly && !api.Enforced(entry):
		return say(Failed, "stays %s, since enforcing would take it out of rotation: it is %s", entry.Mode(), target.Drain), true
	default:
		return Move{}, false
	}
}

func (p OptIn) observe(around *fleet.Surroundings, entry *fleet.Object) Move {
	move := ClearLeftovers(around, entry, entry)
	if move.State != Editing {
		wanted := p.newProbe(entry)
		wanted[api.OptIn] = new(Observe)
		move = annotate(wanted, "")
	}
	move.Text = "would be observe-only"
	if !p.ObserveOnly {
		move.Text += ", and enforced after its first pass"
	}
	return move
}

// ClearLeftovers is the Plan that removes the conditions of an earlier opt-in from an entry or a
// service of which nothing is checked. An entry's would be taken for a pass, by us and by the
// server. A replica removes a service's too, but may be uninstalled first. Nothing routes by either.
func ClearLeftovers(around *fleet.Surroundings, _, now *fleet.Object) Move {
	edit, found := withdrawal(now)
	if found && !now.Checked() && !slices.ContainsFunc(around.Members(now.Key), (*fleet.Object).Checked) {
		return Move{State: Editing, Edit: edit}
	}
	return Move{State: Done}
}

func enforce(around *fleet.Surroundings, entry *fleet.Object, wanted changes) Move {
	return afterPass(around, entry, "is observe-only until it passes", annotate(wanted, "has passed its probe and would be enforced"))
}

// afterPass returns move once pilot-status has stored a pass of the entry's present probe.
func afterPass(around *fleet.Surroundings, entry *fleet.Object, meanwhile string, move Move) Move {
	if !entry.Stored.Ours() || !passing(entry) {
		return say(Waiting, "%s; it is %s", meanwhile, entry.Status())
	}
	move = onceProven(around, entry, move)
	if move.State == Waiting {
		move.Text = meanwhile + "; it " + move.Text
	}
	return move
}

// Disable is the Plan that opts out. Enforcement ends first, so that no istiod sees an
// enforced entry whose condition has been withdrawn.
func (p OptIn) Disable(around *fleet.Surroundings, start, now *fleet.Object) Move {
	discovers := (&api.Service{Key: now.Key, Object: now}).Discovers()
	switch {
	case !now.Checked() && !start.Checked():
		return say(Done, "is already unchecked")
	case !now.Checked():
		return say(Done, "is unchecked%s", returning(start))
	case !api.Checked(now) && (api.Misspells(now, api.OptIn) || api.Misspells(now, api.Discover)):
		return say(Failed, "is left as it is: %v", api.Typo(now, now.IsService()))
	case now.IsEntry():
		return p.disableEntry(around, start, now)
	case !p.ObserveOnly && !discovers:
		return annotate(changes{api.OptIn: nil}, "would be unchecked")
	case now.IsGateway():
		return say(Done, "stays checked: istiod never acts on a gateway's health")
	case now.Enforced():
		return annotate(changes{api.OptIn: new(Observe)}, "would be observe-only")
	case !p.ObserveOnly:
		return say(Done, "is observe-only, and stays checked while it has %s", api.Discover)
	default:
		return say(Done, "is %sobserve-only", already(!start.Enforced()))
	}
}

func (p OptIn) disableEntry(around *fleet.Surroundings, start, now *fleet.Object) Move {
	// A service that opts the entry in goes on checking it, and only a value of the entry's
	// own keeps that service from enforcing it again.
	target := around.Resolve(now.With(own(nil)))
	goal, checkedBy := "unchecked", target.OptedInBy
	if p.ObserveOnly || checkedBy != (api.Key{}) {
		goal = "observe-only"
	}
	switch {
	case foreignOwner(target) != "":
		return p.leave(target)
	case api.Enforced(now), target.Enforce && !api.Checked(now):
		return annotate(own(new(Observe)), "would be "+goal+returning(start))
	case p.ObserveOnly:
		return say(Done, "is %sobserve-only%s", already(!api.Enforced(start)), returning(start))
	case checkedBy != api.Key{}:
		return say(Done, "is observe-only, since %s opts it in%s", named(checkedBy), returning(start))
	default:
		return annotate(own(nil), "would be unchecked")
	}
}

// DisableMember is the Plan that follows a member of a service that was disabled. It undoes
// what was set for the service and nothing else, so it works while no server runs.
func (p OptIn) DisableMember(around *fleet.Surroundings, start, now *fleet.Object) Move {
	switch target := around.Resolve(now); {
	case api.Checked(now) && !api.EnforcedForService(now.GetAnnotations()):
		return say(Done, "stays %s, since its own %s wins", now.Mode(), api.OptIn)
	case target.Enforce:
		return say(Done, "stays %s, since %s opts it in too", now.Mode(), named(target.OptedInBy))
	case now.GetAnnotations()[api.EnforcedBy] != "":
		return annotate(own(nil), "")
	default:
		return say(Done, "is %s%s", now.Mode(), returning(start))
	}
}

func returning(start *fleet.Object) string {
	if !start.OutOfRotation() {
		return ""
	}
	if start.Drained() {
		return "; it returns to rotation unless a replica is running, which keeps it drained by a label"
	}
	return "; it was out of rotation (" + start.Status() + ") and so returns to it"
}

func (p OptIn) leave(target *api.Target) Move {
	return say(passedOver(p.Sweeping), "is left alone: its health belongs to %s", foreignOwner(target))
}

func already(was bool) string {
	if was {
		return "already "
	}
	return ""
}
