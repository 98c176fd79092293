package guards

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
)

// editsSettle is how long a service's probes must have stood before a pass of one member
// counts against another. One commit reaches the members one by one, and those that it has
// not reached yet pass under the old probe.
const editsSettle = 10 * time.Second

// newProbe doubts a probe that has never passed, since it is as likely to be wrong as the
// target. Only a member that we probe can show that it is not.
func newProbe(s Subject) Demand {
	if s.Proven || len(s.Target.Protected) == 0 {
		return Demand{}
	}
	need := Need{Else: api.NewProbe}
	for _, service := range s.Target.Protected {
		settledAt := s.Fleet.EditedAt(service).Add(editsSettle)
		if s.Now.Before(settledAt) {
			need.ChangesAt = api.Sooner(need.ChangesAt, settledAt)
			continue
		}
		need.AnyOf = append(need.AnyOf, Fact{Test: AnotherPasses, Scope: survey.Probed(service), After: settledAt})
	}
	return needs(need)
}
