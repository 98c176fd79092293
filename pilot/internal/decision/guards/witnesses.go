package guards

import (
	"fmt"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// witnesses keeps silence and lost agents from emptying a service. Either may as well be a
// fault on the way to the target, so each of its services must have a member that passes.
// Where a service has none to ask, the rest of the namespace stands in.
func witnesses(s *Subject) Ruling {
	var all Ruling
	if kind := s.Evidence.Failure.Kind; kind != api.Silent && kind != api.AgentAway {
		return all
	}
	needsStandIn := len(s.Target.Services) == 0
	for _, service := range s.Target.Services {
		scope := api.ServiceScope(service)
		if !s.hasFellows(scope) || s.Fleet.Unchecked(service) {
			needsStandIn = true
			continue
		}
		ruling := s.require(scope, anotherPassed, noneAnswers(fmt.Sprintf("member of %s %s", service.Kind, service.Name)))
		if ruling.Action == Hold {
			return ruling
		}
		all = all.then(ruling)
	}
	if scope, exists := s.standIns(); needsStandIn && exists {
		return all.then(s.require(scope, anotherPassed, noneAnswers("target of this namespace")))
	}
	return all
}

// standIns prefers targets that are checked in the same way as the subject: that an agent
// reaches this replica says little of what this replica can reach, and the other way round.
func (s *Subject) standIns() (scope api.Scope, exists bool) {
	if scope = api.NamespaceScope(s.Target); s.hasFellows(scope) {
		return scope, true
	}
	if scope.Owner = api.OwnerAgent; s.Target.Owner == api.OwnerAgent {
		scope.Owner = api.OwnerProber
	}
	return scope, s.Fleet.Healthy(scope) > 0
}

func noneAnswers(who string) api.Hold {
	return massFailure("nothing is heard from this target, and no other " + who + " passes, so the fault may be on the way to them")
}
