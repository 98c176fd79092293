package status

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
)

// mergeMetadata plans the labels and annotations. Of two values for one key, the later wins.
func (p *plan) mergeMetadata(values []*Value) {
	labels, annotations := map[string]*string{}, map[string]*string{}
	for _, value := range values {
		differs := len(differing(value.Labels, p.base.GetLabels()))+len(differing(value.Annotations, p.base.GetAnnotations())) > 0
		if differs && !p.hasCondition(value.After) {
			p.waiting = true
			continue
		}
		if differs {
			p.changing = append(p.changing, value)
		}
		maps.Copy(labels, value.Labels)
		maps.Copy(annotations, value.Annotations)
	}
	p.change("labels", differing(labels, p.base.GetLabels()))
	p.change("annotations", differing(annotations, p.base.GetAnnotations()))
}

func (p *plan) change(field string, keys map[string]*string) {
	if len(keys) > 0 {
		encoded, err := json.Marshal(keys)
		p.changes[field], p.err = encoded, errors.Join(p.err, err)
	}
}

// differing returns the wanted keys that are not stored as they are wanted.
func differing(wanted map[string]*string, stored map[string]string) map[string]*string {
	wanted = maps.Clone(wanted)
	maps.DeleteFunc(wanted, func(key string, want *string) bool {
		have, present := stored[key]
		return want == nil && !present || want != nil && present && *want == have
	})
	return wanted
}

// hasCondition reports whether the first stored condition of want's type has its status.
func (p *plan) hasCondition(want *Condition) bool {
	if want == nil {
		return true
	}
	list, err := decodeConditions(p.stored["conditions"])
	p.err = errors.Join(p.err, err)
	at := slices.IndexFunc(list, ofType(want.Type))
	return at >= 0 && list[at].Status == want.Status
}
