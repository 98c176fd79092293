package survey

import "github.com/pilot-status/pilot-status/pilot/internal/api"

// Scope is a set of targets that can speak for one another.
type Scope struct {
	// of is a service. It has no Name for a namespace, and no Namespace either for the fleet.
	of api.Key
	// owner and locality narrow it, unless they are empty.
	owner    api.Owner
	locality string
}

// Service returns the Scope of a service's members.
func Service(service api.Key) Scope { return Scope{of: service} }

// Probed returns the Scope of the members of a service that we probe.
func Probed(service api.Key) Scope { return Scope{of: service, owner: api.OwnerProber} }

// Locality returns the Scope of a service's members in one locality.
func Locality(service api.Key, locality string) Scope { return Scope{of: service, locality: locality} }

// Namespace returns the Scope of the targets of t's namespace that are checked like it.
func Namespace(t *api.Target) Scope {
	return Scope{of: api.Key{Kind: t.Key.Kind, Namespace: t.Key.Namespace}, owner: t.Owner}
}

// Fleet returns the Scope of all targets of one kind and Owner.
func Fleet(kind api.Kind, owner api.Owner) Scope { return Scope{of: api.Key{Kind: kind}, owner: owner} }

func (s Scope) isFleet() bool { return s.of.Namespace == "" }

func (s Scope) isService() bool { return s.of.Name != "" && s == Service(s.of) }

// AppendScopes appends the scopes that a target is in.
func AppendScopes(scopes []Scope, t *api.Target) []Scope {
	scopes = append(scopes, Fleet(t.Key.Kind, t.Owner), Namespace(t))
	for _, service := range t.Routes {
		scopes = append(scopes, Service(service))
		if t.Owner == api.OwnerProber {
			scopes = append(scopes, Probed(service))
		}
		if t.Zone.Locality != "" {
			scopes = append(scopes, Locality(service, t.Zone.Locality))
		}
	}
	return scopes
}
