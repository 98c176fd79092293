package topology

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// steerAmbient says what keeps ambient callers from a target while it is out.
func (s *subject) steerAmbient(t *api.Target) {
	if len(s.of.Selecting) == 0 || !s.mesh.Ambient {
		return
	}
	drainedByLabel := t.Drain != "" && !t.DrainsByHealth()
	t.Hides = s.of.Hides(drainedByLabel)
	for _, service := range s.routes {
		steered := t.Hides || !drainedByLabel && service.FollowsRoutable(s.entry)
		if !steered && !service.HasWaypoint(s.mesh.namespaces[s.entry.Namespace]) {
			t.IgnoredBy = append(t.IgnoredBy, service.Key)
		}
	}
}

func (t *Tracker) namespaceChanged(old, current *metav1.PartialObjectMetadata) {
	t.mu.Lock()
	defer t.mu.Unlock()
	name := cmp.Or(current, old).Name
	before := t.mesh.namespaces[name]
	delete(t.mesh.namespaces, name)
	if current != nil {
		t.mesh.namespaces[name] = current.Labels
	}
	after := t.mesh.namespaces[name]
	if mesh.IsAmbient(before) {
		t.ambientNamespaces--
	}
	if mesh.IsAmbient(after) {
		t.ambientNamespaces++
	}
	wasAmbient := t.mesh.Ambient
	t.mesh.Ambient = t.options.Ambient || t.ambientNamespaces > 0
	wereOurs := t.mesh.networks.ours
	t.mesh.networks.ours = t.ourNetworksLocked()
	switch {
	case !t.readyLocked(), maps.Equal(before, after):
	case t.mesh.Ambient != wasAmbient, !slices.Equal(t.mesh.networks.ours, wereOurs):
		t.resyncLocked()
	default:
		t.markLocked(t.mesh.Entries(name), func(*member) bool { return t.mesh.Ambient })
	}
}
