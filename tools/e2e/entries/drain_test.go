package entries

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

// balancedService takes a name, a value of the label app, and a port.
const balancedService = `
apiVersion: v1
kind: Service
metadata: {name: %s}
spec: {selector: {app: %s}, ports: [{name: http, port: 80, targetPort: %d}]}
---`

func (m mesh) mustCLI(args ...string) string {
	m.t.Helper()
	result := m.CLI(args...)
	if result.Code != 0 {
		m.t.Fatal(result)
	}
	return result.Stdout
}

func anyEntryDrains(m mesh) {
	apps := servers(m.t, 4)
	names := []string{"unchecked", "observed", "istiods", "others"}
	for i, name := range names {
		m.Apply(plainEntry, name, apps[i].Host, "app: mixed")
	}
	m.Entry("observed").Annotate(optIn, "observe")
	m.Entry("istiods").Annotate("istio.io/workloadController", "istiod-1")
	m.Entry("others").Annotate(probe, "none")
	m.Entry("others").SetCondition(harness.Condition{Type: harness.Healthy, Status: "True"})
	m.Entry("others").Annotate(optIn, "true")
	m.Apply(anyServiceEntry, "mixed", "", apps[0].Port, "resolution: STATIC, workloadSelector: {labels: {app: mixed}}")
	m.Apply(balancedService, "mixed", "mixed", apps[0].Port)
	proxies := []*sent{m.sidecar("mixed.example.test"), m.sidecar("mixed." + m.Namespace + ".svc.cluster.local")}
	sentTo := func(apps []*harness.Target) {
		m.t.Helper()
		for _, proxy := range proxies {
			proxy.wait(addresses(apps)...)
		}
	}
	sentTo(apps)
	for i, name := range names[:3] {
		m.mustCLI("drain", name)
		sentTo(apps[i+1:])
	}
	if last := m.CLI("drain", "others"); last.Code != 1 || !strings.Contains(last.Stderr, "no passing endpoint left") {
		m.t.Fatalf("the last member: %v", last)
	}
	m.mustCLI("undrain", "--all")
	sentTo(apps)
	m.mustCLI("drain", "serviceentry/mixed", "--yes")
	sentTo(nil)
	m.Kubectl("annotate", "serviceentry", "mixed", "pilot-status/drain-")
	sentTo(apps)
}

func TestAnEndedDrainLeavesNothingBehindUnderTheChartsRBAC(t *testing.T) {
	t.Parallel()
	env, app := harness.Full(t), harness.HTTP(t)
	env.Apply(plainEntry+plainEntry, "plain", app.Host, "app: pay", "checked", app.Host, "app: pay")
	env.Apply(anyServiceEntry, "pay", "", app.Port, "resolution: STATIC, workloadSelector: {labels: {app: pay}}")
	env.Apply(balancedService, "pay", "pay", app.Port)
	env.Apply("{apiVersion: networking.istio.io/v1, kind: WorkloadGroup, metadata: {name: pay}, spec: {template: {labels: {app: pay}}}}")
	checked := env.Entry("checked")
	checked.Annotate(probe, fmt.Sprintf(quickProbe, app.Port))
	checked.Annotate(optIn, "true")
	server := env.Serve()
	checked.WaitHealthy()

	// A drain may end before the command has seen it, so the exit code says nothing here.
	for _, what := range []string{"entries", "services"} {
		if result := env.CLI("drain", what, "--all", "--for", "2s", "--yes", "--timeout", "0"); !strings.Contains(result.Stdout, "until") {
			t.Fatal(result)
		}
	}
	harness.Eventually(t, func() error {
		if all := env.Kubectl("get", "workloadentries,workloadgroups,serviceentries,services", "-o", "yaml"); strings.Contains(all, "/drain") {
			return fmt.Errorf("something is left of the drains:\n%s", all)
		}
		return nil
	})
	checked.WaitHealthy()

	// With no replica to clear them, the annotations do not end the next drain either.
	server.Stop()
	if result := env.CLI("drain", "checked", "--for", "1s", "--yes"); result.Code != 0 {
		t.Fatal(result)
	}
	harness.Eventually(t, func() error {
		if text := env.CLI("describe", "checked").Stdout; !strings.Contains(text, "ended ") {
			return fmt.Errorf("the drain has not ended:\n%s", text)
		}
		return nil
	})
	env.Kubectl("annotate", "--overwrite", "workloadentry", "checked", "pilot-status/drain=by hand")
	server.Start()
	checked.WaitUnhealthy("Drained")
}

func TestAMemberThatIstiodRegisteredWithoutHealthChecksLeavesItsServiceHealthy(t *testing.T) {
	t.Parallel()
	env, app := harness.Embedded(t), harness.HTTP(t)
	env.Apply(plainEntry+plainEntry, "probed", app.Host, "app: pay", "registered", "127.0.0.2", "app: pay")
	env.Entry("registered").Annotate("istio.io/workloadController", "istiod-1")
	env.Apply(anyServiceEntry, "pay", checkedWith(app.Port), app.Port, "resolution: STATIC, workloadSelector: {labels: {app: pay}}")
	server := env.Serve()
	waitSays(env.ServiceEntry("pay"), harness.Healthy, "True ProbeSucceeded", "1 of 1 healthy")
	if pending := server.Metric("pilot_status_targets", "state=pending"); pending != 0 {
		t.Errorf("%v targets are pending", pending)
	}
}
