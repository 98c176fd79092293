package steer

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Lookups fetch what the Surroundings do not hold, and give nothing for what cannot be read.
type Lookups struct {
	ReadyPods       func(services []*fleet.Object) map[api.Key]int
	NamespaceLabels func(namespace string) map[string]string
}

// weighing is one drain, held against the services that it touches.
type weighing struct {
	Draining
	around *fleet.Surroundings
	// leaving holds the entries that the drain is for.
	leaving map[api.Key]bool
	// said holds what has been said of each service, or asked about it.
	said      map[string]bool
	shortages []shortage
	risks     []string
}

// shortage is a service that its members alone would not keep going.
type shortage struct {
	service       *fleet.Object
	floor         health.Floor
	left, members int
}

// DrainRisks says what harm draining the objects would do: to somebody else's drain, to each
// service that it leaves with nothing that passes or below its floor, and to whoever relies on
// it where callers ignore it. The Surroundings must hold the entries. Once this run has an
// Intent, what other runs have announced counts as drained.
func (p Draining) DrainRisks(around *fleet.Surroundings, objects []*fleet.Object) []string {
	w := &weighing{Draining: p, around: around, leaving: map[api.Key]bool{}, said: map[string]bool{}}
	var entries []*fleet.Object
	for _, o := range objects {
		if selectsNothing(o) {
			continue
		}
		if clash := p.drainClash(o); clash != "" {
			w.add("%s %s", o, clash)
		}
		if p.Intent != "" && !p.announced(o) {
			w.add("%s is about to be drained by another run", o)
		}
		if o.IsEntry() {
			entries = append(entries, o)
		} else {
			entries = append(entries, around.Members(o.Key)...)
		}
	}
	for _, entry := range entries {
		w.leaving[entry.Key] = true
	}
	for _, entry := range entries {
		w.weigh(entry)
	}
	w.weighPods()
	if slices.ContainsFunc(objects, wouldWithdraw) {
		w.add("while a remote cluster is withdrawn, the Services that exist only there vanish for this cluster's callers")
	}
	return append(w.risks, Restarts(around, objects, p.Drain)...)
}

func (w *weighing) add(format string, args ...any) {
	w.risks = append(w.risks, fmt.Sprintf(format, args...))
}

// first reports whether something about a service comes up for the first time.
func (w *weighing) first(service *mesh.Service, about string) bool {
	key := about + " " + service.Key.String()
	said := w.said[key]
	w.said[key] = true
	return !said
}

// weigh looks at each service of one entry that leaves.
func (w *weighing) weigh(entry *fleet.Object) {
	target := w.around.Resolve(entry)
	var services []*mesh.Service
	for _, route := range w.around.Routes(onceDrained(entry, target)) {
		w.weighCallers(route.Service, route.Member)
		if route.IsEndpoint() {
			services = append(services, route.Service)
		}
	}
	if target.DrainOrder != nil || !mesh.StandingOfTarget(target).InRotation {
		return
	}
	// No traffic is addressed to a group, so one counts only if it has a floor or is all that is known of the entry.
	group := w.around.View(api.Key{Kind: api.KindGroup, Namespace: entry.Key.Namespace, Name: target.Group})
	if group != nil && (len(target.Routes) == 0 || floorOf(target, group.Service) != health.Floor{}) {
		services = append(services, group.Service)
	}
	for _, service := range services {
		if w.first(service, "shortage") {
			w.weighShortage(service, floorOf(target, service))
		}
	}
}

// onceDrained returns a copy of an entry with the labels by which a replica would drain it. The
// draining label stands in for a stored False too, since sidecars treat the two alike.
func onceDrained(entry *fleet.Object, target *api.Target) *fleet.Object {
	drained := entry.With(nil)
	metav1.SetMetaDataLabel(&drained.Entry.ObjectMeta, mesh.DrainingLabel, api.OurDrainingValue)
	if target.DrainsByHealth() && api.WantsRoutable(entry.Entry) {
		metav1.SetMetaDataLabel(&drained.Entry.ObjectMeta, api.Routable, "false")
	}
	if mesh.CanHide(entry.Entry) {
		metav1.SetMetaDataLabel(&drained.Entry.ObjectMeta, mesh.RevisionLabel, mesh.HiddenRevision)
	}
	return drained
}

