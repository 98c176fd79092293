// Package clusters tests the withdrawal of remote clusters.
package clusters

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
	"github.com/pilot-status/pilot-status/tools/sandbox/target"
)

func TestMain(m *testing.M) { harness.MainIsolated(m) }

const (
	label       = "istio/multiCluster"
	withdrawnBy = "pilot-status/withdrawn-by"
)

// cluster is a remote cluster as the local one knows it: a Secret and a Gateway of the same name.
type cluster struct {
	*harness.Env
	secret, gateway harness.Object
	// server answers the Gateway's default probe, and stands in for its listener.
	server *harness.Target
	// inEDS is nil without stock Istio.
	inEDS *atomic.Bool
}

// newGateway applies a remote Gateway. If remote is set, it names the Secret of its own name.
func newGateway(env *harness.Env, name string, address netip.Addr, remote bool) *harness.Target {
	env.T.Helper()
	server := harness.NewTarget(env.T, target.Options{Addr: address.String() + ":15021"})
	annotations := `proxy.istio.io/health-checks-enabled: "true"`
	if remote {
		annotations += ", pilot-status/remote-secret: " + name
	}
	env.Apply(`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: %s, annotations: {%s}},
		spec: {gatewayClassName: istio-remote, addresses: [{value: %s}], listeners: [{name: tls, port: 15021, protocol: TLS, tls: {mode: Passthrough}}]}}`,
		name, annotations, address)
	return server
}

func newCluster(env *harness.Env, name, address, kubeconfig string) *cluster {
	env.T.Helper()
	harness.Network(env.T)
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: %[1]s, labels: {%s: "true"}}, stringData: {%[1]s: %[3]q}}`, name, label, kubeconfig)
	server := newGateway(env, name, netip.MustParseAddr(address), true)
	return &cluster{Env: env, secret: env.Object("v1", "secrets", name), gateway: env.Gateway(name), server: server}
}

// newMesh returns the cluster "east". With stock Istio it is a second API server, and a sidecar follows a Service of both.
func newMesh(t *testing.T, address string) *cluster {
	if !harness.HasIstio() {
		return newCluster(harness.Full(t), "east", address, "unused")
	}
	local := harness.Private(t, sandbox.Options{Backend: sandbox.Full}).In(harness.IstioNamespace)
	remote := harness.Private(t, sandbox.Options{Backend: sandbox.Full, NoGatewayAPI: true}).In(harness.IstioNamespace)
	for i, env := range []*harness.Env{local, remote} {
		env.Apply(`
{apiVersion: v1, kind: Service, metadata: {name: pay}, spec: {ports: [{name: http, port: 80}]}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: pay, labels: {kubernetes.io/service-name: pay}},
 addressType: IPv4, ports: [{name: http, port: 80}], endpoints: [{addresses: [192.0.2.%d]}]}`, i+1)
	}
	kubeconfig, err := os.ReadFile(remote.Kubeconfig)
	harness.Must(t, err)
	c := newCluster(local, "east", address, string(kubeconfig))
	c.inEDS = new(atomic.Bool)
	local.FollowEndpoints(local.Istiod(harness.IstiodOptions{}), "pay.istio-system.svc.cluster.local", func(endpoints []string, _ error) {
		if slices.Contains(endpoints, "192.0.2.1:80") {
			c.inEDS.Store(slices.Contains(endpoints, "192.0.2.2:80"))
		}
	})
	return c
}

// is returns nil if the cluster is switched on, or off, as wanted.
func (c *cluster) is(on bool) error {
	secret := c.secret.Get()
	_, marked := secret.GetAnnotations()[withdrawnBy]
	if got := secret.GetLabels()[label]; got != fmt.Sprint(on) || marked == on {
		return fmt.Errorf("%s has the label %q and the annotations %v, want it on: %t", c.secret, got, secret.GetAnnotations(), on)
	}
	if c.inEDS != nil && c.inEDS.Load() != on {
		return fmt.Errorf("a sidecar has the remote endpoint: %t", !on)
	}
	return nil
}

func (c *cluster) waitUntil(on bool) {
	c.T.Helper()
	start := time.Now()
	harness.Eventually(c.T, func() error { return c.is(on) })
	c.T.Logf("on is %t after %.2fs", on, time.Since(start).Seconds())
}

func (c *cluster) startReplicas() (replicas []harness.HostedServer) {
	for range 2 {
		replica := c.NewHostedServer("--remote-secrets=east")
		replica.Start()
		replicas = append(replicas, replica)
	}
	for _, replica := range replicas {
		replica.WaitMetric(2, "pilot_status_replicas")
	}
	c.gateway.WaitFor(harness.GatewayHealthy, "True", "ProbeSucceeded")
	c.waitUntil(true)
	return replicas
}

func (c *cluster) run(args ...string) harness.Result {
	c.T.Helper()
	result := c.CLI(args...)
	if result.Code != 0 {
		c.T.Fatalf("%v: %v", args, result)
	}
	return result
}
