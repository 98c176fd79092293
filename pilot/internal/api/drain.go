package api

import (
	"fmt"
	"strings"
	"time"
)

// Annotations that stand beside Drain.
const (
	// DrainUntil is when the drain ends by itself, in RFC 3339.
	DrainUntil = "pilot-status/drain-until"
	// DrainedBy is who asked for the drain.
	DrainedBy = "pilot-status/drained-by"
	// DrainPending tells other runs of "drain --safe" that one is about to drain the object.
	// The server ignores it.
	DrainPending = "pilot-status/drain-pending"
)

// DrainOrder is a drain as annotations state it.
type DrainOrder struct {
	// On is the entry or the service that has the annotations.
	On         Key
	Reason, By string
	// Until is zero for a drain with no end. That includes one whose end cannot be read,
	// since a host must not return in the middle of its maintenance.
	Until time.Time
}

// ReadDrain returns the drain of an object, or nil if it has none. The drain may have ended.
func ReadDrain(on Key, annotations map[string]string) *DrainOrder {
	reason, drained := annotations[Drain]
	if !drained {
		return nil
	}
	order := &DrainOrder{On: on, Reason: reason, By: annotations[DrainedBy]}
	if text, set := annotations[DrainUntil]; set {
		order.Until, _ = ParseDrainUntil(text)
	}
	return order
}

// ParseDrainUntil reads a value of DrainUntil.
func ParseDrainUntil(text string) (time.Time, error) {
	until, err := time.Parse(time.RFC3339, strings.TrimSpace(text))
	if err != nil {
		return time.Time{}, fmt.Errorf("%.40q is not a time such as 2030-01-31T22:00:00Z, so the drain has no end", text)
	}
	return until, nil
}

// InForce reports whether there is a drain that has not ended. The order may be nil.
func (o *DrainOrder) InForce(now time.Time) bool {
	return o != nil && (o.Until.IsZero() || now.Before(o.Until))
}

// String is the message of the entries that the order drains.
func (o *DrainOrder) String() string {
	if o.On.Kind == KindEntry {
		return o.Terms()
	}
	return o.after("drained with " + string(o.On.Kind) + " " + o.On.Name)
}

// Terms words the order for a sentence that has already named its object.
func (o *DrainOrder) Terms() string { return o.after("drained") }

func (o *DrainOrder) after(message string) string {
	if reason := Clean(o.Reason); reason != "" {
		message += ": " + reason
	}
	var terms []string
	if by := Clean(o.By); by != "" {
		terms = append(terms, fmt.Sprintf("by %.100s", by))
	}
	if !o.Until.IsZero() {
		terms = append(terms, "until "+o.Until.UTC().Format(time.RFC3339))
	}
	if len(terms) > 0 {
		message += " (" + strings.Join(terms, ", ") + ")"
	}
	return message
}
