package gateways

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox/target"
)

func TestAListenerThatDoesNotServeDegradesItsGateway(t *testing.T) {
	t.Parallel()
	const expiry = "pilot_status_certificate_expiry_timestamp_seconds"
	env := harness.Full(t)
	ready := harness.HTTP(t)
	ca := harness.NewCA(t)
	// Like a proxy that lacks the Secret, it refuses the handshake while it has no certificate.
	var certificate atomic.Pointer[tls.Certificate]
	issue := func(expires time.Time) {
		issued, err := ca.IssueUntil(expires, "shop.example")
		harness.Must(t, err)
		certificate.Store(&issued.TLS)
	}
	https := harness.NewTarget(t, target.Options{TLS: &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if hello.ServerName != "shop.example" {
			return nil, fmt.Errorf("no listener for %q", hello.ServerName)
		}
		return certificate.Load(), nil
	}}})
	https.SetStatus(http.StatusServiceUnavailable)
	proxyPod(env, "a", "web", ready.Host)
	env.Apply(`
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: web, annotations: %s}
spec:
  selector: {app: web}
  servers:
  - {port: {number: 443, name: shop, protocol: HTTPS}, hosts: ["*/*.shop.example", "./shop.example"], tls: {mode: SIMPLE, credentialName: shop}}
  - {port: {number: 443, name: wild, protocol: HTTPS}, hosts: ["*.example"], tls: {mode: SIMPLE, credentialName: wild}}
  - {port: {number: 1, name: unmapped, protocol: HTTP}, hosts: ["*"]}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 443, targetPort: %d}]}}
`, checked(ready.Port), https.Port)
	both := []subject{{env.IstioGateway("web"), harness.Healthy}, gateway(env, "web", checked(ready.Port), "istio", fmt.Sprintf(`listeners: [
		{name: shop, port: %d, protocol: HTTPS, hostname: shop.example, tls: {certificateRefs: [{name: shop}]}},
		{name: routeless, port: 1, protocol: TCP}]`, https.Port))}
	expect := func(reason, text string) {
		t.Helper()
		for _, g := range both {
			g.wait("True", reason, text)
		}
	}
	server := env.Serve()
	expect("Degraded", "1 of 1 pods up; listener shop does not serve on pod "+env.Namespace+"/a")

	soon := time.Now().Add(7 * 24 * time.Hour)
	issue(soon)
	expect("ProbeSucceeded", "1 of 1 pods up")
	for _, kind := range []string{"Gateway", "IstioGateway"} {
		server.WaitMetric(float64(soon.Unix()), expiry, "kind="+kind, "name=web", "lifetime=long")
	}
	env.Apply(`
{apiVersion: networking.istio.io/v1, kind: WorkloadEntry, spec: {address: %s, labels: {app: vm}}, metadata: {name: vm,
  annotations: {%s: "true", %s: '{periodSeconds: 1, tcpSocket: {port: %d}, tls: {serverName: shop.example}}'}}}
---
{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: vms},
  spec: {hosts: [vms.example], resolution: STATIC, ports: [{name: tls, number: 443, protocol: TLS}], workloadSelector: {labels: {app: vm}}}}
`, https.Host, optIn, probeKey, https.Port)
	server.WaitMetric(float64(soon.Unix()), expiry, "kind=ServiceEntry", "name=vms")

	issue(time.Now().Add(-time.Hour))
	expect("Degraded", "the certificate expired on")
}

func TestWaitTakesNoResultOfAnEarlierProbe(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	ready := harness.HTTP(t)
	g := gateway(env, "east", checked(ready.Port), "istio-remote", "addresses: [{value: "+ready.Host+"}], "+unprobedListener)
	server := env.Serve()
	passes := func(timeout string) {
		t.Helper()
		if result := env.CLI("wait", "gateway/east", "--timeout="+timeout); result.Code != 0 {
			t.Fatal(result)
		}
	}
	passes("1m")
	server.Stop()
	for _, probe := range []string{"", fmt.Sprintf("{periodSeconds: 1, tcpSocket: {port: %d}}", ready.Port)} {
		g.Annotate(probeKey, probe)
		if result := env.CLI("wait", "gateway/east", "--timeout=0"); result.Code != 1 || !strings.Contains(result.Stdout+result.Stderr, "present probe") {
			t.Errorf("with the probe %q: %v", probe, result)
		}
	}
	server.Start()
	passes("1m")
}
