package steer

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// drainGateway withdraws the remote cluster behind a gateway. One on which
// that would have no effect is refused: whoever drains it is about to rely on the effect.
func (p Draining) drainGateway(around *fleet.Surroundings, now *fleet.Object) Move {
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
	move := p.mark(around, now)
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

// wouldWithdraw is false for a gateway that is drained already, or whose drain will be refused.
func wouldWithdraw(o *fleet.Object) bool {
	return o.IsGateway() && api.RemoteSecretOf(o) != "" && o.Stored.Hold.Reason != health.CannotWithdraw && !HoldsClusterOut(o)
}

// HoldsClusterOut reports whether an object is a gateway whose drain keeps a remote cluster withdrawn.
func HoldsClusterOut(o *fleet.Object) bool {
	return o.IsGateway() && api.RemoteSecretOf(o) != "" && api.ReadDrain(o.Key, o.GetAnnotations()).InForce(time.Now())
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
