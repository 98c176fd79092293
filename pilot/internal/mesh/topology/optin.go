package topology

import (
	"fmt"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// optIn reports whether the entry is checked, by which service if not by itself, and whether
// that service asks for enforcement. The entry's own value wins, and then a true one.
func (s *subject) optIn() (checked bool, by api.Key, enforce bool) {
	if api.Checked(s.entry) && !api.EnforcedForService(s.entry.Annotations) {
		return true, by, false
	}
	if !api.TakesOptIn(s.entry) {
		return false, by, false
	}
	for _, service := range s.all() {
		switch {
		case service.Enforces():
			return true, service.Key, true
		case service.Checked() && !checked:
			checked, by = true, service.Key
		}
	}
	// istiod routes by the entry's health until our annotation is gone.
	return checked || api.Checked(s.entry) || api.Misspells(s.entry, api.OptIn), by, false
}

// optInInDoubt reports whether a typo may hide that a service wants the entry enforced.
func (s *subject) optInInDoubt() bool {
	return api.Misspells(s.entry, api.Group) || slices.ContainsFunc(s.all(), (*mesh.Service).OptInInDoubt)
}

// misspells reports whether the entry or one of its services has a near miss of an annotation in its place.
func (s *subject) misspells(key string) bool {
	return api.Misspells(s.entry, key) || slices.ContainsFunc(s.all(), func(service *mesh.Service) bool { return api.Misspells(service.Object, key) })
}

// typo returns the first typo among the annotations that shape the entry.
func (s *subject) typo() error {
	if err := api.Typo(s.entry, false); err != nil {
		return err
	}
	for _, service := range s.all() {
		if err := api.Typo(service.Object, true); err != nil {
			return fmt.Errorf("%s: %w", service, err)
		}
	}
	return nil
}

// failureEnforces reports whether the entry was enforced before, or was created after a
// service's opt-in. Any other may have been serving all along, in a way that our probe cannot see.
func (s *subject) failureEnforces() bool {
	return s.entry.Annotations[api.EnforcedBy] != "" || slices.ContainsFunc(s.all(), func(service *mesh.Service) bool {
		return !service.EnforcingSince.IsZero() && s.entry.CreationTimestamp.After(service.EnforcingSince)
	})
}

// enforcingSince returns when a service began to enforce, or zero if it does not. What its
// roll-up records is the same on every replica, and so comes first. old may be nil, or deleted.
func enforcingSince(old, current *mesh.Service) time.Time {
	switch {
	case !current.Enforces() && !current.OptInInDoubt():
		return time.Time{}
	case !current.Stored.EnforcingSince.IsZero():
		return current.Stored.EnforcingSince
	case old != nil && !old.EnforcingSince.IsZero():
		return old.EnforcingSince
	case current.Enforces():
		return time.Now().Truncate(time.Second)
	default:
		return time.Time{}
	}
}
