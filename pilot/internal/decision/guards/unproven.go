package guards

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// editsSettle is how long a service's probes must have stood before a pass of one member
// counts against another. One commit reaches the members one by one, and those that it has
// not reached yet pass under the old probe.
const editsSettle = 10 * time.Second

// unproven keeps a probe that has never passed from emptying a service: the probe is as
// likely to be wrong as the target. It counts only if each service has a member that passes.
func unproven(s *Subject) Ruling {
	var all Ruling
	if !s.Evidence.Failure.Unproven {
		return all
	}
	hold := api.Hold{
		Reason:  health.Unproven,
		Message: api.Clean("the probe is new or changed and has not passed yet, so it may be wrong: " + s.Evidence.Verdict.Message),
	}
	for _, service := range s.Target.Services {
		scope, settled := api.ServiceScope(service), s.Fleet.EditedAt(service).Add(editsSettle)
		ruling := Ruling{Action: Hold, Hold: hold}
		switch {
		case !s.hasFellows(scope):
		case s.Now.Before(settled):
			ruling.Needs.At = settled
		default:
			ruling = s.requireAfter(settled, scope, anotherPassed, hold)
		}
		if ruling.Action == Hold {
			return ruling
		}
		all = all.then(ruling)
	}
	return all
}
