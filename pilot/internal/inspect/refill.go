package inspect

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
)

// Refill puts the history that Events tell of in front of what this process has seen.
// Call it once, when the caches have loaded.
func (f *Fleet) Refill(events []*corev1.Event) {
	byObject := api.EventsByObject(events)
	f.mu.Lock()
	defer f.mu.Unlock()
	for key, k := range f.objects {
		past := byObject[k.object.GetUID()]
		if len(past) == 0 {
			continue
		}
		present := explain.StoredState(key.Kind, read(key, k).stored)
		if len(k.history) > 0 {
			present.Start = k.history[len(k.history)-1].Start
		}
		k.history = slices.Clone(latest(explain.History(past, present)))
		f.objects[key] = k
	}
}
