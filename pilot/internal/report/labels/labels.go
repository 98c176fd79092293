package labels

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// enforcement returns the change of annotations that the entry needs, if any.
func enforcement(t *api.Target) *status.Value {
	by, marked := t.Annotations[api.EnforcedBy]
	ours := api.EnforcedForService(&metav1.ObjectMeta{Annotations: t.Annotations})
	wanted := map[string]*string{api.OptIn: new(api.EnforcedValue), api.EnforcedBy: new(api.EnforcedByValue(t.OptedInBy))}
	switch {
	case t.Enforce && ours && by != *wanted[api.EnforcedBy]:
		return &status.Value{Annotations: wanted}
	case ours && (t.Enforce || t.OptInInDoubt):
		return nil
	// istiod reads anything but a stored True as unhealthy, so the health comes first.
	case t.Enforce && isDue(t):
		return &status.Value{Annotations: wanted, After: &status.Condition{Type: api.Healthy, Status: t.Stored.Health.Status.String()}}
	case t.Enforce:
		return nil // A mark that is left says that the entry was enforced before.
	case ours:
		return &status.Value{Annotations: map[string]*string{api.OptIn: nil, api.EnforcedBy: nil}}
	case marked:
		return &status.Value{Annotations: map[string]*string{api.EnforcedBy: nil}}
	default:
		return nil
	}
}

// routability returns the change of the routable label that the entry needs, if any. With no
// health stored the label stays as it is, as istiod may just have erased the condition.
func routability(t *api.Target) *status.Value {
	kept, stored := t.Routable && t.Enforced, t.Stored.Health.Status
	switch {
	// False comes first. istiod does not tell Envoy proxies of an entry that has left a
	// Kubernetes Service's selector, and ignores its health from then on.
	case kept && stored == health.Unhealthy && !t.Overridden:
		return &status.Value{
			Labels: map[string]*string{api.Routable: new("false")},
			After:  &status.Condition{Type: api.Healthy, Status: health.Unhealthy.String()},
			Urgent: true, Pace: time.Nanosecond,
		}
	case t.Overridden && (!kept || stored == health.Healthy):
		return &status.Value{Labels: map[string]*string{api.Routable: nil}, Urgent: true, Pace: time.Nanosecond}
	default:
		return nil
	}
}

// hiding returns the change of the revision label that the entry needs, if any. What keeps
// sidecars away comes first, and with no health stored the label stays as it is.
func hiding(t *api.Target) *status.Value {
	stored := t.Stored.Health.Status
	staysOut := t.Drain != "" || t.Enforced && stored != health.Healthy
	value := &status.Value{Labels: map[string]*string{mesh.RevisionLabel: new(mesh.HiddenRevision)}, Urgent: true, Pace: time.Nanosecond}
	switch {
	case t.DrainInDoubt:
		return nil
	case t.Hidden && (!t.Hides || !staysOut):
		value.Labels[mesh.RevisionLabel] = nil
	case t.Hidden, !t.Hides:
		return nil
	case t.Enforced && stored == health.Unhealthy:
		value.After = &status.Condition{Type: api.Healthy, Status: health.Unhealthy.String()}
	case t.Drain == "" || !t.Draining:
		return nil
	}
	return value
}

// reach records that an entry of another network has passed its own probe. Its health would
// forget that at its first failure, and a restart would then put a dead server back in.
func reach(t *api.Target) *status.Value {
	if !t.Reached || t.Annotations[api.Reached] == t.Address {
		return nil
	}
	return &status.Value{Annotations: map[string]*string{api.Reached: new(t.Address)}}
}

// isDue reports whether what is stored on a member lets istiod act on it from now on: a drain,
// a pass of its present probe or, if that is enough for it, a failure that the rule has let through.
func isDue(t *api.Target) bool {
	reason := t.Stored.Health.Reason
	switch {
	case t.Stored.Health.Status == health.Unhealthy && reason == health.Drained:
		return t.Drain != ""
	case t.FollowsGateway():
		return t.Stored.Health.Same(*t.Gateway) && (t.Gateway.Status == health.Healthy || t.FailureEnforces)
	case t.Problem.Active(), t.Stored.Hold.Active(), t.Stored.Generation != t.Generation:
		return false
	case t.Stored.Health.Status == health.Unhealthy:
		return t.FailureEnforces && (reason.IsFailure() || reason == health.AgentLost || reason == health.AgentReported)
	default:
		return (reason == health.ProbeSucceeded || reason == health.AgentReported) && t.HasPassed()
	}
}
