package topology

import (
	"time"

	"k8s.io/utils/ptr"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// drain returns the first drain in force: the entry's own, its group's, or another service's.
func (s *subject) drain(now time.Time) *api.DrainOrder {
	if own := api.ReadDrain(api.KeyOf(api.KindEntry, s.entry), s.entry.Annotations); own.InForce(now) {
		return own
	}
	for _, service := range s.all() {
		if order := api.ReadDrain(service.Key, service.Object.GetAnnotations()); order.InForce(now) {
			return order
		}
	}
	return nil
}

// awaitEnd has an entry or a service handed on again when its drain ends, which no change of an
// object announces. The order is nil for one that is not drained.
func (t *Tracker) awaitEnd(key api.Key, order *api.DrainOrder) {
	t.due.MarkAt(key, ptr.Deref(order, api.DrainOrder{}).Until)
}

func (t *Tracker) endDrain(key api.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if key.Kind != api.KindEntry {
		t.backlogLocked(key.Namespace).nextServices[key] = true
	} else if m := t.members[key.NamespacedName()]; m != nil {
		t.backlogLocked(key.Namespace).add(m)
	}
}
