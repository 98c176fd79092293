package topology

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func decode[T any](t *testing.T, manifests ...string) []*T {
	t.Helper()
	objects := make([]*T, len(manifests))
	for i, manifest := range manifests {
		objects[i] = new(T)
		if err := yaml.Unmarshal([]byte(manifest), objects[i]); err != nil {
			t.Fatalf("%s: %v", manifest, err)
		}
	}
	return objects
}

type world struct {
	// metadata and spec are the entry's fields, beside its name, address and the label app: pay.
	metadata, spec         string
	groups, services, kube []string
}

func (w world) resolve(t *testing.T) *api.Target {
	t.Helper()
	if !strings.Contains(w.spec, "address") {
		w.spec = "address: 10.0.0.1, " + w.spec
	}
	entry := fmt.Sprintf("{metadata: {name: e, %s}, spec: {labels: {app: pay}, %s}}", w.metadata, w.spec)
	mesh := NewMesh(decode[istiov1.WorkloadGroup](t, w.groups...), decode[istiov1.ServiceEntry](t, w.services...), decode[corev1.Service](t, w.kube...))
	return mesh.Resolve(decode[istiov1.WorkloadEntry](t, entry)[0])
}

func group(name, annotations, spec string) string {
	return fmt.Sprintf("{metadata: {name: %s, annotations: {%s}}, spec: {%s}}", name, annotations, spec)
}

func serviceEntry(name, annotations, ports string) string {
	return group(name, annotations, "workloadSelector: {labels: {app: pay}}, ports: ["+ports+"]")
}

const (
	payLabels = "metadata: {labels: {app: pay}}"
	specProbe = "probe: {httpGet: {port: 3, path: /spec}}"
	ownProbe  = "annotations: {pilot-status/probe: 'http://:1/own'}"
)

func TestTheFirstProbeThatAppliesIsChosen(t *testing.T) {
	annotated := group("g", "pilot-status/probe: 'http://:2/group'", payLabels+", "+specProbe)
	services := []string{
		serviceEntry("b", "", "{number: 80, targetPort: 8080}, {number: 53, protocol: UDP}"),
		serviceEntry("a", "", "{number: 443}, {number: 5353, name: udp-mdns}"),
	}
	for name, c := range map[string]struct {
		world
		tried  []string
		source string
	}{
		"its own":                {world{metadata: ownProbe, spec: "ports: {a: 4}", groups: []string{annotated}}, []string{"10.0.0.1:1/own"}, "annotation pilot-status/probe"},
		"its group's annotation": {world{groups: []string{annotated}}, []string{":2/group"}, "annotation pilot-status/probe of WorkloadGroup g"},
		"its group's spec":       {world{spec: "ports: {a: 4}", groups: []string{group("g", "", payLabels+", "+specProbe)}}, []string{":3/spec"}, "spec.probe of WorkloadGroup g"},
		"its ports":              {world{spec: "ports: {a: 4004, b: 5005, udp-dns: 53}"}, []string{"4004", "5005"}, "spec.ports"},
		"its services' ports":    {world{services: services}, []string{"443", "8080"}, "ports of ServiceEntry a, b"},
		"a named port":           {world{metadata: "annotations: {pilot-status/probe: '{tcpSocket: {port: admin}}'}", spec: "ports: {admin: 9901}"}, []string{":9901"}, "annotation pilot-status/probe"},
		"its own, among rival groups": {
			world{metadata: ownProbe, groups: []string{annotated, group("h", "", payLabels)}}, []string{":1/own"}, "annotation pilot-status/probe",
		},
	} {
		t.Run(name, func(t *testing.T) {
			target := c.resolve(t)
			if target.Problem.Active() || target.Source != c.source {
				t.Fatalf("source %q and problem %v, want %q", target.Source, target.Problem, c.source)
			}
			for _, part := range c.tried {
				if tried := target.Probe.String(); !strings.Contains(tried, part) || strings.Contains(tried, "53") {
					t.Errorf("the probe is %s, want %s in it and no UDP port", tried, part)
				}
			}
		})
	}
}

