package gatewayapi

import (
	"encoding/json"
	"slices"
	"time"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// classStatus is the status.Merger of a GatewayClass.
type classStatus struct {
	conditions status.Conditions
	features   []feature
}

type feature struct {
	Name string `json:"name"`
}

func (c classStatus) Merge(stored status.Fields, now time.Time) (status.Fields, error) {
	e := edit(stored, now)
	e.conditions(c.conditions)
	// This list's order counts: the Gateway API wants it sorted.
	if !slices.Equal(decode[[]feature](e, stored["supportedFeatures"]), c.features) {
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
	items := decode[[]json.RawMessage](e, stored["listeners"])
	var merged []json.RawMessage
	missing := slices.Clone(g.listeners)
	for _, item := range items {
		name := decode[struct{ Name string }](e, item).Name
		if i := slices.IndexFunc(missing, func(l listenerStatus) bool { return l.name == name }); i >= 0 {
			merged = append(merged, missing[i].mergeInto(e, item))
			missing = slices.Delete(missing, i, i+1)
		}
	}
	for _, listener := range missing {
		merged = append(merged, listener.mergeInto(e, nil))
	}
	e.setItems("listeners", items, merged)
	return e.result()
}

func (l listenerStatus) mergeInto(outer *editor, item json.RawMessage) json.RawMessage {
	e := outer.editItem(item)
	kinds := []routeKind{}
	for _, kind := range l.kinds {
		kinds = append(kinds, routeKind{gatewayv1.GroupName, shortKind(kind)})
	}
	if item == nil {
		// Older schemas require the list, even an empty one.
		e.changes["supportedKinds"] = encode(e, kinds)
	}
	setValue(e, "name", l.name)
	setValue(e, "attachedRoutes", l.attached)
	setList(e, "supportedKinds", kinds)
	e.conditions(status.Conditions{Set: l.conditions})
	return outer.closeItem(e, item)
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
	items := decode[[]json.RawMessage](e, stored[r.shape.list])
	var merged []json.RawMessage
	missing := slices.Clone(r.parents)
	for _, item := range items {
		fields := decode[status.Fields](e, item)
		reference := decode[gatewayv1.ParentReference](e, fields[r.shape.reference])
		controller := decode[string](e, fields["controllerName"])
		key := keyOf(reference, r.namespace)
		i := slices.IndexFunc(missing, func(p parentStatus) bool { return p.key == key && p.controller == controller })
		switch {
		case i >= 0:
			respelled := (reference.Namespace == nil) != (missing[i].reference.Namespace == nil)
			merged = append(merged, missing[i].mergeInto(e, r.shape, item, respelled))
			missing = slices.Delete(missing, i, i+1)
		case !slices.Contains(r.controllers, controller), slices.Contains(r.untouched, key):
			merged = append(merged, item)
		}
	}
	for _, parent := range missing {
		if len(merged) < r.shape.limit {
			merged = append(merged, parent.mergeInto(e, r.shape, nil, true))
		}
	}
	e.setItems(r.shape.list, items, merged)
	return e.result()
}

// mergeInto stores the reference as the spec spells it, because tools compare the two.
func (p parentStatus) mergeInto(outer *editor, shape listShape, item json.RawMessage, respelled bool) json.RawMessage {
	e := outer.editItem(item)
	if respelled {
		e.changes[shape.reference] = encode(e, p.reference)
	}
	setValue(e, "controllerName", p.controller)
	// An ambient istiod leaves ResolvedWaypoints, which would stay at its generation for ever.
	e.conditions(status.Conditions{Set: p.conditions, Remove: []string{"ResolvedWaypoints"}})
	return outer.closeItem(e, item)
}
