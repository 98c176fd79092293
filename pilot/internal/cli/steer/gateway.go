package steer

import (
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// DrainGateway is the Plan that withdraws the remote cluster behind a gateway. One on which
// that would have no effect is refused: whoever drains it is about to rely on the effect.
func (p Draining) DrainGateway(around *fleet.Surroundings, start, now *fleet.Object) Move {
	cannotWithdraw := now.Stored.Hold.Reason == health.CannotWithdraw
	switch {
	case api.RemoteSecretOf(now) == "":
		return say(Failed, "cannot be drained: only a gateway with %s has a cluster to withdraw", api.RemoteSecret)
	case !now.Checked() && now.Stored.Health.Status == health.Undecided:
		return say(Failed, "cannot be drained: it is not checked; enable it first")
	case cannotWithdraw && p.drainOf(now) == nil:
		return say(Failed, "cannot be drained and is unchanged: %s", now.Stored.Hold.Message)
	case cannotWithdraw:
		return say(Failed, "is marked as drained, but %s", now.Stored.Hold.Message)
	}
	move := p.Drain(around, start, now)
	switch {
	case move.State != Done:
		return move
	case now.Drained():
		return say(Done, "is drained%s, and its cluster is withdrawn", until(p.orderFor(now).Until))
	case p.Wait:
		return say(Waiting, "is marked as drained, but no replica has withdrawn its cluster yet")
	default:
		return move
	}
}

// UndrainGateway is the Plan that lifts the drain of a gateway.
func (p Draining) UndrainGateway(around *fleet.Surroundings, start, now *fleet.Object) Move {
	move := p.Undrain(around, start, now)
	if move.State == Done && p.Wait && p.drainOf(now) == nil && IsWithdrawn(now) {
		return say(Waiting, "is undrained, but its cluster is not back yet; it is %s", now.Status())
	}
	return move
}

// IsWithdrawn reports whether a gateway's condition says that its cluster is switched off.
func IsWithdrawn(gateway *fleet.Object) bool {
	return gateway.Drained() || gateway.Stored.Health.Reason == health.Withdrawn
}

// awaitGateway is for a gateway whose stored health says what the goal asks.
func (g Goal) awaitGateway(gateway *fleet.Object) Move {
	if stored := gateway.Stored.Health; !stored.Reason.IsHold() && !api.HasGatewayMark(gateway, stored.Message) {
		return say(Waiting, "has no result of its present probe; what is stored is %s", explain.Cause(stored.Reason, stored.Message))
	}
	return say(Done, "is %s", g)
}
