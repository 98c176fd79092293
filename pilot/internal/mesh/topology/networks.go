package topology

import (
	"cmp"
	"slices"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/api/nested"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// networks knows which networks lie behind a gateway. Its zero value can be asked, and knows of none.
type networks struct {
	// ours can be dialled. If there are none, all can.
	ours []string
	// gateways counts the gateways of each network and status.
	gateways map[mesh.NetworkGateway]int
}

// status returns the health of a network's gateways together, and whether it has any.
func (n networks) status(network string) (status health.Status, declared bool) {
	// One that is up is enough, and one that is not known may be up.
	for _, status := range []health.Status{health.Healthy, health.Undecided, health.Unhealthy} {
		if n.gateways[mesh.NetworkGateway{Network: network, Status: status}] > 0 {
			return status, true
		}
	}
	return health.Undecided, false
}

// verdictOn returns the health of an endpoint that callers reach through the gateway of its network, and
// none for any other. From here its address leads nowhere, or to another machine.
func (n networks) verdictOn(network string, hasAddress bool) health.Verdict {
	status, declared := n.status(network)
	behindGateway := declared && len(n.ours) > 0 && !slices.Contains(n.ours, network)
	if network == "" || hasAddress && !behindGateway {
		return health.Verdict{}
	}
	return api.GatewayVerdict(network, status)
}

// GatewayVerdict returns the health of an inline endpoint that follows its network's gateway, and none
// for one that is to be dialled. It waits for the Tracker's work.
func (t *Tracker) GatewayVerdict(endpoint *networking.WorkloadEntry) health.Verdict {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.mesh.networks.verdictOn(cmp.Or(endpoint.GetLabels()[mesh.NetworkLabel], endpoint.GetNetwork()), endpoint.GetAddress() != "")
}

// followGateway takes the probe from an entry that callers reach through a gateway.
func (s *subject) followGateway(t *api.Target) {
	network := mesh.NetworkOf(s.entry)
	verdict := s.mesh.networks.verdictOn(network, t.Address != "" || t.Probe != nil)
	if verdict.Status == health.Undecided {
		return
	}
	t.Reached = t.Address != "" && (t.Annotations[api.Reached] == t.Address || t.Probe != nil && t.HasPassed())
	if t.Reached {
		return
	}
	t.Probe = nil
	t.Startup = nil
	t.Problem = api.NotDialled(network)
	t.Gateway = new(verdict)
}

func followGateways[T kube.Object](t *Tracker, cache *kube.Cache[T], read func(T) mesh.NetworkGateway) {
	cache.OnChange(func(old, current T) {
		if before, after := read(old), read(current); before != after {
			t.gatewayChanged(before, after)
		}
	})
}

func (t *Tracker) gatewayChanged(before, after mesh.NetworkGateway) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for gateway, n := range map[mesh.NetworkGateway]int{before: -1, after: +1} {
		if gateway.Network != "" {
			nested.Add(t.mesh.networks.gateways, gateway, n)
		}
	}
	if !t.readyLocked() {
		return
	}
	for s := range t.mesh.Services() {
		if s.Inline() && s.Checked() {
			t.backlogLocked(s.Key.Namespace).nextServices[s.Key] = true
		}
	}
	for _, m := range t.members {
		network := mesh.NetworkOf(m.entry)
		if m.target == nil || network == "" || network != before.Network && network != after.Network {
			continue
		}
		// All stop vouching before any is judged, so that none goes out on the word of another.
		if status, _ := t.mesh.networks.status(network); m.target.FollowsGateway() && status != health.Healthy {
			t.counts.move(m, counted{services: m.counted.services, locality: m.counted.locality})
		}
		t.backlogLocked(m.entry.Namespace).add(m)
	}
}

// ourNetworksLocked returns the networks that can be dialled, or none for all.
func (t *Tracker) ourNetworksLocked() []string {
	if home := t.mesh.namespaces[t.options.Home][mesh.NetworkLabel]; home != "" && len(t.options.Networks) == 0 {
		return []string{home}
	}
	return t.options.Networks
}
