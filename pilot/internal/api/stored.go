package api

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	istiometa "istio.io/api/meta/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// Stored is what an object's conditions say, whoever wrote them.
type Stored struct {
	// Health is Undecided unless the condition is True or False.
	Health     health.Verdict
	Since      time.Time
	Generation int64
	Hold       Hold
	HeldSince  time.Time
	// EnforcingSince is the time of a service's condition Enforcing.
	EnforcingSince time.Time
}

// Ours reports whether the health condition bears the marks of pilot-status: one of
// its reasons and a generation. istiod writes neither.
func (s Stored) Ours() bool { return s.Health.Reason.Known() && s.Generation > 0 }

// ReadIstio reads the conditions of an Istio kind. Like istiod, it goes by the first
// condition of each type.
func ReadIstio(conditions []*istiometa.IstioCondition) Stored {
	var stored Stored
	if c := firstOfType(conditions, Healthy); c != nil {
		stored.Health = health.Verdict{
			Status:   statusOf(c.GetStatus()),
			Reason:   health.Reason(c.GetReason()),
			Message:  c.GetMessage(),
			ProbedAt: timeOf(c.GetLastProbeTime()),
		}
		stored.Since, stored.Generation = timeOf(c.GetLastTransitionTime()), c.GetObservedGeneration()
	}
	if c := firstOfType(conditions, Held); c != nil {
		stored.Hold = Hold{health.Reason(c.GetReason()), c.GetMessage()}
		stored.HeldSince = timeOf(c.GetLastTransitionTime())
	}
	stored.EnforcingSince = timeOf(firstOfType(conditions, Enforcing).GetLastTransitionTime())
	return stored
}

// ReadGateway reads the conditions of a Gateway API Gateway.
func ReadGateway(conditions []metav1.Condition) Stored {
	var stored Stored
	if c := meta.FindStatusCondition(conditions, PrefixedHealthy); c != nil {
		stored.Health = health.Verdict{Status: statusOf(string(c.Status)), Reason: health.Reason(c.Reason), Message: c.Message}
		stored.Since, stored.Generation = c.LastTransitionTime.Time, c.ObservedGeneration
	}
	if c := meta.FindStatusCondition(conditions, Held); c != nil {
		stored.Hold = Hold{health.Reason(c.Reason), c.Message}
		stored.HeldSince = c.LastTransitionTime.Time
	}
	if c := meta.FindStatusCondition(conditions, Enforcing); c != nil {
		stored.EnforcingSince = c.LastTransitionTime.Time
	}
	return stored
}

func firstOfType(conditions []*istiometa.IstioCondition, conditionType string) *istiometa.IstioCondition {
	for _, c := range conditions {
		if c.GetType() == conditionType {
			return c
		}
	}
	return nil
}

func statusOf(text string) health.Status {
	switch text {
	case health.Healthy.String():
		return health.Healthy
	case health.Unhealthy.String():
		return health.Unhealthy
	default:
		return health.Undecided
	}
}

func timeOf(stamp *timestamppb.Timestamp) time.Time {
	if !stamp.IsValid() { // It is absent, or outside the years that JSON can hold.
		return time.Time{}
	}
	return stamp.AsTime()
}
