package api

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// Names of discovery.
const (
	// Discover, on a WorkloadGroup, keeps one entry for each address of dns://NAME or srv://NAME.
	Discover = "pilot-status/discover"
	// Discovered is the label, set to "true", of the entries that discovery has created.
	Discovered = "pilot-status/discovered"
	// ServerName, on an entry, is the DNS name that probes of its address present.
	ServerName = "pilot-status/server-name"
)

// ManageEntries names the setting that lets us change entries, for messages.
const ManageEntries = "--manage-entries (the chart's manageEntries)"

// Reasons of holds that only services have.
const (
	// NotManaged means that a feature has to change entries, and may not.
	NotManaged health.Reason = "NotManaged"
	// DiscoveryFailed means that a group's entries are not following its name.
	DiscoveryFailed health.Reason = "DiscoveryFailed"
)

// ServiceKinds returns the kinds of Service.
func ServiceKinds() []Kind { return []Kind{KindGroup, KindServiceEntry, KindService} }

// Service is a ServiceEntry, a Kubernetes Service or a WorkloadGroup. It is never modified.
type Service struct {
	Key Key
	// Object is the cached object, of the Key's kind.
	Object metav1.Object
	// Selector is nil if the service selects no entries by labels, and empty if it selects all.
	Selector map[string]string
	// Role is the role that a member needs to get the service's traffic, if it needs one.
	Role string
	// Headless is set for a Kubernetes Service that has no cluster IP.
	Headless bool
	Stored   Stored
	// EnforcingSince is when it began to want its members enforced, or zero if it does not.
	EnforcingSince time.Time
}

// Discovers reports whether the service is a group that asks for discovery.
func (s *Service) Discovers() bool {
	_, ok := s.Object.GetAnnotations()[Discover]
	return ok && s.Key.Kind == KindGroup
}

// Checked reports whether the service opts its members in.
func (s *Service) Checked() bool { return Checked(s.Object) || s.Discovers() || s.OptInInDoubt() }

// OptInInDoubt reports whether a typo leaves open if the service wants its members enforced.
func (s *Service) OptInInDoubt() bool {
	if value, set := s.Object.GetAnnotations()[OptIn]; set {
		return !isOptInValue(value)
	}
	return Misspells(s.Object, OptIn) || s.Key.Kind == KindGroup && Misspells(s.Object, Discover)
}

// Enforces reports whether the service wants its members enforced. A group that
// discovers does, unless its OptIn says otherwise.
func (s *Service) Enforces() bool {
	return Enforced(s.Object) || s.Discovers() && !Checked(s.Object)
}

// Inline reports whether the service's endpoints are its own, and not entries.
func (s *Service) Inline() bool { return s.Key.Kind == KindServiceEntry && s.Selector == nil }

// CompareServices is the order of Target.Services: the group, then Services, then
// ServiceEntries, each by name.
func CompareServices(a, b Key) int {
	switch {
	case a.Kind == b.Kind:
		return cmp.Compare(a.Name, b.Name)
	case a.Kind == KindGroup:
		return -1
	case b.Kind == KindGroup:
		return +1
	default:
		return cmp.Compare(a.Kind, b.Kind)
	}
}

// Endpoint is one address of a ServiceEntry's inline endpoints or DNS hosts.
type Endpoint struct {
	// Name is the address, and for a DNS name the name too.
	Name string
	// Target is nil for what is not dialled: a name that has no address, or an endpoint of another network.
	Target *Target
	// Known is what stands in for the decision on a Target.
	Known Decision
}
