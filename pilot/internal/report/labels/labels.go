// Package labels keeps what pilot-status sets in the metadata of WorkloadEntries: the
// annotation that enforces a member for its service, and the labels that take an entry out
// of what ztunnel is sent. All follow what is stored on the entry, so they are the same on
// any replica, and all go through the write queue.
package labels

import (
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Keeper produces the metadata of entries. It wants a value only while an entry differs
// from it, so a settled fleet costs nothing, and each change of an entry repairs it.
type Keeper struct {
	Share api.Share
	// These are four producers for WorkloadEntries.
	Annotations, Labels, Hiding, Reach status.Writer
	// CannotPatch is Permission's. Put every entry again when its answers change.
	CannotPatch func(namespace string) string
}

// Put brings a checked entry's metadata into line.
func (k *Keeper) Put(t *api.Target) {
	name := t.Key.NamespacedName()
	k.want(k.Annotations, name, k.bound(t, enforcement(t)))
	k.want(k.Labels, name, k.bound(t, routability(t)))
	k.want(k.Reach, name, k.bound(t, reach(t)))
}

// Delete stops looking after an entry.
func (k *Keeper) Delete(key api.Key) {
	k.Annotations.Forget(key.NamespacedName())
	k.Labels.Forget(key.NamespacedName())
	k.Hiding.Forget(key.NamespacedName())
	k.Reach.Forget(key.NamespacedName())
}

// NotChecked removes what is left of ours on an entry.
func (k *Keeper) NotChecked(entry *istiov1.WorkloadEntry) {
	key := api.KeyOf(api.KindEntry, entry)
	k.Put(&api.Target{
		Key: key, UID: entry.UID, Annotations: entry.Annotations, Overridden: entry.Labels[api.Routable] == "false",
		Placement: api.Placement{Key: key},
	})
}

func (k *Keeper) want(producer status.Writer, name types.NamespacedName, value *status.Value) {
	if value == nil || k.CannotPatch(name.Namespace) != "" {
		producer.Forget(name)
	} else {
		producer.Set(name, *value)
	}
}

// bound ties a value to the entry that it was worked out for. An opt-in that its owner has
// set or removed in the meantime is never overwritten.
func (k *Keeper) bound(t *api.Target, value *status.Value) *status.Value {
	if value == nil {
		return nil
	}
	optIn, annotated := t.Annotations[api.OptIn]
	placement := t.Placement
	value.UID, value.Generation = t.UID, t.Generation
	value.Allowed = func(entry metav1.Object) bool {
		return api.Checked(entry) == annotated && entry.GetAnnotations()[api.OptIn] == optIn && api.MayWrite(k.Share, placement)
	}
	return value
}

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
		return t.Stored.Health.Same(t.Gateway) && (t.Gateway.Status == health.Healthy || t.FailureEnforces)
	case t.Problem.Active(), t.Stored.Hold.Active(), t.Stored.Generation != t.Generation:
		return false
	case t.Stored.Health.Status == health.Unhealthy:
		return t.FailureEnforces && (reason.IsFailure() || reason == health.AgentLost || reason == health.AgentReported)
	default:
		return (reason == health.ProbeSucceeded || reason == health.AgentReported) && t.HasPassed()
	}
}
