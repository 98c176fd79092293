package status

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pkg/backoff"
)

// lenient lets through what a Merger may return and the API server takes, though json/v2 would not.
var lenient = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) //nolint:gochecknoglobals // It never changes.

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
	merged := p.stored
	for _, value := range values {
		changes, err := value.Merger.Merge(merged, now)
		p.err = errors.Join(p.err, err)
		if err == nil && len(changes) > 0 {
			merged = maps.Clone(merged)
			maps.Copy(merged, changes)
			maps.Copy(p.changes, changes)
			p.changing = append(p.changing, value)
		}
	}
}

// waits returns the least time between two writes, and the most before a repair, for the
// most pressing of the values that need a write.
func (p *plan) waits() (pace, repair time.Duration) {
	pace, repair = math.MaxInt64, backoff.MaxRepairDelay
	for _, value := range p.changing {
		pace = min(pace, cmp.Or(value.Pace, DefaultPace))
		repair = min(repair, cmp.Or(value.RepairWithin, repair))
	}
	return pace, repair
}

// isRefusedTogether reports whether err may be about only one of several values, as from a schema or an admission policy.
func (p *plan) isRefusedTogether(err error) bool {
	return classify(err) == refused && len(p.changing) > 1
}

// tell passes the answer to a write on to its values.
func (p *plan) tell(stored metav1.Object, err error) {
	for _, value := range p.changing {
		if value.Answered != nil {
			value.Answered(stored, err)
		}
	}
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
		if jsonv2.Unmarshal(p.stored[field], &items) != nil {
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
	type metadata struct {
		UID             types.UID       `json:"uid"`
		ResourceVersion string          `json:"resourceVersion"`
		Labels          json.RawMessage `json:"labels,omitzero"`
		Annotations     json.RawMessage `json:"annotations,omitzero"`
	}
	patch := struct {
		Metadata metadata `json:"metadata"`
		Status   Fields   `json:"status,omitzero"`
	}{Metadata: metadata{UID: p.base.GetUID(), ResourceVersion: p.base.version()}}
	if p.section == statusSection {
		patch.Status = p.changes
	} else {
		patch.Metadata.Labels = p.changes["labels"]
		patch.Metadata.Annotations = p.changes["annotations"]
	}
	return jsonv2.Marshal(&patch, lenient)
}
