package cli

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
	"github.com/pilot-status/pilot-status/tools/sandbox/faultproxy"
)

func createEntry(env *harness.Env, name, optInValue string) harness.Object {
	env.Apply(`
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata: {name: %s, annotations: {%s: %q}}
spec: {address: 127.0.0.1, ports: {http: 80}}`, name, optIn, optInValue)
	return env.Entry(name)
}

func setHealth(entry harness.Object, status, reason string) {
	entry.SetCondition(harness.Condition{Type: harness.Healthy, Status: status, Reason: reason, Message: "TCP connect to 127.0.0.1:80 succeeded"})
}

// waitRows waits until the name and health of a watch's rows are exactly these.
func waitRows(t *testing.T, watch *harness.Process, want ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		var got []string
		for line := range strings.Lines(watch.Stdout()) {
			if words := strings.Fields(line); len(words) > 2 {
				got = append(got, words[0]+" "+words[2])
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("rows (-want +got):\n%s", diff)
		}
		return nil
	})
}

func TestWatchOutlivesARestartOfTheAPIServer(t *testing.T) {
	t.Parallel()
	env := harness.Private(t, sandbox.Options{NoIstio: true, NoGatewayAPI: true})
	if result := env.CLI("get"); result.Code != 1 || !strings.Contains(result.Stderr, "does not serve workloadentries.networking.istio.io: is its CRD installed?") {
		t.Errorf("without CRDs: %v", result)
	}
	harness.Must(t, env.Cluster.InstallIstio(t.Context()))
	if result := env.CLI("get", "gateways"); result.Code != 0 || !strings.HasPrefix(result.Stderr, "No gateways") {
		t.Errorf("without Gateway API: %v", result)
	}

	a := createEntry(env, "a", "true")
	watch := harness.Start(t, env.Command(harness.Binary(t, "pilot-status"), "get", "--watch"))
	waitRows(t, watch, "NAME STATE", "a Pending")
	a.Annotate("note", "shows in no column")
	setHealth(a, "True", "ProbeSucceeded")
	waitRows(t, watch, "NAME STATE", "a Pending", "a Passing")

	env.Cluster.StopAPIServer()
	watch.WaitLog("warning: cannot reach the API server")
	if result := env.CLI("get"); result.Code != 1 || !regexp.MustCompile(`^error: cannot reach the API server at .*\n$`).MatchString(result.Stderr) {
		t.Errorf("during the outage: %v", result)
	}
	harness.Must(t, env.Cluster.StartAPIServer(t.Context()))
	watch.WaitLog("The API server answers again.")
	setHealth(a, "False", "Timeout")
	waitRows(t, watch, "NAME STATE", "a Pending", "a Passing", "a Out")
	if lines := strings.Count(watch.Stderr(), "\n"); lines != 2 {
		t.Errorf("want one line for the outage and one for its end, got:\n%s", watch.Stderr())
	}
}

func TestWatchReportsWhatChangedWhileItWasCutOff(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	changed, deleted := createEntry(env, "changed", "true"), createEntry(env, "deleted", "true")
	createEntry(env, "same", "true")
	proxy, config := env.Proxy()
	watch := harness.Start(t, env.Command(harness.Binary(t, "pilot-status"), "get", "-w", "--no-headers", "--kubeconfig", env.WriteKubeconfig(config)))
	rows := []string{"changed Pending", "deleted Pending", "same Pending"}
	waitRows(t, watch, rows...)

	// A watch that was only being opened goes on from its version, in this same order.
	proxy.Down()
	deleted.Delete()
	setHealth(changed, "False", "Timeout")
	createEntry(env, "new", "true")
	harness.Must(t, proxy.Up())
	waitRows(t, watch, append(rows, "deleted Deleted", "changed Out", "new Pending")...)
}

func TestEnableDoesNotEnforceOnAPassThatWasOvertaken(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	entry := createEntry(env, "pay-1", "observe")
	setHealth(entry, "True", "ProbeSucceeded")
	proxy, config := env.Proxy()
	release := proxy.Inject(faultproxy.Fault{Match: faultproxy.Write, Delay: harness.Deadline})
	enable := harness.Start(t, env.Command(harness.Binary(t, "pilot-status"), "enable", "pay-1", "--timeout=5m", "--kubeconfig", env.WriteKubeconfig(config)))
	harness.Eventually(t, func() error {
		if proxy.Count(faultproxy.Write) == 0 {
			return fmt.Errorf("enable has not written yet: %s", enable.Logs())
		}
		return nil
	})

	setHealth(entry, "False", "Timeout")
	release()
	enable.WaitLog("is observe-only until it passes; it is unhealthy: Timeout")
	if got := entry.Get().GetAnnotations()[optIn]; got != "observe" {
		t.Fatalf("a failing entry has %s=%q", optIn, got)
	}
	setHealth(entry, "True", "ProbeSucceeded")
	if result := enable.Wait(); result.Code != 0 || entry.Get().GetAnnotations()[optIn] != "true" {
		t.Errorf("after a new pass the entry is not enforced: %v", result)
	}
}

func TestDisableGoesOnAfterLosingAConflict(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	entry := createEntry(env, "pay-1", "true")
	proxy, config := env.Proxy()
	release := proxy.Inject(faultproxy.Fault{Match: faultproxy.Write, Delay: harness.Deadline})
	disable := harness.Start(t, env.Command(harness.Binary(t, "pilot-status"), "disable", "pay-1", "--kubeconfig", env.WriteKubeconfig(config)))
	harness.Eventually(t, func() error {
		if proxy.Count(faultproxy.Write) == 0 {
			return fmt.Errorf("disable has not written yet: %s", disable.Logs())
		}
		return nil
	})
	entry.Patch("metadata: {labels: {rack: r12}}")
	release()
	result := disable.Wait()
	if _, checked := entry.Get().GetAnnotations()[optIn]; result.Code != 0 || checked || proxy.Count(faultproxy.Code(http.StatusConflict)) != 1 {
		t.Errorf("want one conflict and then an unchecked entry: %v", result)
	}
}
