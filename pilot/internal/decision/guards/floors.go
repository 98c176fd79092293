package guards

import (
	"fmt"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// floors keeps probes from taking a service below its pilot-status/min-healthy.
func floors(s Subject) Demand {
	if s.Target.Owner != api.OwnerProber {
		return Demand{}
	}
	for _, floor := range s.Target.Floors {
		healthy, members := s.Fleet.Floor(floor.Of)
		if s.Target.Stored.Health.Status != health.Healthy || s.Target.Hidden {
			healthy++ // It is not counted yet, so its going takes nothing from the count.
		}
		if floor.Floor.Lets(healthy, members) {
			continue
		}
		kept := Need{Else: api.UnderFloor, Detail: fmt.Sprintf("%s on %s", floor.Floor, floor.Of)}
		if floor.Problem != "" {
			kept.Detail = fmt.Sprintf("the one on %s is not valid: %s", floor.Of, floor.Problem)
		}
		return unlessDark(s, kept)
	}
	return Demand{}
}

// unlessDark lifts a floor for a locality of two or more in which nothing passes, while
// something passes elsewhere. Callers prefer their own locality, so the members that the floor
// kept there would get all of their traffic.
func unlessDark(s Subject, kept Need) Demand {
	locality := s.Target.Zone.Locality
	size := 0
	var dark []Need
	for _, service := range s.Target.Protected {
		here := s.Fleet.Endpoints(service, locality)
		if here.Vouched > 0 {
			return needs(kept)
		}
		size = max(size, here.All)
		need := kept
		need.AnyOf = []Fact{{Test: NoOtherPasses, Scope: survey.Locality(service, locality)}}
		dark = append(dark, need)
	}
	if locality == "" || size < 2 {
		return needs(kept)
	}
	for _, elsewhere := range OthersServe(s.Target, s.Fleet).Needs {
		kept.AnyOf = elsewhere.AnyOf
		dark = append(dark, kept)
	}
	return needs(dark...)
}
