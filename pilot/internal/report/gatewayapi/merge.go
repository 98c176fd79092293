package gatewayapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// The status.Mergers of this file change only the fields that they name, so that what other
// writers or newer schemas have put there survives.

// together joins Mergers that have no field in common.
type together []status.Merger

func (t together) Merge(stored status.Fields, now time.Time) (status.Fields, error) {
	all := status.Fields{}
	for _, merger := range t {
		changes, err := merger.Merge(stored, now)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, changes)
	}
	return all, nil
}

// values are fields that are ours alone.
type values map[string]any

func (v values) Merge(stored status.Fields, _ time.Time) (status.Fields, error) {
	changes := status.Fields{}
	for field, value := range v {
		if wanted := encode(value); !slices.Equal(contentOf(wanted), contentOf(stored[field])) {
			changes[field] = wanted
		}
	}
	return changes, nil
}

// contentOf returns what a JSON value says, whatever the order of its items. An absent field says
// the same as an empty list or a count of 0, for which older schemas may have no place.
func contentOf(raw json.RawMessage) (content []string) {
	var value any
	_ = json.Unmarshal(raw, &value) // It fails only for an absent field.
	items, isList := value.([]any)
	if !isList && value != nil && value != 0.0 {
		items = []any{value}
	}
	for _, item := range items {
		content = append(content, string(encode(item)))
	}
	slices.Sort(content)
	return content
}

func encode(value any) json.RawMessage {
	raw, _ := json.Marshal(value) // It is plain data.
	return raw
}

// list is the listeners, the parents or the ancestors in a status.
type list struct {
	field string
	// limit is the schema's. New items past it are left out.
	limit int
	items []item

	// reference is the field that names a parent, and namespace the default for that name.
	reference, namespace string
	// controllers are the names under which stored parents are ours.
	controllers []string
	// untouched are parents that may be ours, but that we cannot judge.
	untouched []parentKey
}

// item is one of ours in a list.
type item struct {
	id         identity
	values     values
	conditions status.Conditions
}

// identity has either a listener, or a parent and its controller.
type identity struct {
	listener   string
	parent     parentKey
	controller string
}

func listenerList(items []item) list {
	return list{field: "listeners", limit: len(items), items: items}
}

// addParent stores the reference as the spec spells it, because tools compare the two.
func (l *list) addParent(reference gatewayv1.ParentReference, controller string, conditions ...status.Condition) {
	l.items = append(l.items, item{
		id:     identity{parent: keyOf(reference, l.namespace), controller: controller},
		values: values{l.reference: reference, "controllerName": controller},
		// An ambient istiod leaves ResolvedWaypoints, which would stay at its generation for ever.
		conditions: status.Conditions{Set: conditions, Remove: []string{"ResolvedWaypoints"}},
	})
}

func (l list) Merge(fields status.Fields, now time.Time) (status.Fields, error) {
	var stored []json.RawMessage
	_ = json.Unmarshal(fields[l.field], &stored) // The schema makes it a list, unless it is absent.
	merged := []json.RawMessage{}
	missing := slices.Clone(l.items)
	var errs error
	put := func(wanted item, into json.RawMessage) {
		raw, err := wanted.mergeInto(into, now)
		merged = append(merged, raw)
		errs = errors.Join(errs, err)
	}
	for _, raw := range stored {
		id, err := l.identify(raw)
		errs = errors.Join(errs, err)
		switch at := slices.IndexFunc(missing, func(wanted item) bool { return wanted.id == id }); {
		case at >= 0:
			put(missing[at], raw)
			missing = slices.Delete(missing, at, at+1)
		case id.listener == "" && !slices.Contains(l.controllers, id.controller), slices.Contains(l.untouched, id.parent):
			merged = append(merged, raw)
		}
	}
	for _, wanted := range missing[:min(len(missing), max(0, l.limit-len(merged)))] {
		put(wanted, encode(wanted.values))
	}
	if errs != nil || slices.EqualFunc(stored, merged, slices.Equal) {
		return nil, errs
	}
	return status.Fields{l.field: encode(merged)}, nil
}

func (l list) identify(raw json.RawMessage) (identity, error) {
	var stored struct {
		Name, ControllerName   string
		ParentRef, AncestorRef *gatewayv1.ParentReference
	}
	err := json.Unmarshal(raw, &stored)
	if reference := cmp.Or(stored.ParentRef, stored.AncestorRef); reference != nil {
		return identity{parent: keyOf(*reference, l.namespace), controller: stored.ControllerName}, err
	}
	return identity{listener: stored.Name}, err
}

// mergeInto returns a stored item with its changes. One that has none keeps its bytes.
func (i item) mergeInto(raw json.RawMessage, now time.Time) (json.RawMessage, error) {
	var stored status.Fields
	if err := json.Unmarshal(raw, &stored); err != nil {
		return nil, err
	}
	changes, err := together{i.values, i.conditions}.Merge(stored, now)
	if len(changes) == 0 {
		return raw, err
	}
	return encode(mesh.Overlay(stored, changes)), nil
}
