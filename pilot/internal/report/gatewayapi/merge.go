package gatewayapi

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// editor changes fields of a JSON object and leaves the others as they are, so that
// what other writers or newer schemas have put there survives. It keeps the first error.
type editor struct {
	stored, changes status.Fields
	now             time.Time
	err             error
}

func edit(stored status.Fields, now time.Time) *editor {
	return &editor{stored: stored, changes: status.Fields{}, now: now}
}

func (e *editor) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *editor) result() (status.Fields, error) {
	if e.err != nil {
		return nil, fmt.Errorf("merge into the stored status: %w", e.err)
	}
	return e.changes, nil
}

func (e *editor) conditions(wanted status.Conditions) {
	list, changed, err := wanted.MergeList(e.stored["conditions"], e.now)
	if e.fail(err); changed {
		e.changes["conditions"] = list
	}
}

func decode[T any](e *editor, raw json.RawMessage) (value T) {
	if len(raw) > 0 {
		e.fail(json.Unmarshal(raw, &value))
	}
	return value
}

func encode[T any](e *editor, value T) json.RawMessage {
	raw, err := json.Marshal(value)
	e.fail(err)
	return raw
}

// setValue makes a field hold a value, even the zero one.
func setValue[T comparable](e *editor, field string, wanted T) {
	if stored, present := e.stored[field]; !present || decode[T](e, stored) != wanted {
		e.changes[field] = encode(e, wanted)
	}
}

// setList makes a field hold the wanted items, unless it does so in any order.
func setList[T comparable](e *editor, field string, wanted []T) {
	stored := decode[[]T](e, e.stored[field])
	if len(stored) != len(wanted) || !sets.New(stored...).Equal(sets.New(wanted...)) {
		e.changes[field] = encode(e, append([]T{}, wanted...))
	}
}

// mergeList merges the wanted items into a stored list of objects, and appends new ones up to a limit.
// Find returns the place of a stored item among the wanted ones or else, if that is negative, whether it is to stay.
func mergeList[T any](e *editor, field string, limit int, wanted []T, find func(*editor, []T) (int, bool), merge func(T, *editor)) {
	stored := decode[[]json.RawMessage](e, e.stored[field])
	merged := []json.RawMessage{}
	missing := slices.Clone(wanted)
	for _, raw := range stored {
		item := edit(decode[status.Fields](e, raw), e.now)
		switch at, stays := find(item, missing); {
		case at >= 0:
			merge(missing[at], item)
			merged = append(merged, e.closeItem(item, raw))
			missing = slices.Delete(missing, at, at+1)
		case stays:
			merged = append(merged, e.closeItem(item, raw))
		}
	}
	for _, one := range missing[:min(len(missing), max(0, limit-len(merged)))] {
		item := edit(status.Fields{}, e.now)
		merge(one, item)
		merged = append(merged, e.closeItem(item, nil))
	}
	if !slices.EqualFunc(stored, merged, slices.Equal) {
		e.changes[field] = encode(e, merged)
	}
}

// closeItem returns an item with its changes. One that has none keeps its bytes.
func (e *editor) closeItem(item *editor, raw json.RawMessage) json.RawMessage {
	e.fail(item.err)
	if len(item.changes) == 0 {
		return raw
	}
	return encode(e, mesh.Overlay(item.stored, item.changes))
}
