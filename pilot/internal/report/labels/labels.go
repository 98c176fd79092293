package labels

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// enforcement returns the change of annotations that the entry needs, if any.
func enforcement(t *api.Target) *status.Value {
	by, marked := t.Annotations[api.EnforcedBy]
	ours := api.EnforcedForService(t.Annotations)
	switch {
	case t.Enforce && ours && by != api.EnforcedByValue(t.OptedInBy):
		return &status.Value{Annotations: enforcing(t)}
	case ours && (t.Enforce || t.OptInInDoubt):
		return nil
	// istiod reads anything but a stored True as unhealthy, so the health comes first.
	case t.Enforce && isDue(t):
		return &status.Value{Annotations: enforcing(t), After: healthIs(t.Stored.Health.Status)}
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

func enforcing(t *api.Target) map[string]*string {
	return map[string]*string{api.OptIn: new(api.EnforcedValue), api.EnforcedBy: new(api.EnforcedByValue(t.OptedInBy))}
}

func healthIs(stored health.Status) *status.Condition {
	return &status.Condition{Type: api.Healthy, Status: stored.String()}
}

// relabel sets or removes a label that moves traffic, and so waits for no pace.
func relabel(name string, value *string, after *status.Condition) *status.Value {
	return &status.Value{Labels: map[string]*string{name: value}, After: after, Urgent: true, Pace: time.Nanosecond}
}

// routability returns the change of the routable label that the entry needs, if any. With no
// health stored the label stays as it is, as istiod may just have erased the condition.
func routability(t *api.Target) *status.Value {
	kept, stored := t.Routable && t.Enforced, t.Stored.Health.Status
	switch {
	// False comes first. istiod does not tell Envoy proxies of an entry that has left a
	// Kubernetes Service's selector, and ignores its health from then on.
	case kept && stored == health.Unhealthy && !t.Overridden:
		return relabel(api.Routable, new("false"), healthIs(health.Unhealthy))
	case t.Overridden && (!kept || stored == health.Healthy):
		return relabel(api.Routable, nil, nil)
	default:
		return nil
	}
}

// hiding returns the change of the revision label that the entry needs, if any. What keeps
// sidecars away comes first, and with no health stored the label stays as it is.
func hiding(t *api.Target) *status.Value {
	stored := t.Stored.Health.Status
	staysOut := t.Drain != "" || t.Enforced && stored != health.Healthy
	switch {
	case t.DrainInDoubt:
		return nil
	case t.Hidden && (!t.Hides || !staysOut):
		return relabel(mesh.RevisionLabel, nil, nil)
	case t.Hidden, !t.Hides:
		return nil
	case t.Enforced && stored == health.Unhealthy:
		return relabel(mesh.RevisionLabel, new(mesh.HiddenRevision), healthIs(health.Unhealthy))
	case t.Drain != "" && t.Draining:
		return relabel(mesh.RevisionLabel, new(mesh.HiddenRevision), nil)
	default:
		return nil
	}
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
