package inspect

import (
	"cmp"
	"slices"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// maxGatewayPods bounds the pods that are shown for one gateway.
const maxGatewayPods = 20

// gatewayPods returns a gateway's pods as this replica sees them, the failing ones first.
func (f *Fleet) gatewayPods(gateway api.Key) []GatewayPod {
	var pods []GatewayPod
	for _, pod := range f.options.GatewayPods(gateway) {
		if pod.Trouble != "" {
			pods = append(pods, GatewayPod{Name: api.Clean(pod.Key.Name), State: StateUnhealthy, Look: LookOut, Message: api.Clean(pod.Trouble)})
			continue
		}
		target, known := f.options.Target(pod.Key)
		if seen, probed := f.options.Detail(pod.Key); known && probed {
			verdict := seen.Decision.Health
			pods = append(pods, GatewayPod{
				Name:    api.Clean(pod.Key.Name),
				Address: api.Clean(target.Address),
				Probe:   probeOf(target),
				State:   stateOf(verdict),
				Look:    lookOfMember(mesh.StandingByHealth(verdict, seen.Decision.Hold, true).State),
				Reason:  cmp.Or(seen.Decision.Hold.Reason, verdict.Reason),
				Message: api.Clean(cmp.Or(seen.Decision.Hold.Message, verdict.Message)),
				Last:    attemptOf(seen.Last),
				Samples: attemptsOf(seen.Samples),
			})
		}
	}
	order := []Look{LookOut, LookKeptIn, LookPending, LookPassing}
	slices.SortStableFunc(pods, func(a, b GatewayPod) int {
		return cmp.Compare(slices.Index(order, a.Look), slices.Index(order, b.Look))
	})
	return pods[:min(len(pods), maxGatewayPods)]
}
