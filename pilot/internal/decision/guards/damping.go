package guards

import (
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// damping lets a damped target back in if it passes, and one of its services has no other
// member that does. It is not in the list, which is about targets that are in.
func damping(s *Subject) Ruling {
	var all Ruling
	e := s.Evidence
	if e.Verdict.Status != health.Healthy || e.Pass.Status != health.Healthy || s.believed() {
		return all
	}
	for _, service := range s.Target.Services {
		scope := api.ServiceScope(service)
		if s.Fleet.Healthy(scope) == 0 {
			return Ruling{Undamped: true}
		}
		ruling := s.ask(api.Question{Scope: scope}, anotherPassed, e.Pass.ProbedAt, e.Pass.ProbedAt)
		if ruling.Action == Hold {
			return Ruling{Undamped: true}
		}
		all.Needs.Surveys = append(all.Needs.Surveys, ruling.Needs.Surveys...)
		all.Needs.Departures = append(all.Needs.Departures, scope)
	}
	return all
}
