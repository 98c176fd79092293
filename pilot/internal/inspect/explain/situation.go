package explain

import (
	"net/netip"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Labels of Istio's that bear on who routes to an entry.
const (
	dataplaneLabel = "istio.io/dataplane-mode"
	waypointLabel  = "istio.io/use-waypoint"
)

// Situation is what is known of one subject. Only the Subject is required, and an entry's Target.
type Situation struct {
	Subject
	// Target is set for an entry.
	Target *api.Target
	// Routes are the ServiceEntries and Services that select an entry. For a ServiceEntry
	// or a Service, it is that object alone.
	Routes []Route
	// RoutesUnknown is set when there may be more Routes, which could not be read.
	RoutesUnknown bool
	// Members are a service's entries. MembersUnknown is set when they could not be read.
	Members        []Subject
	MembersUnknown bool
	// NamespaceLabels are those of the subject's namespace, if they could be read.
	NamespaceLabels map[string]string
	// Network is the Istio network that pilot-status runs in, if that is known.
	Network string
	// Unattended is set when it is certain that no live replica looks after the subject.
	Unattended bool
	// Program is how the user runs pilot-status.
	Program string
}

// Route is a ServiceEntry or a Service, as far as it decides where traffic goes.
type Route struct {
	Key    api.Key
	Labels map[string]string
	// Selector is nil for a service that takes no entries.
	Selector map[string]string
	// Static is set for a ServiceEntry that takes only entries with an IP address.
	Static bool
	// Inline is set for a ServiceEntry that lists its endpoints, or resolves its own hosts.
	Inline bool
}

// RouteOfServiceEntry returns the Route of a ServiceEntry.
func RouteOfServiceEntry(service *istiov1.ServiceEntry) Route {
	route := Route{
		Key:    api.KeyOf(api.KindServiceEntry, service),
		Labels: service.Labels,
		Static: service.Spec.GetResolution() == networking.ServiceEntry_STATIC,
		Inline: service.Spec.GetWorkloadSelector() == nil,
	}
	if !route.Inline {
		if route.Selector = service.Spec.GetWorkloadSelector().GetLabels(); route.Selector == nil {
			route.Selector = map[string]string{}
		}
	}
	return route
}

// RouteOfService returns the Route of a Kubernetes Service.
func RouteOfService(service *corev1.Service) Route {
	return Route{Key: api.KeyOf(api.KindService, service), Labels: service.Labels, Selector: service.Spec.Selector}
}

func (r Route) String() string { return string(r.Key.Kind) + " " + r.Key.Name }

// Skips reports whether istiod leaves a selected entry out because of its address.
func (r Route) Skips(address string) bool {
	_, notIP := netip.ParseAddr(address)
	return r.Static && notIP != nil && address != "" && !strings.HasPrefix(address, "unix://")
}

// NeedsRoutable reports whether ztunnel carries the service's traffic and would ignore
// its members' health. A waypoint follows health by itself.
func (r Route) NeedsRoutable(namespaceLabels map[string]string) bool {
	waypoint, own := r.Labels[waypointLabel]
	if !own {
		waypoint = namespaceLabels[waypointLabel]
	}
	ambient := namespaceLabels[dataplaneLabel] == "ambient"
	return ambient && r.Selector != nil && r.Selector[api.Routable] != "true" && (waypoint == "" || waypoint == "none")
}

// Advice that validate gives too.
const (
	// RoutableAdvice follows a sentence which says that ztunnel ignores health.
	RoutableAdvice = `Add the label ` + api.Routable + `: "true" to each entry's spec.labels and then to the service's selector, ` +
		"and run pilot-status with --manage-entries."
	// InlineAdvice is about a ServiceEntry that has no selector.
	InlineAdvice = "istiod cannot route by the health of inline endpoints or DNS hosts, so their health is only reported."
)

// unselected reports whether it is certain that no service selects an entry.
func (s Situation) unselected() bool { return s.IsEntry() && len(s.Routes) == 0 && !s.RoutesUnknown }

// skipped reports whether it is certain that every service which selects an entry leaves it out.
func (s Situation) skipped() bool {
	return s.Target != nil && len(s.Routes) > 0 && !s.RoutesUnknown &&
		!slices.ContainsFunc(s.Routes, func(r Route) bool { return !r.Skips(s.Target.Address) })
}

// ignoredByZtunnel returns a route over which ambient callers ignore health, if there is one.
func (s Situation) ignoredByZtunnel() (Route, bool) {
	i := slices.IndexFunc(s.Routes, func(r Route) bool { return r.NeedsRoutable(s.NamespaceLabels) })
	if i < 0 {
		return Route{}, false
	}
	return s.Routes[i], true
}

func (s Situation) inline() bool { return s.IsService() && len(s.Routes) == 1 && s.Routes[0].Inline }
