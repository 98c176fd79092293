package steer

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Draining holds what draining and undraining have in common.
type Draining struct {
	// Reason is what a drain records. If it is set, an undrain lifts only a drain with that reason.
	Reason string
	// By is who asks, and Now is when.
	By  string
	Now time.Time
	// Until is when a drain ends, or zero if it does not.
	Until time.Time
	// Wait makes the goal a stored condition that follows the annotation.
	Wait bool
	// Sweeping is set when objects were selected and not named.
	Sweeping bool
	// Careful leaves somebody else's drain alone, and fails.
	Careful bool
	// Intent is this run's value of api.DrainPending, if it has one.
	Intent string
	// Lifted are the services whose drains this run has lifted.
	Lifted sets.Set[api.Key]

	Lookups
}

// Drain is the Plan that drains an entry, a service or a gateway.
func (p Draining) Drain(around *fleet.Surroundings, _, now *fleet.Object) Move {
	if now.IsGateway() {
		return p.drainGateway(around, now)
	}
	return p.mark(around, now)
}

func (p Draining) mark(around *fleet.Surroundings, now *fleet.Object) Move {
	if selectsNothing(now) {
		return say(Failed, "cannot be drained and is unchanged: it selects no entries, and istiod routes to inline endpoints and DNS hosts "+
			"whatever their health; convert it first")
	}
	if clash := p.drainClash(now); clash != "" && p.Careful {
		return say(Failed, "is unchanged: it %s", clash)
	}
	order := p.orderFor(now)
	wanted := order.Annotations()
	if p.announced(now) {
		wanted[api.DrainPending] = nil
	}
	wanted = missing(now, wanted)
	if len(wanted) > 0 {
		return annotate(wanted, "would be drained"+until(order.Until))
	}
	move := p.AwaitDrain(around, now, now)
	if move.State == Done {
		move.Text += until(order.Until)
	}
	return move
}

// orderFor returns the drain that an object should have. Without a reason of its own, a
// drain joins an earlier one, and may then lengthen somebody else's but not shorten it.
func (p Draining) orderFor(o *fleet.Object) api.DrainOrder {
	ours, earlier := api.DrainOrder{Reason: p.Reason, By: p.By, Until: p.Until}, p.drainOf(o)
	if earlier == nil || p.replaces(earlier) {
		return ours
	}
	ours.Reason, ours.By = earlier.Reason, earlier.By
	if earlier.By != p.By && !p.Until.IsZero() && earlier.InForce(p.Until) {
		ours.Until = earlier.Until
	}
	return ours
}

func (p Draining) replaces(earlier *api.DrainOrder) bool {
	return p.Reason != "" && p.Reason != earlier.Reason
}

// drainOf returns an object's own drain, or nil if none is in force.
func (p Draining) drainOf(o *fleet.Object) *api.DrainOrder {
	if order := api.ReadDrain(o.Key, o.GetAnnotations()); order.InForce(p.Now) {
		return order
	}
	return nil
}

func until(end time.Time) string {
	if end.IsZero() {
		return ""
	}
	return " until " + api.FormatTime(end)
}

// AwaitDrain is the Plan that follows an object which has a drain, its own or a service's. It always
// waits for the label, since a server that may not patch entries never sets it.
func (p Draining) AwaitDrain(around *fleet.Surroundings, _, o *fleet.Object) Move {
	if !o.IsEntry() {
		return say(Done, "is marked as drained")
	}
	byHealth := around.Resolve(o).DrainsByHealth()
	switch {
	case byHealth && !p.Wait:
		return say(Done, "is marked as drained")
	case byHealth && o.Drained() && api.WantsRoutable(o.Entry) && !api.Unroutable(o.Entry):
		return awaitLabel(api.Routable)
	case isDrained(o) && !p.reachedByZtunnel(around, o):
		return say(Done, "is drained and out of rotation")
	case isDrained(o) && mesh.CanHide(o.Entry):
		return say(Waiting, "is drained, but no replica has hidden it from ambient callers yet, which needs %s", explain.HidingNeeds)
	case isDrained(o):
		return say(Done, "is drained, but ambient callers still reach it")
	case byHealth:
		return say(Waiting, "is marked as drained, but no replica has acted on that yet")
	default:
		return awaitLabel(mesh.DrainingLabel)
	}
}

func (p Draining) reachedByZtunnel(around *fleet.Surroundings, entry *fleet.Object) bool {
	return slices.ContainsFunc(around.Routes(entry), func(route explain.Route) bool {
		return route.Ambient.Gets && route.Service.ViaZtunnel(p.NamespaceLabels(entry.Key.Namespace))
	})
}

