package api

import (
	"strings"

	"github.com/pilot-status/pilot-status/pkg/health"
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

// HasPassed reports whether the stored health is a pass of the present probe.
func (t *Target) HasPassed() bool {
	return t.Stored.Health.Status == health.Healthy && t.IsCurrent(t.Stored.Health)
}

// IsCurrent reports whether a stored verdict is a result of the present probe, or health that no probe decides.
func (t *Target) IsCurrent(verdict health.Verdict) bool {
	switch {
	case verdict.Status == health.Undecided, verdict.Reason.IsHold():
		return false
	case t.Probe == nil:
		return true
	case verdict.Status == health.Unhealthy:
		return !verdict.Reason.IsFailure() || strings.HasPrefix(verdict.Message, t.Probe.String()+":")
	case !strings.HasPrefix(verdict.Message, t.Probe.String()+" succeeded"):
		return false
	case t.Mark() == "":
		return !strings.Contains(verdict.Message, markPrefix)
	default:
		return strings.HasSuffix(verdict.Message, t.Mark())
	}
}
