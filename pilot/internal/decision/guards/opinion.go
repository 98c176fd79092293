package guards

import "github.com/pilot-status/pilot-status/pkg/health"

// secondOpinion has other replicas try a target before silence or a refusal counts, since
// either may come from this replica's own network.
func secondOpinion(s Subject) Demand {
	return Demand{Opinion: s.Failure.Fault == health.Silence || s.Failure.Fault == health.Refusal}
}
