package topology

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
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

// uncheckedTarget has what Options.Hide needs of an entry that is not checked.
func (s *subject) uncheckedTarget(order *api.DrainOrder) *api.Target {
	key := api.KeyOf(api.KindEntry, s.entry)
	t := &api.Target{
		Key:         key,
		UID:         s.entry.UID,
		Generation:  s.entry.Generation,
		Annotations: s.entry.Annotations,
		Draining:    mesh.IsDraining(s.entry),
		Hidden:      mesh.IsHidden(s.entry),
		Placement:   api.Placement{Key: key},
	}
	if order != nil {
		t.Drain = order.String()
		s.steerAmbient(t)
	}
	return t
}

func (t *Tracker) namespaceChanged(old, current *metav1.PartialObjectMetadata) {
	t.mu.Lock()
	defer t.mu.Unlock()
	name := kube.Either(old, current).Name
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
