package gatewayapi

import (
	"slices"
	"time"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// classStatus is the status.Merger of a GatewayClass.
type classStatus struct {
	conditions status.Conditions
	features   []gatewayv1.SupportedFeature
}

func (c classStatus) Merge(stored status.Fields, now time.Time) (status.Fields, error) {
	e := edit(stored, now)
	e.conditions(c.conditions)
	// This list's order counts: the Gateway API wants it sorted.
	if !slices.Equal(decode[[]gatewayv1.SupportedFeature](e, stored["supportedFeatures"]), c.features) {
		e.changes["supportedFeatures"] = encode(e, c.features)
	}
	return e.result()
}

// gatewayStatus is the status.Merger of a Gateway or a ListenerSet.
type gatewayStatus struct {
	conditions status.Conditions
	addresses  []address
	// keepAddresses leaves the stored addresses. As with istiod, they outlast the pods:
	// DNS records and waypoint bindings hang on them.
	keepAddresses bool
	listeners     []listenerStatus
	// sets is the number of attached ListenerSets, or nil to leave what is stored.
	sets *int
}

type address struct {
	Type  gatewayv1.AddressType `json:"type"`
	Value string                `json:"value"`
}

type listenerStatus struct {
	name       string
	kinds      []string
	attached   int
	conditions []status.Condition
}

type routeKind struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
}

func (g gatewayStatus) Merge(stored status.Fields, now time.Time) (status.Fields, error) {
	e := edit(stored, now)
	e.conditions(g.conditions)
	if !g.keepAddresses {
		setList(e, "addresses", g.addresses)
	}
	// An absent count says 0, and older schemas have no place for one.
	if g.sets != nil && *g.sets != decode[int](e, stored["attachedListenerSets"]) {
		setValue(e, "attachedListenerSets", *g.sets)
	}
	find := func(item *editor, among []listenerStatus) (int, bool) {
		name := decode[string](e, item.stored["name"])
		return slices.IndexFunc(among, func(l listenerStatus) bool { return l.name == name }), false
	}
	mergeList(e, "listeners", len(g.listeners), g.listeners, find, listenerStatus.mergeInto)
	return e.result()
}

func (l listenerStatus) mergeInto(e *editor) {
	kinds := []routeKind{}
	for _, kind := range l.kinds {
		kinds = append(kinds, routeKind{gatewayv1.GroupName, shortKind(kind)})
	}
	if len(e.stored) == 0 {
		// Older schemas require the list, even an empty one.
		e.changes["supportedKinds"] = encode(e, kinds)
	}
	setValue(e, "name", l.name)
	setValue(e, "attachedRoutes", l.attached)
	setList(e, "supportedKinds", kinds)
	e.conditions(status.Conditions{Set: l.conditions})
}

// listShape is how a kind's schema spells its list of parents.
type listShape struct {
	list, reference string
	limit           int
}

func parentsOfRoute() listShape { return listShape{"parents", "parentRef", 32} }

func ancestorsOfPolicy() listShape { return listShape{"ancestors", "ancestorRef", 16} }

// parentList is the status.Merger of a route or a policy.
type parentList struct {
	shape     listShape
	namespace string
	// controllers are the names under which stored parents are ours.
	controllers []string
	parents     []parentStatus
	// untouched are parents that may be ours, but that we cannot judge.
	untouched []parentKey
}

type parentStatus struct {
	key        parentKey
	reference  gatewayv1.ParentReference
	controller string
	conditions []status.Condition
}

func (r parentList) Merge(stored status.Fields, now time.Time) (status.Fields, error) {
	e := edit(stored, now)
	mergeList(e, r.shape.list, r.shape.limit, r.parents, r.find, r.mergeParent)
	return e.result()
}

func (r parentList) find(e *editor, among []parentStatus) (at int, stays bool) {
	key := keyOf(decode[gatewayv1.ParentReference](e, e.stored[r.shape.reference]), r.namespace)
	controller := decode[string](e, e.stored["controllerName"])
	at = slices.IndexFunc(among, func(p parentStatus) bool { return p.key == key && p.controller == controller })
	return at, !slices.Contains(r.controllers, controller) || slices.Contains(r.untouched, key)
}

// mergeParent stores the reference as the spec spells it, because tools compare the two.
func (r parentList) mergeParent(p parentStatus, e *editor) {
	stored := decode[*gatewayv1.ParentReference](e, e.stored[r.shape.reference])
	if stored == nil || (stored.Namespace == nil) != (p.reference.Namespace == nil) {
		e.changes[r.shape.reference] = encode(e, p.reference)
	}
	setValue(e, "controllerName", p.controller)
	// An ambient istiod leaves ResolvedWaypoints, which would stay at its generation for ever.
	e.conditions(status.Conditions{Set: p.conditions, Remove: []string{"ResolvedWaypoints"}})
}
