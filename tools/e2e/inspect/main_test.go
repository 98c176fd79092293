// Package inspect tests what operators look at: istioctl, the page, Events, metrics,
// and the shipped alert and GitOps rules.
package inspect

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(harness.Root(t), path))
	harness.Must(t, err)
	return string(content)
}

func decode[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}

// matches returns an error unless text matches every pattern. In these, ^ and $ match at each line.
func matches(text string, patterns ...string) error {
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			return fmt.Errorf("nothing matches %s in:\n%s", pattern, text)
		}
	}
	return nil
}

// awaitMatch waits until what read returns matches every pattern.
func awaitMatch(t *testing.T, read func() string, patterns ...string) {
	t.Helper()
	harness.Eventually(t, func() error { return matches(read(), patterns...) })
}

// applyGroup applies a group whose members, name-0 and so on, follow each result of probing a target.
func applyGroup(env *harness.Env, name string, members int, target *harness.Target) {
	env.T.Helper()
	env.Apply(`
apiVersion: networking.istio.io/v1
kind: WorkloadGroup
metadata:
  name: %s
  annotations:
    pilot-status/probe: '{periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 1, damping: false, httpGet: {port: %d}}'
spec: {template: {}}
`, name, target.Port)
	for i := range members {
		env.Apply(`
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  name: %[1]s-%[2]d
  annotations: {proxy.istio.io/health-checks-enabled: "true", pilot-status/group: %[1]s}
spec: {address: %[3]q}
`, name, i, target.Host)
	}
}

// applyGateways applies one checked gateway of each kind. The Gateway API one is remote, at the target's address.
func applyGateways(env *harness.Env, target *harness.Target) {
	env.T.Helper()
	env.Apply(`
apiVersion: networking.istio.io/v1
kind: Gateway
metadata:
  name: edge
  annotations: {proxy.istio.io/health-checks-enabled: "true"}
spec:
  selector: {app: nothing}
  servers: [{hosts: ["*"], port: {number: 80, name: http, protocol: HTTP}}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: east
  annotations:
    proxy.istio.io/health-checks-enabled: "true"
    pilot-status/probe: '{periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 1, httpGet: {port: %d}}'
spec:
  gatewayClassName: istio-remote
  addresses: [{value: %q}]
  listeners: [{name: tls, port: %d, protocol: TLS, tls: {mode: Passthrough}}]
`, target.Port, target.Host, target.Port)
}
