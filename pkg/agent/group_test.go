package agent

import (
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/pkg/probe"
)

const header = "apiVersion: networking.istio.io/v1\nkind: WorkloadGroup\n"

func wantProbe(t *testing.T, got *probe.Spec, text string) {
	t.Helper()
	want, err := probe.Parse(text)
	if err != nil || got == nil {
		t.Fatalf("got the probe %v, want %s (%v)", got, text, err)
	}
	host := probe.Endpoint{Local: true}
	a, errA := got.Bind(host)
	b, errB := want.Bind(host)
	if errA != nil || errB != nil || !a.Equal(b) {
		t.Errorf("got %v (%v), want %v (%v)", a, errA, b, errB)
	}
}

func TestAGroupIsReadHoweverItWasSaved(t *testing.T) {
	const plain = header + `metadata: {name: pay, namespace: shop}
spec:
  template: {network: east, ports: {http: 8080}}
  probe:
    periodSeconds: 2
    exec:
      command: [check, "1.10"]
`
	const compact = `{"kind": "WorkloadGroup", "metadata": {"name": "pay", "namespace": "shop"}, "status": {},
"spec": {"template": {"network": "east", "ports": {"http": 8080}}, "probe": {"periodSeconds": 2, "exec": {"command": ["check", "1.10"]}}}}`
	for name, manifest := range map[string]string{
		"plain":           plain,
		"Windows":         "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"among others":    "---\n# nothing\n---\nkind: ServiceAccount\n---\n" + plain + "---\n",
		"JSON":            compact,
		"a list":          `{"kind": "List", "items": [` + compact + `]}`,
		"a bare argument": strings.Replace(plain, `"1.10"`, `1.10`, 1),
		"an alias":        "x: &check [check, '1.10']\n" + strings.Replace(plain, `[check, "1.10"]`, "*check", 1),
	} {
		t.Run(name, func(t *testing.T) {
			g, err := ReadGroup(strings.NewReader(manifest))
			if err != nil || g.Namespace != "shop" || g.Name != "pay" || g.Network != "east" || g.Ports["http"] != 8080 {
				t.Fatalf("got %+v, %v", g, err)
			}
			wantProbe(t, g.Probe, `{periodSeconds: 2, exec: {command: [check, "1.10"]}}`)
		})
	}
}

func TestAnAnnotationWinsUnlessItOnlyAsksForAnAgent(t *testing.T) {
	for annotation, want := range map[string]string{"redis://:6379": "redis://:6379", "Agent": "tcp://:80"} {
		g, err := ReadGroup(strings.NewReader(header + `metadata:
  name: pay
  annotations: {pilot-status/startup-probe: "tcp://:81", pilot-status/probe: "` + annotation + `"}
spec: {probe: {tcpSocket: {port: 80}}}`))
		if err != nil {
			t.Fatal(err)
		}
		wantProbe(t, g.Probe, want)
		wantProbe(t, g.Startup, "tcp://:81")
	}
}

func TestABadManifestIsRefusedWithItsCause(t *testing.T) {
	const named = header + "metadata: {name: pay}\n"
	for want, manifest := range map[string]string{
		"holds 0":         "kind: WorkloadEntry",
		"holds 2":         named + "---\n" + named,
		"metadata.name":   header,
		"periodSecond":    named + "spec: {probe: {periodSecond: 1, tcpSocket: {port: 80}}}",
		"already defined": named + "spec: {}\nspec: {}",
		"contains itself": named + "spec: {probe: &a {exec: *a}}",
		"line 4":          named + "\tspec: {}",
		"1 MiB":           named + strings.Repeat("#", maxGroupMiB<<20),
		`line 4: key "a"`: header + strings.Repeat("a: 1\n", 10000),
		"without quotes":  named + "spec: {template: {ports: {http: '80'}}}\n",
		"not tabs":        header + "metadata:\n\tname: pay\n",
		"no-break spaces": named + "spec:\n\u00a0\u00a0probe: {tcpSocket: {port: 80}}\n",
		"Markdown fence":  "```yaml\n" + named + "```\n",
		"line 6: cannot":  "---\n---\n" + named + "spec: {template: {ports: {http: many}}}",
	} {
		if _, err := ReadGroup(strings.NewReader(manifest)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}
