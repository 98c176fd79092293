package embedding

import (
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilot-status/pilot-status/pilot/pkg/server"
	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

func TestAHostThatSetsNoOptionEnforcesAServiceAndKeepsConnections(t *testing.T) {
	env, app := harness.Full(t), harness.HTTP(t)
	env.Apply(`
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata: {name: pay-1}
spec: {address: 127.0.0.1, labels: {app: pay}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata:
  name: pay
  annotations: {proxy.istio.io/health-checks-enabled: "true", pilot-status/probe: '{httpGet: {port: %d}}'}
spec: {hosts: [pay.test], resolution: STATIC, ports: [{name: http, number: 80, protocol: HTTP}], workloadSelector: {labels: {app: pay}}}`, app.Port)
	registry := prometheus.NewRegistry()
	s, err := server.New(server.Options{
		Config: env.Cluster.Config, ReplicaID: "host", Namespaces: []string{env.Namespace}, LeaseNamespace: env.Namespace,
		AllowCIDRs: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, Metrics: registry,
	})
	harness.Must(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = s.Run(t.Context()) })

	env.Entry("pay-1").WaitUntil(func(entry *unstructured.Unstructured) error {
		if entry.GetAnnotations()["pilot-status/enforced-by"] != "ServiceEntry/pay" {
			return fmt.Errorf("it is not enforced: %v", entry.GetAnnotations())
		}
		return nil
	})
	harness.Eventually(t, func() error {
		const kept = `
# HELP pilot_status_kept_connections Connections that probes keep open between attempts.
# TYPE pilot_status_kept_connections gauge
pilot_status_kept_connections 1
`
		return testutil.GatherAndCompare(registry, strings.NewReader(kept), "pilot_status_kept_connections")
	})
}
