package clusters

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox/faultproxy"
	"github.com/pilot-status/pilot-status/tools/sandbox/network"
	"github.com/pilot-status/pilot-status/tools/sandbox/target"
)

func mentions(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %s", what, part, text)
		}
	}
}

func TestADarkOrDrainedClusterLeavesAndReturns(t *testing.T) {
	t.Parallel()
	c := newMesh(t, "127.141.1.1")
	newGateway(c.Env, "local", netip.MustParseAddr("127.141.2.1"), false)
	replicas := c.startReplicas()
	c.Gateway("local").WaitFor(harness.GatewayHealthy, "True", "ProbeSucceeded")

	refused := c.CLI("drain", "gateway/east", "--reason=upgrade", "--wait")
	mentions(t, "drain without --yes", refused.Stderr, "exist only there", "nothing was changed")
	harness.Must(t, c.is(true))
	start := time.Now()
	c.run("drain", "gateway/east", "--reason=upgrade", "--wait", "--yes")
	c.waitUntil(false)
	t.Logf("the drain took %.2fs", time.Since(start).Seconds())
	mentions(t, "the condition", c.gateway.WaitFor(harness.GatewayHealthy, "False", "Drained").Message, "Secret east", "upgrade")
	c.run("undrain", "gateway/east", "--wait")
	c.waitUntil(true)

	heal := harness.Cut(t, network.Drop, netip.MustParsePrefix("127.141.1.0/24"), replicas...)
	c.waitUntil(false)
	c.gateway.WaitFor(harness.GatewayHealthy, "False", "Withdrawn")
	const withdrawn = "the cluster of Secret east is withdrawn"
	const noEndpoints = "so istiod sends none"
	mentions(t, "describe", strings.Join(strings.Fields(c.run("describe", "gateway/east").Stdout), " "), withdrawn, noEndpoints)
	for _, replica := range replicas {
		replica.WaitMetric(1, "pilot_status_cluster_withdrawn", "secret=east")
		mentions(t, "the page's data", replica.Debug("/api/targets/Gateway/"+c.Namespace+"/east"), withdrawn, noEndpoints)
	}
	harness.Eventually(t, func() error {
		if events := c.Kubectl("get", "events"); !strings.Contains(events, withdrawn) {
			return fmt.Errorf("no Event tells of the withdrawal: %s", events)
		}
		return nil
	})

	// Whichever replica takes over keeps the cluster out until it has passed for long enough.
	for _, replica := range replicas {
		replica.Restart()
	}
	heal()
	harness.Consistently(t, 25*time.Second, func() error { return c.is(false) })
	c.waitUntil(true)
	c.gateway.WaitFor(harness.GatewayHealthy, "True", "ProbeSucceeded")
}

func TestBeingCutOffWithdrawsNothing(t *testing.T) {
	t.Parallel()
	c := newMesh(t, "127.142.1.1")
	entry := c.ProbedEntry("vm", harness.NewTarget(t, target.Options{Addr: "127.142.2.1:8080"}))
	replicas := c.startReplicas()
	entry.WaitHealthy()
	staysOn := func(reason, because string) {
		t.Helper()
		harness.Eventually(t, func() error {
			if held, _ := c.gateway.Condition(harness.Held); held.Reason != reason || !strings.Contains(held.Message, because) {
				return fmt.Errorf("the hold is %v, want %s because %s", held, reason, because)
			}
			return nil
		})
		harness.Consistently(t, 18*time.Second, func() error { return c.is(true) })
	}

	owner := slices.IndexFunc(replicas, func(r harness.HostedServer) bool { return r.Metric("pilot_status_targets", "kind=GatewayReplica") > 0 })
	heal := harness.Cut(t, network.Drop, netip.MustParsePrefix("127.142.1.0/24"), replicas[owner])
	staysOn("Disputed", "another pilot-status replica")
	healAll := harness.Cut(t, network.Reject, netip.MustParsePrefix("127.142.0.0/16"), replicas...)
	staysOn("MassFailure", "may be cut off")
	heal()
	healAll()
	c.gateway.WaitFor(harness.GatewayHealthy, "True", "ProbeSucceeded")
	harness.Must(t, c.is(true))
}

