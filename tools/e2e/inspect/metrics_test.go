package inspect

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
)

const (
	alertsFile    = "manifests/monitoring/alerts.yaml"
	dashboardFile = "manifests/monitoring/dashboard.json"
	manualFile    = "docs/monitoring.md"
)

// found returns, sorted and once each, what the first group of a pattern captures.
func found(pattern, text string) []string {
	var captured []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		captured = append(captured, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(captured)))
}

// exported describes each of our metrics as the manual's tables do: name, type and labels.
func exported(metrics sandbox.Metrics) []string {
	var rows []string
	for name, family := range metrics {
		if !strings.HasPrefix(name, "pilot_status_") {
			continue
		}
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, "`"+label.GetName()+"`")
		}
		slices.Sort(labels)
		rows = append(rows, fmt.Sprintf("`%s` | %s | %s", name, strings.ToLower(family.GetType().String()), strings.Join(labels, ", ")))
	}
	return slices.Sorted(slices.Values(rows))
}

func TestTheManualListsExactlyTheMetricsThatAreExported(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	target, ca := harness.HTTP(t), harness.NewCA(t)
	cert := ca.Issue("127.0.0.1")
	vm := env.ProbedEntry("vm", target)
	// Two servers of one service claim to be the primary.
	env.Apply(`{apiVersion: networking.istio.io/v1, kind: WorkloadGroup, metadata: {name: db}, spec: {template: {labels: {app: db}}}}`)
	for _, name := range []string{"db-1", "db-2"} {
		env.ProbedEntry(name, target).Patch(`{metadata: {labels: {app: db}, annotations: {pilot-status/probe: '{httpGet: {port: %d}, role: {primary: /primary}}'}}}`, target.Port)
	}
	applyGateways(env, target)
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: east, labels: {istio/multiCluster: "true"}}}`)
	env.Gateway("east").Annotate("pilot-status/remote-secret", "east")
	secure := harness.HTTPS(t, cert)
	env.ProbedEntry("secure", secure).Annotate("pilot-status/probe", "https://"+secure.Addr)
	// A counter with labels is exported from its first use, so everything is used once.
	server := env.Serve("--metrics-per-entry", "--gateway-status", "--remote-secrets=east", "--insecure-agents",
		"--tls-cert-file", cert.CertFile, "--tls-key-file", cert.KeyFile)
	vm.WaitHealthy()
	vm.RemoveCondition(harness.Healthy)
	client{t: t, address: server.SecureGRPCAddr, token: env.Token("anyone", "istio-ca"), tls: &tls.Config{RootCAs: ca.Pool()}}.debug("list")
	applyGroup(env, "pay", 0, target)
	harness.Agent(t, "--plaintext", "--server", server.GRPCAddr, "--namespace", env.Namespace,
		"--group", "pay", "--address", target.Host, "--probe", "http://"+target.Addr)

	documented := found("(?m)^\\| (`pilot_status_\\w+` \\| \\w+ \\| [^|]*?) ?\\|", readFile(t, manualFile))
	harness.Eventually(t, func() error {
		if diff := cmp.Diff(documented, exported(server.Metrics())); diff != "" {
			return fmt.Errorf("(-%s +exported):\n%s", manualFile, diff)
		}
		return nil
	})

	metrics := server.Metrics()
	pages, err := filepath.Glob(filepath.Join(harness.Root(t), "docs", "*.md"))
	harness.Must(t, err)
	top, err := filepath.Glob(filepath.Join(harness.Root(t), "*.md"))
	harness.Must(t, err)
	files := []string{alertsFile, dashboardFile}
	for _, page := range append(pages, top...) {
		files = append(files, strings.TrimPrefix(page, harness.Root(t)+"/"))
	}
	for _, file := range files {
		for _, name := range found(`(pilot_status_\w*[a-z])\b`, readFile(t, file)) {
			if metrics[regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(name, "")] == nil {
				t.Errorf("%s names %s, which is not exported", file, name)
			}
		}
	}
	// A rule on a misspelt label value would never fire.
	selectors := strings.ReplaceAll(readFile(t, alertsFile)+readFile(t, dashboardFile), `\"`, `"`)
	for _, selector := range regexp.MustCompile(`(pilot_status_\w+){[^}]*(state|reason)(?:=|=~|!=)"([^"]+)"`).FindAllStringSubmatch(selectors, -1) {
		for value := range strings.SplitSeq(selector[3], "|") {
			if _, ok := metrics.Sum(selector[1], selector[2]+"="+value); !ok {
				t.Errorf("%s has no series with %s=%s", selector[1], selector[2], value)
			}
		}
	}
}

func TestEveryAlertIsTestedAndDocumented(t *testing.T) {
	t.Parallel()
	const tests = "manifests/monitoring/alerts_test.yaml"
	promtool(t, "test", "rules", filepath.Join(harness.Root(t), tests))
	alerts := found(`alert: (\w+)`, readFile(t, alertsFile))
	for file, pattern := range map[string]string{tests: `- alertname: (\w+)`, manualFile: "\\| `(PilotStatus\\w+)`"} {
		if diff := cmp.Diff(alerts, found(pattern, readFile(t, file))); diff != "" {
			t.Errorf("(-rules +%s):\n%s", file, diff)
		}
	}
}

func TestEveryQueryOfTheDashboardParses(t *testing.T) {
	t.Parallel()
	type rule = map[string]string
	var rules []rule
	for _, panel := range decode[struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}](t, readFile(t, dashboardFile)).Panels {
		for _, target := range panel.Targets {
			rules = append(rules, rule{"record": fmt.Sprint("query", len(rules)), "expr": strings.NewReplacer("$__rate_interval", "1m", "$__range", "7d").Replace(target.Expr)})
		}
	}
	file, err := yaml.Marshal(map[string]any{"groups": []map[string]any{{"name": "dashboard", "rules": rules}}})
	harness.Must(t, err)
	harness.Must(t, matches(promtool(t, "check", "rules", harness.WriteFile(t, "rules.yaml", string(file))), `SUCCESS: [1-9]\d* rules found`))
}

func promtool(t *testing.T, args ...string) string {
	t.Helper()
	result := harness.Run(t, harness.Command{Path: harness.Need(t, "promtool"), Args: args})
	if result.Code != 0 {
		t.Fatal(result)
	}
	return result.Stdout
}
