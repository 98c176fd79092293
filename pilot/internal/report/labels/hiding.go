package labels

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Hide brings an entry's revision label into line, whether it is checked or not. A label that
// its owner has set in the meantime is never overwritten or removed.
func (k *Keeper) Hide(t *api.Target) {
	value := k.bound(t, hiding(t))
	if value != nil {
		allowed := value.Allowed
		value.Allowed = func(entry metav1.Object) bool {
			revision, labelled := entry.GetLabels()[mesh.RevisionLabel]
			return (!labelled || revision == mesh.HiddenRevision) && allowed(entry)
		}
	}
	k.want(k.Hiding, t.Key.NamespacedName(), value)
}

// hiding returns the change of the revision label that the entry needs, if any. What keeps
// sidecars away comes first, and with no health stored the label stays as it is.
func hiding(t *api.Target) *status.Value {
	stored := t.Stored.Health.Status
	staysOut := t.Drain != "" || t.Enforced && stored != health.Healthy
	value := &status.Value{Labels: map[string]*string{mesh.RevisionLabel: new(mesh.HiddenRevision)}, Urgent: true, Pace: time.Nanosecond}
	switch {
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
