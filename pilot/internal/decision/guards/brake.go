package guards

import (
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// brake holds a failure while most of the fleet fails, unless something in its namespace
// passes. Both are weighed among the targets that are checked in the same way: that an agent
// reaches this replica says little of what this replica can reach.
func brake(s Subject) Demand {
	fleet := survey.Fleet(s.Target.Key.Kind, s.Target.Owner)
	if s.Fleet.In(fleet) < health.BrakeMinimum {
		return Demand{}
	}
	return needs(Need{Else: api.FleetFails, AnyOf: []Fact{
		{Test: AnotherPasses, Scope: survey.Namespace(s.Target)},
		{Test: MostPass, Scope: fleet},
	}})
}
