package api

import "time"

// Scope is a set of healthy targets that can speak for one another: the members of a
// service, or the targets of one kind and one Owner in a namespace or in the fleet.
type Scope struct {
	// Of has no Name for a namespace, and no Namespace either for the fleet.
	Of    Key
	Owner Owner
	// Proven narrows a namespace to the targets whose present probe has passed.
	Proven bool
}

// ServiceScope returns the Scope of a service's members, whoever decides their health.
func ServiceScope(service Key) Scope { return Scope{Of: service} }

// NamespaceScope returns the Scope of the targets like t in its namespace.
func NamespaceScope(t *Target) Scope {
	return Scope{Of: Key{Kind: t.Key.Kind, Namespace: t.Key.Namespace}, Owner: t.Owner}
}

// ProvenScope returns the part of t's NamespaceScope whose present probe has passed.
func ProvenScope(t *Target) Scope {
	scope := NamespaceScope(t)
	scope.Proven = true
	return scope
}

// FleetScope returns the Scope of all targets of one kind and Owner.
func FleetScope(kind Kind, owner Owner) Scope { return Scope{Of: Key{Kind: kind}, Owner: owner} }

// IsService reports whether the Scope is a service's.
func (s Scope) IsService() bool { return s.Of.Name != "" }

// Question asks how the targets of a Scope fare, as seen by this replica or by its peers.
type Question struct {
	Scope   Scope
	ByPeers bool
}

// Survey is the answer to a Question, from trying a sample of the Scope's targets. The
// zero Survey is none.
type Survey struct {
	Began, Ended time.Time
	// Passed has the first targets that passed, of which two are enough for any target
	// to find one other than itself.
	Passed [2]Key
	// OverThreshold is set when the brake finds that too many failed, in every zone.
	OverThreshold bool
	// Outdated is set once a target of the Scope has recovered since.
	Outdated bool
}

// PassedBesides reports whether a target other than the given one passed.
func (s Survey) PassedBesides(key Key) bool {
	return s.Passed[0] != Key{} && s.Passed[0] != key || s.Passed[1] != Key{}
}
