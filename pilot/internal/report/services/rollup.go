package services

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// maxNamed is the most members that a message names.
const maxNamed = 5

// conditionsLocked returns what a service's conditions should be, or false if they are
// to stay as they are.
func (r *Reporter) conditionsLocked(s *service) (status.Conditions, bool) {
	var d api.Decision
	switch {
	case s.Checked() && s.Inline():
		d = r.inlineLocked(s)
	case s.Checked():
		d = r.ofMembers(s)
	// A ServiceEntry or Service is written only if it asks, and a group whenever it has checked members.
	case s.Key.Kind == api.KindGroup && (s.tally.Members() > 0 || s.Stored.Ours() && r.options.Unchecked(s.Key) == 0):
		d = r.ofMembers(s)
	default:
		return s.Stored.Withdrawal(s.Key.Kind)
	}
	d.Hold = cmp.Or(api.Invalid(api.Typo(s.Object, true)), d.Hold)
	d.Generation = s.Object.GetGeneration()
	d.Health.Message, d.Hold.Message = api.Clean(d.Health.Message), api.Clean(d.Hold.Message)
	return s.withOptInTime(d.Conditions(s.Key.Kind, d.Generation)), d != api.Decision{Generation: d.Generation}
}

// withOptInTime adds the record of when the service began to enforce, which outlasts a restart.
func (s *service) withOptInTime(conditions status.Conditions) status.Conditions {
	if s.EnforcingSince.IsZero() || s.Inline() {
		conditions.Remove = append(conditions.Remove, api.Enforcing)
		return conditions
	}
	conditions.Default = append(conditions.Default, status.Condition{
		Type:               api.Enforcing,
		Status:             "True",
		Reason:             "OptedIn",
		Message:            "members from before the opt-in keep their traffic until their first pass; newer ones can be taken out at once",
		ObservedGeneration: s.Object.GetGeneration(),
		LastTransitionTime: s.EnforcingSince,
	})
	return conditions
}

// ofMembers returns the zero Decision while there is nothing to say yet.
func (r *Reporter) ofMembers(s *service) (d api.Decision) {
	// A member that is in and cannot be judged will have no result, so it is not waited for.
	decided := s.tally.Count(func(m mesh.Standing) bool {
		return m.State != mesh.Pending || m.Status == health.Healthy && m.Hold != ""
	})
	stored := s.Stored.Ours() || s.Key.Kind == api.KindService && s.Stored.Health.Status != health.Undecided
	switch {
	case !r.countPodsLocked(s):
		return d
	// A service none of whose members has been probed yet is not down.
	case s.tally.Members() > 0 && decided == 0 && !stored:
		return d
	// Nor is one whose members are about to be created.
	case s.Discovers() && (!s.heard || s.tally.Members() == 0 && !s.problem.Active() && !stored):
		return d
	}
	d.Health = s.tally.Verdict()
	if s.tally.Endpoints() == 0 {
		d.Health.Message += ": " + s.whyEmpty()
	}
	var notPassed []string
	for _, name := range slices.Sorted(maps.Keys(s.waiting)) {
		if s.waiting[name].State != mesh.Passing {
			notPassed = append(notPassed, name)
		}
	}
	if len(notPassed) > 0 && s.Enforces() {
		d.Health.Message += "; not enforced, so still in rotation: " + list(notPassed)
	}
	if len(s.reached) > 0 {
		d.Health.Message += "; ambient callers ignore health without the label " + api.Routable + ", and still reach: " + list(slices.Sorted(maps.Keys(s.reached)))
	}
	d.Hold = cmp.Or(s.problem, r.notManaged(s), s.tally.Hold())
	return d
}

func (s *service) whyEmpty() string {
	switch {
	case s.Key.Kind == api.KindGroup:
		return "the group has no entries"
	case s.Selector == nil || s.Headless:
		return "istiod gives no WorkloadEntries to a Service that is headless, is an ExternalName or has no selector"
	case s.Role != "":
		return "no WorkloadEntry that istiod can route to matches the selector " + labels.Merge(s.Selector, labels.Set{api.RoleLabel: s.Role}).String()
	case len(s.Selector) == 0:
		return "the namespace has no WorkloadEntries"
	default:
		return "no WorkloadEntry that istiod can route to matches the selector " + labels.Set(s.Selector).String()
	}
}

// notManaged says which feature of the service is off because entries may not be changed.
func (r *Reporter) notManaged(s *service) api.Hold {
	var effect string
	switch {
	case len(s.waiting) > 0 && s.Enforces():
		effect = "members are checked, but istiod routes to them whatever their health"
	case s.routable > 0:
		effect = "the labels " + api.Routable + " and " + mesh.RevisionLabel + " are not kept, so ztunnel routes to members whatever their health, " +
			"and one that has such a label stays out until you remove it"
	default:
		return api.Hold{}
	}
	if cause := r.options.CannotPatch(s.Key.Namespace); cause != "" {
		return api.Hold{Reason: api.NotManaged, Message: effect + ": " + cause}
	}
	return api.Hold{}
}

func list(names []string) string {
	if more := len(names) - maxNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), more)
	}
	return strings.Join(names, ", ")
}
