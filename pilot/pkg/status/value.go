package status

import (
	"encoding/json"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// DefaultPace is the least time between two writes to one object, unless a Value
// says otherwise.
const DefaultPace = time.Second

// Fields are the top-level fields of a status, each as JSON.
type Fields map[string]json.RawMessage

// Merger folds one producer's part into a stored status.
//
// Make a Merger of plain data and leave it unchanged once it is Set. The queue
// compares Mergers to tell a new value from a repeat of the last one.
type Merger interface {
	// Merge returns the fields that must change, or none if stored is already right.
	// They are sent as a JSON merge patch, so a list replaces the stored list and
	// null removes a field. Merge must not modify stored.
	Merge(stored Fields, now time.Time) (Fields, error)
}

// Value is what one producer wants in the status, labels and annotations of one object.
type Value struct {
	// UID is the object that the value is about. A later object of the same name
	// never receives it.
	UID types.UID
	// Generation, if not zero, is the generation that was evaluated. The value is
	// not written to any other.
	Generation int64
	// Merger gives the status. It may be nil in a value that has only labels or annotations.
	Merger Merger
	// Labels and Annotations are stored in the object's metadata, where a nil value removes
	// its key and other keys stay. They take a write of their own, which needs permission to
	// patch the object itself. The Source must keep these keys. Leave the maps unchanged once
	// they are Set.
	Labels, Annotations map[string]*string
	// After, if not nil, holds Labels and Annotations back until the stored status has a
	// condition of its Type and Status, whoever wrote that.
	After *Condition
	// Allowed, if not nil, is asked just before each write, with the metadata that
	// the write is conditional on. A value that is not allowed waits for a change of
	// the object or for Queue.Recheck.
	Allowed func(metav1.Object) bool
	// Urgent puts the write ahead of others.
	Urgent bool
	// Pace is the least time since the last write of the object's status, or of its
	// labels and annotations. Zero means DefaultPace.
	Pace time.Duration
	// RepairWithin, if not zero, is the longest that a repair backs off from a writer that keeps undoing the value.
	RepairWithin time.Duration
	// Answered, if not nil, is told how each write of the value ended, before Allowed is asked again.
	// It gets the metadata as it was stored, or else the error. It must not block.
	Answered func(metav1.Object, error)
	// Yield, if not nil, lets the queue give way to a writer that overwrites the value four times
	// in quick succession. It then calls Yield, and leaves the value unrepaired for about ten
	// minutes, or until it changes.
	Yield func()
}

// isAbout reports whether v wants anything in a section. A nil v does not.
func (v *Value) isAbout(s section) bool {
	if s == statusSection {
		return v != nil && v.Merger != nil
	}
	return v != nil && len(v.Labels)+len(v.Annotations) > 0
}

// repeats reports whether v asks for the same in a section as last.
func (v *Value) repeats(last *Value, s section) bool {
	if last == nil || v.UID != last.UID || v.Generation != last.Generation {
		return false
	}
	if s == statusSection {
		return reflect.DeepEqual(v.Merger, last.Merger)
	}
	return reflect.DeepEqual(v.Labels, last.Labels) && reflect.DeepEqual(v.Annotations, last.Annotations)
}

// fits reports whether v may be written to the object as it is now.
func (v *Value) fits(object metav1.Object) bool {
	return (v.Generation == 0 || v.Generation == object.GetGeneration()) && (v.Allowed == nil || v.Allowed(object))
}
