package bench

import (
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/agent"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

// BenchmarkAmbient measures the time from a verdict until istiod has told ztunnel, for a service
// with no routable label. The verdicts are agents', whose time is known exactly.
func BenchmarkAmbient(b *testing.B) {
	const members, flips = 30, 20
	harness.NeedIstio(b, "pilot-discovery")
	env := ownCluster(b)
	env.ClusterObject("v1", "namespaces", env.Namespace).Patch(`metadata: {labels: {istio.io/dataplane-mode: ambient}}`)
	env.Apply(`{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: pay},
  spec: {hosts: [pay.example.test], resolution: STATIC, ports: [{number: 80, name: http, protocol: HTTP}], workloadSelector: {labels: {app: pay}}}}`)
	createEntries(env, 0, members, agentEntries)
	fleet := connectAgents(env, members, serveDirect(env, "--namespaces=", "--insecure-agents").GRPCAddr, agent.Credentials{Plaintext: true})

	var sent atomic.Int64
	istiod := env.Istiod(harness.IstiodOptions{Env: []string{"PILOT_ENABLE_AMBIENT=true", "REVISION=default"}})
	env.FollowWorkloads(istiod, "pay.example.test", func(entries []string, err error) {
		if err == nil {
			sent.Store(int64(len(entries)))
		}
	})
	awaitSent := func(want int) {
		for deadline := time.Now().Add(time.Minute); sent.Load() != int64(want); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				b.Fatalf("ztunnel has %d entries, want %d", sent.Load(), want)
			}
		}
	}
	awaitSent(members)

	measure := func(status health.Status, step int, unit string) {
		rest(env)
		var seconds []float64
		for _, client := range fleet.clients[:flips] {
			time.Sleep(300 * time.Millisecond) // istiod would join flips that come closer.
			want := int(sent.Load()) + step
			began := time.Now()
			client.Report(health.Verdict{Status: status})
			awaitSent(want)
			seconds = append(seconds, time.Since(began).Seconds())
		}
		report(b, quantile(seconds, 0.5), unit+"-median")
		atMost(b, quantile(seconds, 1), 0.5, unit+"-worst")
	}
	measure(health.Unhealthy, -1, "s/out")
	measure(health.Healthy, +1, "s/in")
}
