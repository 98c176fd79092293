package steer

import (
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// passing reports whether True is stored for the present spec, and follows evidence.
func passing(o *fleet.Object) bool {
	return o.Standing().State == mesh.Passing && o.Current() && !held(o)
}

// held reports whether the stored health is kept whatever probes say.
func held(o *fleet.Object) bool { return o.Stored.Hold.Active() || o.Stored.Health.Reason.IsHold() }

// onceProven returns move if an entry's stored health is a result of its present probe, and
// otherwise waits. Annotations do not move the generation, so only the message can tell.
func onceProven(around *fleet.Surroundings, entry *fleet.Object, move Move) Move {
	target := around.Resolve(entry)
	switch {
	case target.Owner != api.OwnerProber, api.IsGatewayVerdict(entry.Stored.Health):
		return move
	case around.Incomplete != nil && (target.Implied || target.Problem.Active()):
		// The server may have found a probe on a service that we cannot read.
		return move
	case target.Problem.Active() && entry.Stored.Health.Status == health.Healthy:
		return say(Waiting, "cannot be probed: %s", target.Problem.Message)
	case target.Problem.Active():
		return move
	}
	if !target.IsCurrent(entry.Stored.Health) {
		return say(Waiting, "has no result of its present probe, %s; what is stored is %s",
			target.Probe, explain.Cause(entry.Stored.Health.Reason, entry.Stored.Health.Message))
	}
	return move
}
