package topology

import (
	"slices"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Words of api.RoleServices, besides KIND/NAME.
const (
	// wholeNamespace stands for the services that select the primary by its role alone.
	wholeNamespace = "*"
	// anyRole follows a service that does not select by role.
	anyRole = ":any-role"
)

// mostGone bounds what an annotation can add to an entry's services.
const mostGone = 16

// roleServices returns the services in which an entry competes for the primary's role. It prefers
// those that select by role, since one group may hold the servers of several databases. One that
// is gone still counts, or each of its servers could become a primary before it is back.
func (s *subject) roleServices() []api.Key {
	keys := s.selectingByRole()
	if len(keys) == 0 {
		keys = keysOf(s.all())
	}
	gone, _ := s.goneRoleServices()
	return append(keys, gone...)
}

// roleRecord returns the value of api.RoleServices. Services that are gone stay in it until another takes their place.
func (s *subject) roleRecord() string {
	if byRole := s.selectingByRole(); len(byRole) > 0 {
		return recordOf(byRole, "")
	}
	if _, gone := s.goneRoleServices(); len(gone) > 0 {
		return strings.Join(gone, ",")
	}
	return recordOf(keysOf(s.services), anyRole)
}

// onePrimary reports whether a service takes every primary of the namespace, whatever its other labels.
func (s *subject) onePrimary() bool { return s.mesh.anyPrimary[s.entry.Namespace] > 0 }

func (s *subject) selectingByRole() (keys []api.Key) {
	ofNamespace := s.onePrimary()
	for _, service := range s.services {
		if service.Role != "" && service.Selector[api.RoleLabel] == "" {
			keys = append(keys, service.Key)
			// Only a service of its own for the primary takes a server out of the namespace's competition.
			ofNamespace = ofNamespace && service.Role != string(health.Primary)
		}
	}
	if ofNamespace {
		keys = append(keys, api.Key{Namespace: s.entry.Namespace})
	}
	return keys
}

// goneRoleServices returns the services in the entry's record that do not exist, and their words.
func (s *subject) goneRoleServices() (keys []api.Key, words []string) {
	for word := range strings.SplitSeq(s.entry.Annotations[api.RoleServices], ",") {
		service, ofAnyRole := strings.CutSuffix(word, anyRole)
		kind, name, _ := strings.Cut(service, "/")
		key := api.Key{Kind: api.Kind(kind), Namespace: s.entry.Namespace, Name: name}
		var gone bool
		switch {
		case word == wholeNamespace:
			key.Kind = ""
			gone = !s.onePrimary()
		case key.Kind != api.KindServiceEntry && key.Kind != api.KindService, ofAnyRole && len(s.services) > 0:
		default:
			gone = s.mesh.Service(key) == nil
		}
		if gone && len(keys) < mostGone && !slices.Contains(keys, key) {
			keys = append(keys, key)
			words = append(words, word)
		}
	}
	return keys, words
}

func recordOf(keys []api.Key, suffix string) string {
	words := make([]string, len(keys))
	for i, key := range keys {
		words[i] = string(key.Kind) + "/" + key.Name + suffix
		if key.Kind == "" {
			words[i] = wholeNamespace
		}
	}
	slices.Sort(words)
	return strings.Join(words, ",")
}
