package guards

import (
	"fmt"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// floors keeps probes from taking a service below its pilot-status/min-healthy.
func floors(s *Subject) Ruling {
	if s.Target.Owner != api.OwnerProber || !s.hasVerdict() {
		return Ruling{}
	}
	for _, floor := range s.Target.Floors {
		healthy, members := s.Fleet.Floor(floor.Of)
		if s.Target.Stored.Health.Status != health.Healthy {
			healthy++ // Its own True is on the way to being stored.
		}
		if floor.Floor.Lets(healthy, members) {
			continue
		}
		message := fmt.Sprintf("failing, but kept in by the floor of %s on %s", floor.Floor, floor.Of)
		if floor.Problem != "" {
			message = fmt.Sprintf("failing, but kept in because the floor on %s is not valid: %s", floor.Of, floor.Problem)
		}
		return Ruling{Action: Hold, Hold: api.Hold{Reason: health.MinHealthy, Message: api.Clean(message + "; " + s.Evidence.Verdict.Message)}}
	}
	return Ruling{}
}
