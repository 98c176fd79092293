package status

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
)

// Condition is one entry of a list of conditions, in Istio's or Kubernetes' form.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// ObservedGeneration is always written as a JSON number.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// LastProbeTime is stored with a write but never causes one. Leave it zero for
	// kinds that have no such field.
	LastProbeTime time.Time `json:"lastProbeTime,omitzero"`
	// LastTransitionTime is used only when Status differs from the stored one. Zero
	// means the time of the write.
	LastTransitionTime time.Time `json:"lastTransitionTime"`
}

// Conditions is a Merger for the conditions that one producer owns. All others keep
// their content and their order.
type Conditions struct {
	// Set are stored as they are given.
	Set []Condition
	// Default are stored only where no condition of their type is.
	Default []Condition
	// Remove names the types that must be absent.
	Remove []string
}

// Merge implements Merger for the field "conditions".
func (c Conditions) Merge(stored Fields, now time.Time) (Fields, error) {
	list, changed, err := c.MergeList(stored["conditions"], now)
	if err != nil || !changed {
		return nil, err
	}
	return Fields{"conditions": list}, nil
}

// MergeList merges into a JSON list of conditions, wherever in a status it stands.
// It returns the list to store, and whether that differs from stored.
func (c Conditions) MergeList(stored json.RawMessage, now time.Time) (json.RawMessage, bool, error) {
	list, err := decodeConditions(stored)
	if err != nil {
		return nil, false, err
	}
	before := len(list)
	list = slices.DeleteFunc(list, func(s storedCondition) bool { return slices.Contains(c.Remove, s.Type) })
	changed := len(list) != before

	wanted := slices.Clip(c.Set)
	for _, fallback := range c.Default {
		if !slices.ContainsFunc(list, ofType(fallback.Type)) {
			wanted = append(wanted, fallback)
		}
	}
	for _, want := range wanted {
		var replaced bool
		if list, replaced, err = setCondition(list, want, now); err != nil {
			return nil, false, err
		}
		changed = changed || replaced
	}
	if !changed {
		return stored, false, nil
	}
	merged := make([]json.RawMessage, len(list))
	for i := range list {
		merged[i] = list[i].raw
	}
	encoded, err := json.Marshal(merged)
	return encoded, true, err
}

// setCondition makes want the only condition of its type, in the place of the first.
func setCondition(list []storedCondition, want Condition, now time.Time) ([]storedCondition, bool, error) {
	before := len(list)
	at := slices.IndexFunc(list, ofType(want.Type))
	if at < 0 {
		at, list = len(list), append(list, storedCondition{Type: want.Type})
	}
	list = list[:at+1+len(slices.DeleteFunc(list[at+1:], ofType(want.Type)))]
	have := &list[at]
	if have.says(want) {
		return list, len(list) != before, nil
	}

	if since, err := time.Parse(time.RFC3339, have.LastTransitionTime); err == nil && have.Status == want.Status {
		want.LastTransitionTime = since
	} else {
		want.LastTransitionTime = cmp.Or(want.LastTransitionTime, now).UTC().Truncate(time.Second)
	}
	want.LastProbeTime = want.LastProbeTime.UTC().Truncate(time.Second)
	var err error
	have.raw, err = json.Marshal(want)
	return list, true, err
}

// storedCondition is a condition as any writer may have left it.
type storedCondition struct {
	Type               string          `json:"type"`
	Status             string          `json:"status"`
	Reason             string          `json:"reason"`
	Message            string          `json:"message"`
	ObservedGeneration json.RawMessage `json:"observedGeneration"`
	LastTransitionTime string          `json:"lastTransitionTime"`

	raw json.RawMessage
}

func (s *storedCondition) says(want Condition) bool {
	// Istio's own types quote the generation. One that is no number counts as absent.
	generation, _ := strconv.ParseInt(strings.Trim(string(s.ObservedGeneration), `"`), 10, 64)
	return s.raw != nil && s.Status == want.Status && s.Reason == want.Reason && s.Message == want.Message &&
		generation == want.ObservedGeneration
}

func ofType(conditionType string) func(storedCondition) bool {
	return func(s storedCondition) bool { return s.Type == conditionType }
}

func decodeConditions(stored json.RawMessage) ([]storedCondition, error) {
	if len(stored) == 0 {
		return nil, nil
	}
	var raws []json.RawMessage
	if err := jsonv2.Unmarshal(stored, &raws, lenient); err != nil {
		return nil, fmt.Errorf("the stored conditions are not a list: %w", err)
	}
	list := make([]storedCondition, len(raws))
	for i, raw := range raws {
		if err := jsonv2.Unmarshal(raw, &list[i], lenient); err != nil {
			return nil, fmt.Errorf("stored condition %d is malformed: %w", i, err)
		}
		list[i].raw = raw
	}
	return list, nil
}
