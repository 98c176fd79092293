package steer

import (
	"fmt"
	"slices"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// DrainRisks says what harm draining the objects would do: to somebody else's drain, and to
// each service that it leaves empty or below its floor. The Surroundings must hold the
// entries. Once this run has an Intent, what other runs have announced counts as drained.
func (p Draining) DrainRisks(around *fleet.Surroundings, objects []*fleet.Object) []string {
	var risks []string
	var services []api.Key
	leaving := map[api.Key]bool{}
	for _, o := range objects {
		if clash := p.drainClash(o); clash != "" && obstacle(around, o) == "" {
			risks = append(risks, o.String()+" "+clash)
		}
		entries := around.Members(o.Key)
		if o.IsEntry() {
			entries = []*fleet.Object{o}
		}
		for _, entry := range entries {
			if target := around.Resolve(entry); obstacle(around, entry) == "" && !entry.OutOfRotation() && target.Drain == "" {
				leaving[entry.Key] = true
				services = appendAtRisk(services, target)
			}
		}
	}
	for _, key := range services {
		if risk := p.shortage(around, around.Service(key), leaving); risk != "" {
			risks = append(risks, risk)
		}
	}
	return risks
}

// appendAtRisk adds the services that would miss an entry. No traffic is addressed to a
// group, so one counts only if it has a floor or is all that is known of the entry.
func appendAtRisk(services []api.Key, target *api.Target) []api.Key {
	for _, key := range target.Serves {
		floored := slices.ContainsFunc(target.Floors, func(f api.Floor) bool { return f.Of == floorName(key) })
		if (key.Kind != api.KindGroup || floored || len(target.Services) == 1) && !slices.Contains(services, key) {
			services = append(services, key)
		}
	}
	return services
}

func floorName(service api.Key) string {
	return string(service.Kind) + " " + service.NamespacedName().String()
}

func (p Draining) shortage(around *fleet.Surroundings, service *fleet.Object, leaving map[api.Key]bool) string {
	members, left := around.Serving(service.Key), 0
	var floor health.Floor
	for _, member := range members {
		target := around.Resolve(member)
		if !leaving[member.Key] && p.serves(around, member, target) {
			left++
		}
		if i := slices.IndexFunc(target.Floors, func(f api.Floor) bool { return f.Of == floorName(service.Key) }); i >= 0 {
			floor = target.Floors[i].Floor
		}
	}
	switch {
	case !floor.Lets(left+1, len(members)):
		return fmt.Sprintf("%s would keep %d of its %d entries healthy and in rotation, and its %s is %s", service, left, len(members), api.MinHealthy, floor)
	case left == 0:
		return service.String() + " would have no healthy entry left in rotation"
	default:
		return ""
	}
}

// serves reports whether an entry can be counted on to take the traffic of those that leave.
func (p Draining) serves(around *fleet.Surroundings, entry *fleet.Object, target *api.Target) bool {
	announced := p.rival(entry) || slices.ContainsFunc(target.Services, func(key api.Key) bool { return p.rival(around.Service(key)) })
	switch {
	case (target.Drain != "" || announced) && obstacle(around, entry) == "":
		return false
	case !entry.Checked():
		return true
	default:
		// A floor holds only entries that fail.
		return entry.Stored.Health.Status == health.Healthy && entry.Stored.Hold.Reason != health.MinHealthy
	}
}

// UndrainRisks names the drains among the objects' that somebody else asked for.
func (p Draining) UndrainRisks(objects []*fleet.Object) []string {
	var risks []string
	for _, o := range objects {
		if clash := p.undrainClash(o); clash != "" {
			risks = append(risks, o.String()+" "+clash)
		}
	}
	return risks
}

// drainClash says how a drain would get in the way of one that an object has already.
func (p Draining) drainClash(o *fleet.Object) string {
	switch earlier := p.drainOf(o); {
	case earlier == nil:
		return ""
	case p.replaces(earlier):
		return "is already " + earlier.Terms() + "; a second drain replaces that one, and one undrain then ends both"
	case earlier.By != p.By:
		return "is already " + earlier.Terms() + "; a second drain joins that one, and one undrain then ends both"
	default:
		return ""
	}
}

func (p Draining) undrainClash(o *fleet.Object) string {
	if order := p.drainOf(o); order != nil && p.Lifts(o) && order.By != "" && order.By != p.By {
		return "was " + order.Terms() + ", and whoever did that may still need it out"
	}
	return ""
}