// weighCallers names the callers of a service that still reach a drained member.
func (w *weighing) weighCallers(service *mesh.Service, drained mesh.Member) {
	if drained.Sidecars.Gets && w.first(service, "sidecars") {
		w.add("sidecars that call %s ignore health and drains, because %s", w.around.Service(service.Key), drained.Sidecars.Why)
	}
	if drained.Ambient.Gets && service.ViaZtunnel(w.NamespaceLabels(service.Key.Namespace)) && w.first(service, "ambient") {
		w.add("ambient callers of %s would still reach %s, because %s", w.around.Service(service.Key), drained.Entry.Name, drained.Ambient.Why)
	}
}

func floorOf(target *api.Target, service *mesh.Service) health.Floor {
	name := string(service.Key.Kind) + " " + service.Key.NamespacedName().String()
	if i := slices.IndexFunc(target.Floors, func(f api.Floor) bool { return f.Of == name }); i >= 0 {
		return target.Floors[i].Floor
	}
	return health.Floor{}
}

func (w *weighing) weighShortage(service *mesh.Service, floor health.Floor) {
	view := w.around.View(service.Key)
	left, members := 0, view.Tally.Members()
	for _, member := range view.Members {
		if w.serves(member) {
			left++
		}
		if left > 0 && floor.Lets(left+1, members) {
			return // Further members and pods could only add to that.
		}
	}
	w.shortages = append(w.shortages, shortage{w.around.Service(service.Key), floor, left, members})
}

// weighPods names the shortages that ready pods do not make up for. It reads the pods of all at once.
func (w *weighing) weighPods() {
	var services []*fleet.Object
	for _, short := range w.shortages {
		services = append(services, short.service)
	}
	pods := w.ReadyPods(services)
	for _, short := range w.shortages {
		left := short.left + pods[short.service.Key]
		endpoints := short.members + pods[short.service.Key]
		switch {
		case !short.floor.Lets(left+1, endpoints):
			w.add("%s would keep %d of its %d endpoints passing and in rotation, and its %s is %s", short.service, left, endpoints, api.MinHealthy, short.floor)
		case left == 0:
			w.add("%s would have no passing endpoint left in rotation", short.service)
		}
	}
}

// serves reports whether a member can be counted on to take the traffic of those that leave. One
// that a hold keeps in cannot. Nothing speaks against one that nobody checks.
func (w *weighing) serves(member mesh.Member) bool {
	sound := member.State == mesh.Passing || member.State == mesh.Unchecked
	if !sound || !member.InRotation || !member.IsEndpoint() || w.leaving[api.KeyOf(api.KindEntry, member.Entry)] {
		return false
	}
	target := w.around.Resolve(&fleet.Object{Entry: member.Entry})
	announced := w.rival(member.Entry) || slices.ContainsFunc(target.Services, func(key api.Key) bool { return w.rival(w.around.Service(key)) })
	return target.DrainOrder == nil && !announced
}

// UndrainRisks names the drains among the objects' that somebody else asked for, and the pods that would restart.
func (p Draining) UndrainRisks(around *fleet.Surroundings, objects []*fleet.Object) []string {
	var risks []string
	for _, o := range objects {
		if clash := p.undrainClash(o); clash != "" {
			risks = append(risks, o.String()+" "+clash)
		}
	}
	return append(risks, Restarts(around, objects, p.Undrain)...)
}

// drainClash says how a drain would get in the way of one that an object has already.
func (p Draining) drainClash(o *fleet.Object) string {
	switch earlier := p.drainOf(o); {
	case earlier == nil:
		return ""
	case p.replaces(earlier):
		return "is already " + earlier.Terms() + "; a second drain replaces that one, and one undrain then ends both"
	case earlier.By != p.By:
		return "is already " + earlier.Terms() + "; a second drain joins that one, and one undrain then ends both"
	default:
		return ""
	}
}

func (p Draining) undrainClash(o *fleet.Object) string {
	if order := p.drainOf(o); order != nil && p.Lifts(o) && order.By != "" && order.By != p.By {
		return "was " + order.Terms() + ", and whoever did that may still need it out"
	}
	return ""
}
