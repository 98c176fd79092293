package entries

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

const secretHeader = "httpHeaders: [{name: X-Token, valueFrom: {secretKeyRef: {name: db, key: password}}}]"

func tokenEntry(env *harness.Env, name string, target *harness.Target, fields string) harness.Object {
	entry := env.ProbedEntry(name, target)
	entry.Annotate(probe, fmt.Sprintf("{httpGet: {port: %d, %s}, periodSeconds: 1, timeoutSeconds: 10, %s}", target.Port, secretHeader, fields))
	return entry
}

func TestAMemberWithoutItsSecretStillGoesOutAndComesBack(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	env.ProbeSecret("token")
	first, second := harness.HTTP(t), harness.HTTP(t)
	dying, other := tokenEntry(env, "dying", first, ""), tokenEntry(env, "other", second, "")
	for _, entry := range []harness.Object{dying, other} {
		entry.Patch(`{"spec": {"labels": {"app": "pay"}}}`)
	}
	env.Apply(`{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: pay}, spec: {hosts: [pay.test], resolution: STATIC,
  location: MESH_INTERNAL, ports: [{name: http, number: 80, protocol: HTTP}], workloadSelector: {labels: {app: pay}}}}`)
	env.Serve("--secret-namespaces", env.Namespace)
	dying.WaitHealthy()
	other.WaitHealthy()

	env.Object("v1", "secrets", "db").Delete()
	first.SetStatus(http.StatusUnauthorized)
	waitHeld(t, dying, "it does not exist")
	waitHeld(t, other, "it does not exist")
	first.Down()
	dying.WaitUnhealthy("ConnectionRefused")
	first.Up()
	dying.WaitHealthy()
	waitHeld(t, dying, "it does not exist")
	harness.Must(t, other.Is(harness.Healthy, "True", ""))
}

func TestSecretsAndClientKeysGoOnlyWhereTheyAreMeantTo(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	env.ProbeSecret("token")
	certificate := harness.NewCA(t).Issue("pay.test")
	target := harness.HTTPS(t, certificate)
	entry, stranger := tokenEntry(env, "pay", target, "tls: true"), env.Sibling()
	withKey := fmt.Sprintf("{httpGet: {port: %d}, periodSeconds: 1, timeoutSeconds: 10, tls: {certFile: cert-chain.pem, keyFile: key.pem}}", target.Port)
	for _, e := range []*harness.Env{env, stranger} {
		e.ProbedEntry("keyed", target).Annotate(probe, withKey)
	}
	env.Serve("--namespaces", env.Namespace+","+stranger.Namespace, "--secret-namespaces", env.Namespace,
		"--probe-tls-dir", certificate.Dir, "--client-cert-namespaces", "key.pem="+env.Namespace)

	env.Entry("keyed").WaitHealthy()
	waitHeld(t, stranger.Entry("keyed"), "--client-cert-namespaces does not give")
	waitHeld(t, entry, "the secret was not sent")
	tokenEntry(env, "pay", target, "tls: {verify: false}").WaitHealthy()

	manifest := fmt.Sprintf(`{apiVersion: networking.istio.io/v1, kind: WorkloadEntry, spec: {address: 192.0.2.1},
  metadata: {name: pay, annotations: {proxy.istio.io/health-checks-enabled: "true", pilot-status/probe: "httpGet: {port: 80, %s}"}}}`, secretHeader)
	if said := env.CLI("validate", "-f", harness.WriteFile(t, "pay.yaml", manifest)); !strings.Contains(said.Stdout, "a secret header is sent without TLS") {
		t.Errorf("validate gives no warning: %v", said)
	}
}
