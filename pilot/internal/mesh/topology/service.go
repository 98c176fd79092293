package topology

import (
	"maps"
	"slices"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// hasFloor leaves groups out, since their floors do not overlap. The service may be nil.
func hasFloor(s *mesh.Service) bool {
	if s == nil || !s.Routed() {
		return false
	}
	_, ok := s.Annotation(api.MinHealthy)
	return ok
}

// takesAnyPrimary reports whether the role is all that a service selects by. The service may be nil.
func takesAnyPrimary(s *mesh.Service) bool {
	return s != nil && s.Role == string(health.Primary) && s.Selector[api.RoleLabel] != ""
}

// sameService reports whether two versions of a service give their members the same Targets.
// A Kubernetes Service has no generation.
func sameService(a, b *mesh.Service) bool {
	if a == nil || b == nil || !api.SameIntent(a.Object, b.Object) || !a.EnforcingSince.Equal(b.EnforcingSince) {
		return false
	}
	sameSelector := (a.Selector == nil) == (b.Selector == nil) && maps.Equal(a.Selector, b.Selector) && a.Role == b.Role
	return sameSelector && slices.Equal(a.Ports, b.Ports) && a.Headless == b.Headless && a.Deleted == b.Deleted
}
