package guards

import (
	"slices"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// failOpen is the rule: a member goes out as long as another endpoint of its service passes.
// With nothing to protect, the truth is stored: for an entry of no service, and for an only
// member that is plainly down.
func failOpen(s Subject) Demand {
	hasFellows := func(service api.Key) bool { return s.Fleet.Endpoints(service, "").All > 1 }
	plainlyDown := s.Failure.Fault == health.Refusal || s.Failure.Fault == health.SaysDown
	if plainlyDown && !slices.ContainsFunc(s.Target.Protected, hasFellows) {
		return Demand{}
	}
	return OthersServe(s.Target, s.Fleet)
}

// OthersServe demands that another endpoint of one of the target's services passes. It demands
// nothing of a target that has no service, or where an endpoint passes on someone else's word.
func OthersServe(t *api.Target, fleet Fleet) Demand {
	vouchedFor := func(service api.Key) bool { return fleet.Endpoints(service, "").Vouched > 0 }
	if len(t.Protected) == 0 || slices.ContainsFunc(t.Protected, vouchedFor) {
		return Demand{}
	}
	need := Need{Else: api.NonePasses}
	for _, service := range t.Protected {
		need.AnyOf = append(need.AnyOf, Fact{Test: AnotherPasses, Scope: survey.Service(service)})
	}
	return needs(need)
}
