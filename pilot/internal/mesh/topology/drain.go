package topology

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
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

func (t *Tracker) followDrainLocked(m *member, target *api.Target, order *api.DrainOrder, byHealth bool) {
	t.scheduleDrainEndLocked(m, order)
	// The labels of a drain that a typo hides stay as they are.
	inDoubt := order == nil && m.entry.Labels[mesh.DrainingLabel] != "" && t.mesh.subject(m.entry).misspells(api.Drain)
	if inDoubt {
		return
	}
	t.options.Hide(target)
	if t.options.Drain != nil {
		t.options.Drain(m.entry, order, byHealth)
	}
}

// scheduleDrainEndLocked makes an entry stale when its drain ends, which no change of an
// object announces. The order is nil for an entry that is not drained.
func (t *Tracker) scheduleDrainEndLocked(m *member, order *api.DrainOrder) {
	if timer := t.drainEnds[m]; timer != nil {
		timer.Stop()
		delete(t.drainEnds, m)
	}
	if order == nil || order.Until.IsZero() {
		return
	}
	t.drainEnds[m] = time.AfterFunc(time.Until(order.Until), func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.backlogLocked(order.On.Namespace).add(m)
	})
}
