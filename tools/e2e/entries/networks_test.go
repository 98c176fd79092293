package entries

import (
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
)

// networkGateway takes a network, an address and a port.
const networkGateway = `{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: %[1]s, labels: {topology.istio.io/network: %[1]s}},
  spec: {gatewayClassName: istio-remote, addresses: [{type: IPAddress, value: %[2]s}], listeners: [{name: tls, port: %[3]d, protocol: TLS, tls: {mode: Passthrough}}]}}`

func TestAnEntryOfAnotherNetworkFollowsItsGateway(t *testing.T) {
	t.Parallel()
	env := harness.Private(t, sandbox.Options{Backend: sandbox.Full})
	env.ClusterObject("v1", "namespaces", env.Namespace).Patch(`metadata: {labels: {topology.istio.io/network: west}}`)
	apps := servers(t, 4)
	near, stranger, door, flat := apps[0], apps[1], apps[2], apps[3]
	const entry = `{apiVersion: networking.istio.io/v1, kind: WorkloadEntry, metadata: {name: %s}, spec: {address: %q, network: %s, labels: {app: pay}}}`
	env.Apply(entry, "near", near.Host, "west")
	env.Apply(entry, "far", stranger.Host, "east")
	env.Apply(entry, "flat", flat.Host, "south")
	env.Apply(`{apiVersion: networking.istio.io/v1, kind: WorkloadEntry, metadata: {name: whole}, spec: {network: east, labels: {app: pay}}}`)
	env.Apply(networkGateway, "west", door.Host, door.Port)
	env.Apply(networkGateway, "east", door.Host, door.Port)
	env.Apply(anyServiceEntry, "pay", checkedWith(near.Port), near.Port, paySpec)
	env.Apply(anyServiceEntry, "inline", checkedWith(near.Port), near.Port, "resolution: STATIC, endpoints: [{address: "+stranger.Host+", network: east}]")
	inline := env.ServiceEntry("inline")
	followers := []harness.Object{env.Entry("far"), env.Entry("whole")}
	env.Serve("--namespaces=")
	server := env.Serve("--namespaces=")

	for _, follower := range followers {
		follower.WaitFor(harness.Held, "True", "OtherNetwork")
		follower.WaitFor(harness.Healthy, "True", "OtherNetwork")
		waitMetadata(follower, optIn, "True")
	}
	inline.WaitFor(harness.Held, "True", "OtherNetwork")
	inline.WaitFor(harness.Healthy, "True", "OtherNetwork")
	waitSays(env.Entry("near"), harness.Healthy, "ProbeSucceeded", near.Addr)
	waitSays(env.Entry("flat"), harness.Healthy, "ProbeSucceeded", flat.Addr)

	// An entry whose own probe has passed is still dialled once its network has a gateway.
	env.Apply(networkGateway, "south", door.Host, door.Port)
	waitMetadata(env.Entry("flat"), "pilot-status/reached", flat.Host)
	flat.Down()
	env.Entry("flat").WaitUnhealthy("ConnectionRefused")
	server.Restart()

	env.Gateway("east").Patch(`metadata: {annotations: {%s}}`, checkedWith(door.Port))
	for _, follower := range followers {
		waitSays(follower, harness.Healthy, "ProbeSucceeded", "network east, which is up")
		follower.WaitAbsent(harness.Held)
	}
	waitSays(inline, harness.Healthy, "ProbeSucceeded", "1 of 1 answer")
	mesh{Env: env, t: t}.mustCLI("wait", "far", "whole")
	near.Down()
	env.Entry("near").WaitUnhealthy("ConnectionRefused")

	// With nothing else that passes, the service fails open.
	door.Down()
	for _, follower := range followers {
		waitSays(follower, harness.Held, "MassFailure", "network east, which is down")
		follower.WaitHealthy()
	}
	waitSays(inline, harness.Healthy, "NoReadyReplicas", "network east, which is down")
	near.Up()
	for _, follower := range followers {
		follower.WaitUnhealthy("Unreachable")
	}
	door.Up()
	for _, follower := range followers {
		follower.WaitHealthy()
	}
	harness.Must(t, env.Entry("flat").Is(harness.Healthy, "False", "ConnectionRefused"))
	if hits := stranger.Hits(); hits > 0 {
		t.Errorf("the machine that has the far entry's address on our network got %d requests", hits)
	}
}
