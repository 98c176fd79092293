package status

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// plan is what it takes to bring one snapshot in line with the wanted values.
type plan struct {
	section section
	base    *snapshot
	// stored is the status, or nil if it cannot be read. changes are the fields of the section that must change.
	stored  Fields
	changes Fields
	// changing are the values behind the changes.
	changing []*Value
	// waiting is set when a value does not fit the snapshot.
	waiting bool
	// err holds the failures of Mergers. The other values go ahead.
	err error
}

// newPlan merges the values into one section of base, one after another.
func newPlan(s section, base *snapshot, values []*Value, now time.Time) plan {
	p := plan{section: s, base: base, changes: Fields{}}
	if p.stored, p.err = base.fields(); p.err != nil {
		return p
	}
	var fitting []*Value
	for _, value := range values {
		switch {
		case !value.isAbout(s):
		case value.UID == base.GetUID() && value.fits(base.Object):
			fitting = append(fitting, value)
		default:
			p.waiting = true
		}
	}
	switch s {
	case statusSection:
		p.mergeStatus(fitting, now)
	case metadataSection:
		p.mergeMetadata(fitting)
	}
	return p
}

func (p *plan) mergeStatus(values []*Value, now time.Time) {
	merged := maps.Clone(p.stored)
	for _, value := range values {
		changes, err := value.Merger.Merge(merged, now)
		if p.err = errors.Join(p.err, err); err == nil && len(changes) > 0 {
			maps.Copy(merged, changes)
			maps.Copy(p.changes, changes)
			p.changing = append(p.changing, value)
		}
	}
}

// pace returns the shortest pace of the values that need a write.
func (p *plan) pace() time.Duration {
	shortest := p.changing[0].pace()
	for _, value := range p.changing[1:] {
		shortest = min(shortest, value.pace())
	}
	return shortest
}

// retypes reports whether the patch would write back list items, as a rule another
// writer's, that came out of a cache. Decoding may have altered them, so such a
// plan is made again from what the API server really holds.
func (p *plan) retypes() bool {
	if p.base.verbatim || p.section != statusSection {
		return false
	}
	for field, changed := range p.changes {
		var items []json.RawMessage
		if json.Unmarshal(p.stored[field], &items) != nil {
			continue
		}
		if slices.ContainsFunc(items, func(item json.RawMessage) bool { return holds(changed, item) }) {
			return true
		}
	}
	return false
}

// holds reports whether list, as encoding/json wrote it, has item in it.
func holds(list, item json.RawMessage) bool {
	encoded, err := json.Marshal(item)
	return err == nil && bytes.Contains(list, encoded)
}

// patch returns the merge patch. The API server takes its UID and version as preconditions.
func (p *plan) patch() ([]byte, error) {
	var patch struct {
		Metadata struct {
			UID             types.UID       `json:"uid"`
			ResourceVersion string          `json:"resourceVersion"`
			Labels          json.RawMessage `json:"labels,omitempty"`
			Annotations     json.RawMessage `json:"annotations,omitempty"`
		} `json:"metadata"`
		Status Fields `json:"status,omitempty"`
	}
	patch.Metadata.UID, patch.Metadata.ResourceVersion = p.base.GetUID(), p.base.version()
	switch p.section {
	case statusSection:
		patch.Status = p.changes
	case metadataSection:
		patch.Metadata.Labels, patch.Metadata.Annotations = p.changes[labelsField], p.changes[annotationsField]
	}
	return json.Marshal(patch)
}
