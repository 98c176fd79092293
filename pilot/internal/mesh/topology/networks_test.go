package topology

import (
	"testing"

	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/utils/ptr"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestWhichEntriesAreDialled(t *testing.T) {
	const address = "192.0.2.1"
	const up, down, unknown = health.Healthy, health.Unhealthy, health.Undecided
	west := []string{"west"}
	for name, c := range map[string]struct {
		address, reached string
		ours             []string
		gateways         []health.Status
		// want is empty for an entry that is dialled.
		want health.Reason
	}{
		"no gateway":              {address, "", west, nil, ""},
		"our network":             {address, "", []string{"west", "east"}, []health.Status{down}, ""},
		"all networks are ours":   {address, "", nil, []health.Status{down}, ""},
		"an unchecked gateway":    {address, "", west, []health.Status{unknown}, health.OtherNetwork},
		"one of two is up":        {address, "", west, []health.Status{down, up}, health.ProbeSucceeded},
		"one of two may be up":    {address, "", west, []health.Status{down, unknown}, health.OtherNetwork},
		"the gateway is down":     {address, "", west, []health.Status{down}, health.Unreachable},
		"it has passed":           {address, address, west, []health.Status{down}, ""},
		"another address passed":  {address, "192.0.2.2", west, []health.Status{down}, health.Unreachable},
		"no address, no gateway":  {"", "", nil, nil, health.OtherNetwork},
		"no address, and gateway": {"", "", nil, []health.Status{up}, health.ProbeSucceeded},
	} {
		m := NewMesh(nil, nil, nil)
		m.networks.ours = c.ours
		for _, status := range c.gateways {
			m.networks.gateways[mesh.NetworkGateway{Network: "east", Status: status}]++
		}
		entry := &istiov1.WorkloadEntry{}
		entry.Annotations = map[string]string{api.Probe: "tcp://:80", api.Reached: c.reached}
		entry.Spec.Address = c.address
		entry.Spec.Network = "east"
		if got := m.Resolve(entry); ptr.Deref(got.Gateway, health.Verdict{}).Reason != c.want || (got.Probe != nil) != (c.want == "") {
			t.Errorf("%s: got the probe %v and %+v, want %q", name, got.Probe, got.Gateway, c.want)
		}
	}
}

func TestAnInlineEndpointWithANetworksLabelIsProbed(t *testing.T) {
	object := &istiov1.ServiceEntry{Spec: networking.ServiceEntry{Ports: []*networking.ServicePort{{Number: 80}}}}
	endpoint := &networking.WorkloadEntry{Address: "192.0.2.1", Labels: map[string]string{mesh.NetworkLabel: "east"}}
	if target := inlineTarget(mesh.FromServiceEntry(object), endpoint, endpoint.GetAddress(), NewMesh(nil, nil, nil)); target.Probe == nil {
		t.Errorf("it has no probe, and the hold %v", target.Problem)
	}
}
