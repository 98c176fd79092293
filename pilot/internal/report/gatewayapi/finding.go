package gatewayapi

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// finding is the reason and message of a condition. Functions that look for faults
// return the zero finding when there is none, so cmp.Or picks the first fault.
type finding struct{ reason, message string }

func find[Reason ~string](reason Reason, format string, args ...any) finding {
	return finding{string(reason), api.Clean(fmt.Sprintf(format, args...))}
}

func (f finding) found() bool { return f.reason != "" }

// stamp makes conditions about one generation of an object.
type stamp int64

func (s stamp) condition(conditionType string, value metav1.ConditionStatus, f finding) status.Condition {
	return status.Condition{Type: conditionType, Status: string(value), Reason: f.reason, Message: f.message, ObservedGeneration: int64(s)}
}

// unless returns a condition that is False if there is a fault. Otherwise it is True,
// with its type as its reason, as the Gateway API has it for all positive conditions.
func (s stamp) unless(fault finding, conditionType, message string) status.Condition {
	if fault.found() {
		return s.condition(conditionType, metav1.ConditionFalse, fault)
	}
	return s.condition(conditionType, metav1.ConditionTrue, finding{conditionType, message})
}

func conditionsOf(set ...status.Condition) status.Conditions { return status.Conditions{Set: set} }

// The condition types, which are spelled the same on every kind that has them.
const (
	accepted     = "Accepted"
	programmed   = "Programmed"
	resolvedRefs = "ResolvedRefs"
	conflicted   = "Conflicted"
)

const allResolved = "every reference resolves"
