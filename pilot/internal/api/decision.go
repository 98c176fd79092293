package api

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Decision is what an object's health conditions should say.
type Decision struct {
	// Health may be Undecided, when nothing is stored and nothing is known yet.
	Health health.Verdict
	// Since is when Health took its status, or zero for the time of the write.
	Since time.Time
	// Generation is the generation that Health is about.
	Generation int64
	// Inherited is set when Health only repeats what was stored. It is then put back
	// if it is erased, but never written over another value.
	Inherited bool
	Hold      Hold
	// Role is nil unless the probe asks for a role, and an attempt has been made.
	Role *Sighting
}

// CameBack reports whether the health is True only because the target's service fails open.
func (d Decision) CameBack() bool {
	return d.Health.Status == health.Healthy && d.Health.Reason == health.MassFailure
}

// Conditions returns the decision as conditions for an object of the given kind and
// present generation. A hold with no health to keep writes False with its reason.
func (d Decision) Conditions(kind Kind, generation int64) status.Conditions {
	healthy := status.Condition{
		Type:               kind.Info().Condition,
		Status:             d.Health.Status.String(),
		Reason:             string(d.Health.Reason),
		Message:            d.Health.Message,
		ObservedGeneration: d.Generation,
		LastProbeTime:      d.Health.ProbedAt,
		LastTransitionTime: d.Since,
	}
	if healthy.Type == PrefixedHealthy {
		healthy.LastProbeTime = time.Time{} // Kubernetes' own conditions have no such field.
	}
	var conditions status.Conditions
	switch {
	case d.Health.Status == health.Undecided && d.Hold.Active():
		healthy.Status, healthy.ObservedGeneration = health.Unhealthy.String(), generation
		healthy.Reason, healthy.Message = string(d.Hold.Reason), d.Hold.Message
		conditions.Default = []status.Condition{healthy}
	case d.Health.Status == health.Undecided:
	case d.Inherited:
		conditions.Default = []status.Condition{healthy}
	default:
		conditions.Set = []status.Condition{healthy}
	}
	if !d.Hold.Active() {
		conditions.Remove = []string{Held}
		return conditions
	}
	conditions.Set = append(conditions.Set, status.Condition{
		Type:               Held,
		Status:             "True",
		Reason:             string(d.Hold.Reason),
		Message:            d.Hold.Message,
		ObservedGeneration: generation,
	})
	return conditions
}

// Withdrawal returns the conditions that remove what pilot-status has stored on an
// object, and whether there is anything to remove.
func (s Stored) Withdrawal(kind Kind) (status.Conditions, bool) {
	var remove []string
	switch {
	case kind.Info().Condition == PrefixedHealthy && s.Health.Status != health.Undecided:
		remove = append(remove, PrefixedHealthy)
	case s.Ours():
		remove = append(remove, Healthy)
	}
	if s.Hold.Active() {
		remove = append(remove, Held)
	}
	if !s.EnforcingSince.IsZero() {
		remove = append(remove, Enforcing)
	}
	return status.Conditions{Remove: remove}, len(remove) > 0
}