func TestWhatCannotBeProbedIsHeldWithItsCause(t *testing.T) {
	for cause, w := range map[string]world{
		"unix":                   {metadata: ownProbe, spec: "address: 'unix:///run/app.sock'"},
		"address is empty":       {metadata: ownProbe, spec: "address: ''"},
		"no probe applies":       {spec: "ports: {udp: 53}"},
		"WorkloadGroups (g, h)":  {spec: "ports: {a: 4}", groups: []string{group("h", "", payLabels), group("g", "", "template: {labels: {app: pay}}")}},
		`"gone" does not exist`:  {metadata: "annotations: {pilot-status/group: gone}", spec: "ports: {a: 4}"},
		"periodSecs":             {metadata: "annotations: {pilot-status/probe: '{tcpSocket: {port: 1}, periodSecs: 1}'}"},
		"16 KiB":                 {metadata: "annotations: {pilot-status/probe: 'http://:1/" + strings.Repeat("a", 17<<10) + "'}"},
		"agent":                  {groups: []string{group("g", "", payLabels+", probe: {exec: {command: [ls]}}")}},
		"pilot-status/startup-p": {metadata: "annotations: {pilot-status/startup-probe: 'gopher://:1'}", spec: "ports: {a: 4}"},
	} {
		if target := w.resolve(t); target.Probe != nil || target.Problem.Reason != "InvalidProbe" || !strings.Contains(target.Problem.Message, cause) {
			t.Errorf("probe %v and problem %v, want one that names %s", target.Probe, target.Problem, cause)
		}
	}
}

func TestANamedGroupWinsOverLabels(t *testing.T) {
	groups := []string{group("labels", "", payLabels), group("annotation", "", ""), group("owner", "", ""), group("istio", "", "")}
	const (
		owner = "ownerReferences: [{apiVersion: networking.istio.io/v1, kind: WorkloadGroup, name: owner}], "
		istio = "istio.io/autoRegistrationGroup: istio"
	)
	for want, metadata := range map[string]string{
		"annotation": owner + "annotations: {pilot-status/group: annotation, " + istio + "}",
		"owner":      owner + "annotations: {" + istio + "}",
		"istio":      "annotations: {" + istio + "}",
		"labels":     "",
		"":           "labels: {app: other}",
	} {
		if got := (world{metadata: metadata, groups: groups}).resolve(t).Group; got != want {
			t.Errorf("with %q the group is %q, want %q", metadata, got, want)
		}
	}
}

func TestOwners(t *testing.T) {
	for annotations, want := range map[string]api.Owner{
		"":                              api.OwnerProber,
		"pilot-status/probe: ' Agent '": api.OwnerAgent,
		"pilot-status/agent-replica: r, pilot-status/probe: 'tcp://:1'": api.OwnerAgent,
		"pilot-status/agent-replica: r, pilot-status/probe: none":       api.OwnerOther,
		"istio.io/workloadController: d, pilot-status/probe: agent":     api.OwnerIstiod,
	} {
		target := world{metadata: "annotations: {" + annotations + "}", spec: "ports: {a: 4}"}.resolve(t)
		if target.Owner != want || (target.Probe != nil) != (want == api.OwnerProber) {
			t.Errorf("with %q the owner is %s and the probe %v, want %s", annotations, target.Owner, target.Probe, want)
		}
	}
}

func TestADrainComesFromTheEntryOrItsGroupAndStaysText(t *testing.T) {
	groups := []string{group("g", "pilot-status/drain: ''", payLabels)}
	if got := (world{groups: groups}).resolve(t).Drain; got != "drained with WorkloadGroup g" {
		t.Errorf("drain %q", got)
	}
	if got := (world{metadata: `annotations: {pilot-status/drain: "disk\e\nswap"}`, groups: groups}).resolve(t).Drain; got != "drained: disk swap" {
		t.Errorf("drain %q", got)
	}
}

func TestEntriesUnderOneFloorAreKeptTogether(t *testing.T) {
	groups := []string{group("g", "pilot-status/min-healthy: '2'", payLabels)}
	if got := (world{groups: groups}).resolve(t).Placement.Key; got != (api.Key{Kind: api.KindGroup, Name: "g"}) {
		t.Errorf("placed by %v, want the group", got)
	}
	target := world{metadata: "namespace: ''", groups: groups, services: []string{serviceEntry("s", "pilot-status/min-healthy: most", "")}}.resolve(t)
	var floors []string
	for _, floor := range target.Floors {
		floors = append(floors, fmt.Sprint(floor.Of, " ", floor.Floor, " ", floor.Problem != ""))
	}
	if diff := cmp.Diff([]string{"WorkloadGroup /g 2 false", "ServiceEntry /s 100% true"}, floors); diff != "" || target.Placement.Key.Name != "" {
		t.Errorf("placed by %v, want the namespace; floors: %s", target.Placement.Key, diff)
	}
}
