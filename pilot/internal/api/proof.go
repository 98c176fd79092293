package api

import (
	"strings"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// Proof says whether a verdict is a result of a target's present probe.
type Proof uint8

const (
	// ProofOutdated is a result of another probe, or of none.
	ProofOutdated Proof = iota
	// ProofUnmarked is a pass whose message fits the probe, but lacks the probe's Mark.
	// Either a release without marks stored it, or the probe has just been edited.
	ProofUnmarked
	// ProofCurrent is a result of the present probe, or health that no probe decides.
	ProofCurrent
)

const markPrefix = " [probe "

// Mark returns the text that ends the message of a pass, where the rest of the message does
// not show all of the probe. With it, the stored condition tells which probe has passed.
func (t *Target) Mark() string {
	if t.Probe == nil || t.Probe.Fingerprint() == "" {
		return ""
	}
	return markPrefix + t.Probe.Fingerprint() + "]"
}

// StoredProof says whether the stored health is a result of the present probe.
func (t *Target) StoredProof() Proof { return t.ProofOf(t.Stored.Health) }

// ProofOf says whether a verdict is a result of the present probe.
func (t *Target) ProofOf(verdict health.Verdict) Proof {
	switch {
	case verdict.Status == health.Undecided, verdict.Reason.IsHold():
		return ProofOutdated
	case t.Probe == nil, verdict.Status == health.Unhealthy && !verdict.Reason.IsFailure():
		return ProofCurrent
	case verdict.Status == health.Unhealthy && strings.HasPrefix(verdict.Message, t.Probe.String()+":"):
		return ProofCurrent
	}
	rest, fits := strings.CutPrefix(verdict.Message, t.Probe.String()+" succeeded")
	mark, marked := t.Mark(), strings.Contains(rest, markPrefix)
	switch {
	case !fits, marked && (mark == "" || !strings.HasSuffix(rest, mark)):
		return ProofOutdated
	case !marked && mark != "":
		return ProofUnmarked
	default:
		return ProofCurrent
	}
}