func awaitLabel(name string) Move {
	return say(Waiting, "is marked as drained, but no replica has set its label %s yet, which needs %s", name, api.ManageEntries)
}

// isDrained reports whether a drain has taken an entry out, by its condition or by the label.
func isDrained(entry *fleet.Object) bool {
	standing := mesh.StandingOf(entry.Entry, true)
	return standing.State == mesh.Drained && !standing.InRotation
}

func selectsNothing(o *fleet.Object) bool {
	return o.ServiceEntry != nil && o.ServiceEntry.Spec.GetWorkloadSelector() == nil
}

// Undrain is the Plan that lifts a drain.
func (p Draining) Undrain(around *fleet.Surroundings, start, now *fleet.Object) Move {
	move := p.lift(around, start, now)
	if now.IsGateway() && move.State == Done && p.Wait && p.drainOf(now) == nil && IsWithdrawn(now) {
		return say(Waiting, "is undrained, but its cluster is not back yet; it is %s", now.Status())
	}
	return move
}

func (p Draining) lift(around *fleet.Surroundings, start, now *fleet.Object) Move {
	if clash := p.undrainClash(now); clash != "" && p.Careful {
		return say(Failed, "is unchanged: it %s", clash)
	}
	if p.Lifts(now) {
		return annotate(api.NoDrain(), "would be undrained")
	}
	if other := p.drainOf(now); other != nil {
		return say(passedOver(p.Sweeping && !drainedSince(start, now)), "stays drained: its reason is %q", other.Reason)
	}
	_, wasDrained := start.GetAnnotations()[api.Drain]
	if now.IsEntry() && (wasDrained || !p.Sweeping || p.Reason == "") {
		if order := around.Resolve(now).DrainOrder; order != nil {
			return say(Failed, "is still %s; undrain %s", order, explain.Ref(order.On))
		}
	}
	// A repeated "undrain --wait" still waits, but a sweep does not wait for entries that are out for other reasons.
	if !wasDrained && !leftLabelled(around, start) && (!p.Wait || !now.IsEntry() || p.Sweeping) {
		return say(Done, "has no drain to lift")
	}
	return p.undrained(around, now)
}

// Lifts reports whether an object has a drain of its own that Undrain removes.
func (p Draining) Lifts(o *fleet.Object) bool {
	reason, drained := o.GetAnnotations()[api.Drain]
	return drained && (p.Reason == "" || reason == p.Reason)
}

// MemberUndrained is the Plan that follows a member of a service that was undrained.
func (p Draining) MemberUndrained(around *fleet.Surroundings, start, now *fleet.Object) Move {
	if p.drainOf(now) != nil {
		return say(passedOver(!drainedSince(start, now)), "stays drained by an annotation of its own")
	}
	if order := around.Resolve(now).DrainOrder; order != nil && !p.Lifted.Has(order.On) {
		return say(Done, "stays %s", order)
	}
	return p.undrained(around, now)
}

func (p Draining) undrained(around *fleet.Surroundings, o *fleet.Object) Move {
	switch {
	case !o.IsEntry():
		return say(Done, "is undrained")
	case hasOurLabel(o):
		// A replica does this too, but none may be running.
		labels := changes{mesh.DrainingLabel: nil}
		// The hiding that went with it ends too, unless the entry's health keeps it out.
		if mesh.IsHidden(o.Entry) && (!api.Enforced(o) || o.Stored.Health.Status == health.Healthy) {
			labels[mesh.RevisionLabel] = nil
		}
		return Move{State: Editing, Edit: fleet.Edit{Labels: labels}, Text: "would be undrained"}
	case mesh.IsDraining(o.Entry):
		return say(passedOver(p.Sweeping), "is undrained, but stays out by a label %s that pilot-status did not set", mesh.DrainingLabel)
	case !around.Resolve(o).DrainsByHealth():
		return say(Done, "is undrained")
	case !p.Wait:
		return say(Done, "is undrained, and returns to rotation once it passes")
	default:
		return afterPass(around, o, "is undrained but has not passed", say(Done, "is undrained and in rotation"))
	}
}

func hasOurLabel(o *fleet.Object) bool {
	return o.IsEntry() && o.GetLabels()[mesh.DrainingLabel] == api.OurDrainingValue
}

// leftLabelled reports whether an entry has our label from a drain that is over.
func leftLabelled(around *fleet.Surroundings, o *fleet.Object) bool {
	return hasOurLabel(o) && around.Resolve(o).DrainOrder == nil
}

// drainedSince reports whether the drain that an object has now came after the start.
func drainedSince(start, now *fleet.Object) bool {
	reason, drained := start.GetAnnotations()[api.Drain]
	return !drained || reason != now.GetAnnotations()[api.Drain]
}
