package api

import (
	"strings"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// Reached is our annotation on an entry of another network whose own probe has passed, and which is
// therefore still dialled. Its value is the address that passed.
const Reached = "pilot-status/reached"

const viaGateway = "callers reach it through the gateway of network "

// NotDialled returns the Problem of an entry that follows the gateway of a network.
func NotDialled(network string) Hold {
	return Hold{Reason: health.OtherNetwork, Message: Clean(viaGateway + network + ", so it is not dialled")}
}

// GatewayVerdict returns the health of an entry whose network's gateways have the given status.
// While that is not known, the entry stays in.
func GatewayVerdict(network string, status health.Status) health.Verdict {
	message := func(state string) string { return Clean(viaGateway + network + ", which " + state) }
	switch status {
	case health.Healthy:
		return health.Verdict{Status: health.Healthy, Reason: health.ProbeSucceeded, Message: message("is up")}
	case health.Unhealthy:
		return health.Verdict{Status: health.Unhealthy, Reason: health.Unreachable, Message: message("is down or drained")}
	case health.Undecided:
	}
	return health.Verdict{Status: health.Healthy, Reason: health.OtherNetwork, Message: message("pilot-status does not check or cannot judge")}
}

// IsGatewayVerdict reports whether a stored verdict came from GatewayVerdict.
func IsGatewayVerdict(verdict health.Verdict) bool {
	return strings.HasPrefix(verdict.Message, viaGateway)
}

// FollowsGateway reports whether the gateway of an entry's network decides its health.
func (t *Target) FollowsGateway() bool { return t.Gateway != nil }
