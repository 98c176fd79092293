package guards

import (
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// brake holds a failure while more than the threshold of its namespace fails, in every zone.
// The rest of the fleet has a say only when no other target of the namespace passes, and
// can then hold the failure but never clear it.
func brake(s *Subject) Ruling {
	namespace, fleet := api.NamespaceScope(s.Target), api.FleetScope(s.Target.Key.Kind, s.Target.Owner)
	large := s.Fleet.Healthy(namespace) >= health.BrakeMinimum
	hold, ofNamespace := brakeHolds(s.Target.Owner)
	if s.Held == ofNamespace || large && s.Held != hold {
		hold = ofNamespace
	}
	// Targets under a probe that has never passed fail for the probe's sake, so they must not hide that the rest are well.
	proven := api.ProvenScope(s.Target)
	if !s.Evidence.Failure.Unproven && s.hasFellows(proven) && s.Fleet.Healthy(proven) < s.Fleet.Healthy(namespace) {
		if ruling := s.require(proven, mostlyWell, hold); ruling.Action != Hold {
			return ruling
		}
	}
	// A namespace or a fleet that has merely shrunk under its hold shows nothing of what can be reached.
	switch {
	case large:
		return s.require(namespace, underThreshold, hold)
	case s.Held == ofNamespace:
		return s.require(namespace, anotherPassed, hold)
	case s.Fleet.Healthy(fleet) < health.BrakeMinimum && s.Held == hold:
		return s.require(fleet, anotherPassed, hold)
	case s.Fleet.Healthy(fleet) < health.BrakeMinimum:
		return Ruling{}
	case s.hasFellows(namespace):
		if ruling := s.require(namespace, anotherPassed, hold); ruling.Action != Hold {
			return ruling
		}
	}
	return s.require(fleet, underThreshold, hold)
}

// brakeHolds returns the holds that say whether the fleet or the namespace is failing.
func brakeHolds(owner api.Owner) (ofFleet, ofNamespace api.Hold) {
	if owner == api.OwnerAgent {
		return massFailure("too many agents have gone at once, so this replica itself may be cut off"),
			massFailure("too many agents have gone at once in this namespace, so this replica itself may be cut off")
	}
	return massFailure("too many targets are failing at once, so the prober itself may be cut off"),
		massFailure("too many targets are failing at once in this namespace, so the prober itself may be cut off")
}
