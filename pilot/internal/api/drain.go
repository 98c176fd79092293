package api

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations that stand beside Drain.
const (
	// DrainUntil is when the drain ends by itself, in RFC 3339.
	DrainUntil = "pilot-status/drain-until"
	// DrainedBy is who asked for the drain.
	DrainedBy = "pilot-status/drained-by"
	// DrainUntilFor ties a DrainUntil that the drain command wrote to the reason that it wrote with it,
	// so that it does not end a later drain whose author left it standing.
	DrainUntilFor = "pilot-status/drain-until-for"
	// DrainPending tells other runs of the drain command that one is about to drain the object.
	// The server ignores it.
	DrainPending = "pilot-status/drain-pending"
)

// OurDrainingValue is what we set Istio's draining label to. Any other value is not ours to remove.
const OurDrainingValue = "pilot-status"

// DrainAnnotations returns the annotations that state a drain.
func DrainAnnotations() []string { return []string{Drain, DrainedBy, DrainUntil, DrainUntilFor} }

// NoDrain returns the changes of annotations that remove a drain.
func NoDrain() map[string]*string {
	changes := map[string]*string{}
	for _, name := range DrainAnnotations() {
		changes[name] = nil
	}
	return changes
}

// DrainOrder is a drain as annotations state it.
type DrainOrder struct {
	// On is the entry or the service that has the annotations.
	On         Key
	Reason, By string
	// Until is zero for a drain with no end. That includes one whose end cannot be read,
	// since a host must not return in the middle of its maintenance.
	Until time.Time
	// Problem says why an end that was meant cannot be read. It is stored beside the drain.
	Problem Hold
}

// ReadDrain returns the drain of an object, or nil if it has none. The drain may have ended.
func ReadDrain(on Key, annotations map[string]string) *DrainOrder {
	reason, drained := annotations[Drain]
	if !drained {
		return nil
	}
	order := &DrainOrder{On: on, Reason: reason, By: annotations[DrainedBy]}
	text, ends := annotations[DrainUntil]
	tie := annotations[DrainUntilFor]
	ofEarlierDrain := strings.HasPrefix(tie, text+" ") && tie != untilFor(text, reason)
	var err error
	switch {
	case ends && !ofEarlierDrain:
		order.Until, err = ParseDrainUntil(text)
	case Misspells(&metav1.ObjectMeta{Annotations: annotations}, DrainUntil):
		err = errors.New("its name is misspelt, so the drain has no end")
	}
	if err != nil {
		order.Problem = Invalid(fmt.Errorf("%s: %w", DrainUntil, err))
	}
	return order
}

func untilFor(until, reason string) string {
	return fmt.Sprintf("%s %.4x", until, sha256.Sum256([]byte(reason)))
}

// Annotations returns the changes of annotations that put the order in place of any other.
func (o *DrainOrder) Annotations() map[string]*string {
	changes := NoDrain()
	changes[Drain] = new(o.Reason)
	if o.By != "" {
		changes[DrainedBy] = new(o.By)
	}
	if !o.Until.IsZero() {
		until := o.Until.UTC().Format(time.RFC3339)
		changes[DrainUntil] = &until
		changes[DrainUntilFor] = new(untilFor(until, o.Reason))
	}
	return changes
}

// DrainsByHealth reports whether our Healthy condition takes the entry out when it is drained.
// Any other entry needs Istio's draining label.
func (t *Target) DrainsByHealth() bool {
	return t.Enforced && (t.Owner == OwnerProber || t.Owner == OwnerAgent) && !t.HasForeignHealth()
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