func TestOnlyListedSecretsThatWeSwitchedOffAreTouched(t *testing.T) {
	t.Parallel()
	const data = "hunter2"
	env := harness.Full(t)
	names := []string{
		"unlisted", "missing", "forbidden", "foreign", "contested", "timed", "typo", "deleted", "disabled", "uninstalled", "drained",
		"abandoned", "unnamed", "upgraded",
	}
	all := map[string]*cluster{}
	for i, name := range names {
		all[name] = newCluster(env, name, fmt.Sprint("127.143.1.", i+1), data)
	}
	all["missing"].secret.Delete()
	all["foreign"].secret.Patch(`metadata: {labels: {%s: "false"}}`, label)
	all["typo"].server.Down()
	server := env.NewServer("--remote-secrets=" + strings.Join(names[1:], ","))
	server.Proxy.Inject(faultproxy.Fault{Match: faultproxy.All(faultproxy.Resource("secrets"), faultproxy.Name("forbidden"), faultproxy.Write), Status: http.StatusForbidden})
	server.Start()
	drain := func(name string) *cluster {
		all[name].gateway.Annotate("pilot-status/drain", "test")
		return all[name]
	}
	expectHold := func(name, cause string) {
		t.Helper()
		mentions(t, "the hold", all[name].gateway.WaitFor(harness.Held, "True", "CannotWithdraw").Message, "Secret "+name, cause)
	}

	for name, cause := range map[string]string{"unlisted": "--remote-secrets", "missing": "does not exist", "forbidden": "Forbidden", "foreign": "someone else"} {
		expectHold(name, cause)
		if result := env.CLI("drain", "gateway/"+name); result.Code == 0 || !strings.Contains(result.Stderr+result.Stdout, cause) {
			t.Errorf("the drain of %s should be refused: %v", name, result)
		}
		drain(name)
	}
	all["typo"].gateway.WaitFor(harness.Held, "True", "Unproven")

	contested := drain("contested")
	contested.waitUntil(false)
	contested.secret.Patch(`metadata: {labels: {%s: "true"}}`, label)
	expectHold("contested", "another controller")
	contested.waitUntil(true)

	all["foreign"].gateway.Unannotate("pilot-status/drain")
	all["timed"].run("drain", "gateway/timed", "--for=4s", "--wait", "--yes")
	all["timed"].waitUntil(true)
	for _, name := range []string{"deleted", "disabled", "uninstalled", "drained", "abandoned", "unnamed", "upgraded", "typo"} {
		drain(name).waitUntil(false)
		all[name].gateway.WaitFor(harness.GatewayHealthy, "False", "Drained")
	}
	logs := server.Logs()
	server.Stop()
	all["deleted"].gateway.Delete()
	all["disabled"].run("disable", "gateway/disabled")
	harness.Must(t, all["disabled"].is(true))
	all["uninstalled"].gateway.Unannotate("pilot-status/drain")
	all["abandoned"].gateway.Delete()
	all["unnamed"].gateway.Unannotate("pilot-status/remote-secret")
	all["uninstalled"].run("cleanup", "--namespaces="+env.Namespace, "--lease-namespace="+env.Namespace,
		"--remote-secrets=missing,foreign,drained,abandoned,unnamed")
	for name, on := range map[string]bool{"uninstalled": true, "abandoned": true, "unnamed": true, "drained": false, "deleted": false} {
		harness.Must(t, all[name].is(on))
	}

	// Whether a probe has ever passed outlasts a restart in the middle of a drain.
	all["upgraded"].server.Down()
	all["upgraded"].gateway.Unannotate("pilot-status/drain")
	all["typo"].gateway.Unannotate("pilot-status/drain")
	server.Start()
	all["deleted"].waitUntil(true)
	all["upgraded"].gateway.WaitFor(harness.GatewayHealthy, "False", "Withdrawn")
	mentions(t, "the hold", all["typo"].gateway.WaitFor(harness.Held, "True", "Unproven").Message, "is not withdrawn")

	for _, name := range []string{"unlisted", "forbidden", "typo"} {
		harness.Must(t, all[name].is(true))
	}
	if foreign := all["foreign"].secret.Get(); foreign.GetLabels()[label] != "false" || foreign.GetAnnotations()[withdrawnBy] != "" {
		t.Errorf("a Secret that someone else switched off was changed: %v", foreign.Object["metadata"])
	}
	if n := server.Proxy.Count(faultproxy.Resource("secrets"), faultproxy.Name("unlisted")); n > 0 || strings.Contains(logs, data) {
		t.Errorf("%d requests for a Secret that is not listed; the log is %s", n, logs)
	}
}
