package explain

import (
	"slices"
	"strings"
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Situation is what is known of one subject. Only the Subject is required, with an entry's Target
// and a service's View.
type Situation struct {
	Subject
	// Target is set for an entry.
	Target *api.Target
	// Routes are the ServiceEntries and Services that select an entry.
	Routes []Route
	// RoutesUnknown is set when there may be more Routes, which could not be read.
	RoutesUnknown bool
	// View is a service with its members. MembersUnknown is set when they could not be read.
	View           *mesh.View
	MembersUnknown bool
	// NamespaceLabels are those of the subject's namespace, if they could be read.
	NamespaceLabels map[string]string
	// Network is the Istio network that pilot-status runs in, if that is known.
	Network string
	// Unattended is set when it is certain that no live replica looks after the subject.
	Unattended bool
	// Program is how the user runs pilot-status.
	Program string
	// ClusterFlags end each command, so that it goes to the cluster that the user is looking at.
	ClusterFlags string
}

// Route is an entry in one routed service.
type Route struct {
	Service *mesh.Service
	mesh.Member
}

// RoutesOf returns an entry in each routed service that selects it.
func RoutesOf(m *mesh.Mesh, entry *istiov1.WorkloadEntry) []Route {
	var routes []Route
	for _, service := range m.Of(entry).Selecting {
		routes = append(routes, Route{service, m.Member(service.Key, entry)})
	}
	return routes
}

// routes returns an entry's Routes, or one for each member of a routed service.
func (s Situation) routes() []Route {
	if s.View == nil || !s.View.Service.Routed() {
		return s.Routes
	}
	routes := make([]Route, len(s.View.Members))
	for i, member := range s.View.Members {
		routes[i] = Route{s.View.Service, member}
	}
	return routes
}

func (s Situation) findRoute(matches func(Route) bool) (Route, bool) {
	routes := s.routes()
	i := slices.IndexFunc(routes, matches)
	if i < 0 {
		return Route{}, false
	}
	return routes[i], true
}

// ignoredBySidecars returns a route over which sidecars ignore health, if there is one.
func (s Situation) ignoredBySidecars() (Route, bool) {
	return s.findRoute(func(r Route) bool { return r.Sidecars.Why == mesh.ResolutionNone })
}

// ignoredByZtunnel returns a route over which ambient callers reach a member that is out, if there is one.
func (s Situation) ignoredByZtunnel() (Route, bool) {
	return s.findRoute(func(r Route) bool { return r.Ambient.Gets && !r.InRotation && r.Service.ViaZtunnel(s.NamespaceLabels) })
}

// unselected reports whether it is certain that no service selects an entry.
func (s Situation) unselected() bool { return s.IsEntry() && len(s.Routes) == 0 && !s.RoutesUnknown }

// unused reports whether it is certain that no service which selects an entry sends it traffic.
func (s Situation) unused() bool {
	return len(s.Routes) > 0 && !s.RoutesUnknown && !slices.ContainsFunc(s.Routes, func(r Route) bool { return r.Sidecars.Gets })
}

func (s Situation) inline() bool { return s.View != nil && s.View.Service.Inline() }

// Rotation counts a service's endpoints, for "get services" and for the page.
type Rotation struct {
	// In counts those that istiod routes to, of Total. Both include the ready Pods.
	In    int `json:"in"`
	Total int `json:"total"`
	// KeptIn counts the members that fail and get traffic all the same.
	KeptIn int `json:"keptIn,omitempty"`
	Pods   int `json:"pods,omitempty"`
}

// RotationOf returns nil for a service that lists its own endpoints, since istiod routes to all of them.
func RotationOf(view *mesh.View) *Rotation {
	if view.Service.Inline() {
		return nil
	}
	tally := &view.Tally
	return &Rotation{In: tally.InRotation(), Total: tally.Endpoints(), KeptIn: tally.In(mesh.KeptIn), Pods: tally.Pods}
}

// RolledUp returns a service's stored health or, if it stores none because only its members
// have opted in, what theirs adds up to.
func RolledUp(stored api.Stored, view *mesh.View) api.Stored {
	if !view.Service.Checked() && stored.Health.Status == health.Undecided && view.Tally.Checked() > 0 {
		stored.Health = view.Tally.Verdict()
		stored.Hold = view.Tally.Hold()
	}
	return stored
}

// Recounted brings a stored roll-up, which follows its members by some seconds, up to a view
// that has all of them. While its counts are still right, so is what else its message says.
func Recounted(stored api.Stored, view *mesh.View) api.Stored {
	// A roll-up can outlast the opt-in, and then no member is left to count.
	ours := view.Service.Checked() || stored.Ours() && view.Tally.Checked() > 0
	if !ours || stored.Health.Status == health.Undecided || view.Service.Inline() {
		return stored
	}
	live := view.Tally.Verdict()
	if live.Status != stored.Health.Status {
		stored.Since = time.Time{}
	}
	counts := stored.Health.Message
	if end := strings.IndexAny(counts, ":;"); end >= 0 {
		counts = counts[:end]
	}
	if counts != live.Message {
		stored.Health = live
	}
	// A typo in the service's annotations is a hold of its own, as are those that no member can have.
	if reason := stored.Hold.Reason; reason == "" || reason.IsHold() && reason != health.InvalidProbe {
		stored.Hold = view.Tally.Hold()
	}
	return stored
}

// WorstFirst returns a service's members, with those first that its callers suffer from most.
func WorstFirst(view *mesh.View) []mesh.Member {
	order := []mesh.State{mesh.KeptIn, mesh.Out, mesh.Pending, mesh.Drained, mesh.Unchecked, mesh.Passing}
	return slices.SortedStableFunc(slices.Values(view.Members), func(a, b mesh.Member) int {
		return slices.Index(order, a.State) - slices.Index(order, b.State)
	})
}

// Unused says in a few words why a member that is in rotation gets no traffic from a service, or "" if it does.
func Unused(member mesh.Member) string {
	switch {
	case member.Dropped != "":
		return "not an endpoint: " + string(member.Dropped)
	case member.InRotation && !member.Sidecars.Gets && member.Sidecars.Why != "":
		return "standby: " + string(member.Sidecars.Why)
	default:
		return ""
	}
}
