package entries

import (
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
)

const (
	revision = "istio.io/rev"
	hidden   = "pilot-status-out"
	paySpec  = "resolution: STATIC, workloadSelector: {labels: {app: pay}}"
)

func joinAmbient(env *harness.Env) {
	env.ClusterObject("v1", "namespaces", env.Namespace).Patch(`metadata: {labels: {istio.io/dataplane-mode: ambient}}`)
}

func TestWhatIsOutIsHiddenFromAmbientCallers(t *testing.T) {
	t.Parallel()
	env := harness.Private(t, sandbox.Options{Backend: sandbox.Full, NoGatewayAPI: true})
	apps := servers(t, 2)
	env.Apply(plainEntry, "up", apps[0].Host, "app: pay")
	for _, name := range []string{"plain", "account", "revised"} {
		env.Apply(plainEntry, name, apps[1].Host, "app: pay")
	}
	plain, account, revised := env.Entry("plain"), env.Entry("account"), env.Entry("revised")
	account.Patch(`spec: {serviceAccount: pay, labels: {security.istio.io/tlsMode: disabled}}`)
	revised.Patch(`metadata: {labels: {istio.io/rev: default}}`)
	env.Apply(anyServiceEntry, "pay", checkedWith(apps[0].Port), apps[0].Port, paySpec)
	server := env.Serve("--namespaces=", "--revision=default")
	for _, entry := range []harness.Object{plain, account, revised} {
		waitMetadata(entry, optIn, "True")
	}

	apps[1].Down()
	waitSays(env.ServiceEntry("pay"), harness.Healthy, "1 of 4 healthy")
	waitMetadata(plain, revision, "")
	joinAmbient(env)
	waitMetadata(plain, revision, hidden)
	waitSays(env.ServiceEntry("pay"), harness.Healthy, "ambient callers ignore health", "still reach: account, revised")
	waitMetadata(account, revision, "")
	waitMetadata(revised, revision, "default")
	apps[1].Up()
	waitMetadata(plain, revision, "")

	if result := env.CLI("drain", "account"); result.Code == 0 || !strings.Contains(result.Stderr, "ambient callers") {
		t.Errorf("want a refusal that names ambient callers: %v", result)
	}
	m := mesh{Env: env, t: t}
	m.mustCLI("drain", "plain", "--safe", "--wait")
	if got := plain.Get().GetLabels()[revision]; got != hidden {
		t.Errorf("the drain has returned, and the revision is %q", got)
	}
	m.mustCLI("undrain", "plain", "--wait")
	waitMetadata(plain, revision, "")

	apps[0].Down()
	waitMetadata(env.Entry("up"), revision, hidden)
	plain.Annotate("pilot-status/probe", "tcp://:1")
	plain.Annotate("pilot-status/brake", "off")
	waitMetadata(plain, revision, hidden)
	server.Stop()
	m.mustCLI("disable", "plain")
	waitMetadata(plain, revision, "")
	m.mustCLI("cleanup", "--revision=default", "--lease-namespace", env.Namespace)
	waitMetadata(env.Entry("up"), revision, "")
}

func TestOneAnnotationSteersZtunnel(t *testing.T) {
	t.Parallel()
	harness.NeedIstio(t, "pilot-discovery")
	env := harness.Private(t, sandbox.Options{Backend: sandbox.Full})
	joinAmbient(env)
	apps := servers(t, 2)
	env.Apply(plainEntry+plainEntry, "a", apps[0].Host, "app: pay", "b", apps[1].Host, "app: pay")
	env.Apply(anyServiceEntry, "pay", optIn+`: "true"`, apps[0].Port, paySpec)
	istiod := env.Istiod(harness.IstiodOptions{Env: []string{"PILOT_ENABLE_AMBIENT=true", "REVISION=default"}})
	env.Serve("--namespaces=")
	m := mesh{Env: env, t: t, istiod: istiod}
	ztunnel, sidecar := m.ztunnel("pay.example.test"), m.sidecar("pay.example.test")
	waitMetadata(env.Entry("b"), optIn, "True")
	ztunnel.wait("a", "b")

	apps[1].Down()
	ztunnel.wait("a")
	sidecar.wait(apps[0].Addr)
	apps[1].Up()
	ztunnel.wait("a", "b")
	sidecar.wait(addresses(apps)...)

	// An entry that is not checked is drained by a label.
	env.ServiceEntry("pay").Unannotate(optIn)
	waitMetadata(env.Entry("a"), optIn, "")
	m.mustCLI("drain", "a")
	ztunnel.wait("b")
	m.mustCLI("undrain", "a")
	ztunnel.wait("a", "b")
}
