package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

const port = "ports: [{name: a, number: 1}], "

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func serviceEntry(t *testing.T, metadata, spec string) Manifest {
	t.Helper()
	return parse[Manifest](t, "{apiVersion: v, kind: ServiceEntry, metadata: {"+metadata+"}, spec: {"+spec+"}}")
}

func among(t *testing.T, manifests ...Manifest) *Objects {
	t.Helper()
	objects, err := Among(manifests)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

// printed returns a plan's manifests as they are read back from a file.
func printed(t *testing.T, plan *Plan, err error) []Manifest {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	text, _ := yaml.Marshal(append(plan.Members, plan.Service))
	return parse[[]Manifest](t, string(text))
}

func expect(t *testing.T, manifest Manifest, options Options, want string) {
	t.Helper()
	plan, err := among(t, manifest).Convert(manifest, options)
	if diff := cmp.Diff(parse[[]Manifest](t, want), printed(t, plan, err)); diff != "" {
		t.Error(diff)
	}
	if !strings.Contains(fmt.Sprint(plan.Notes), "in telemetry") {
		t.Errorf("no note tells of the workloads' names: %q", plan.Notes)
	}
}

func TestInlineEndpointsBecomeEntriesWithAllTheirFields(t *testing.T) {
	manifest := serviceEntry(t, "name: pay, namespace: shop, uid: u, resourceVersion: '1', labels: {istio.io/rev: r}, annotations: {kubectl.kubernetes.io/last-applied-configuration: x, a: b}",
		`hosts: [pay.test], resolution: DNS, newField: 1, ports: [{name: http, number: 80}], endpoints: [
			{address: 10.0.0.1, ports: {http: 81}, labels: {v: '1'}, weight: 3, network: n1, locality: eu/a, serviceAccount: s}, {address: 10.0.0.1}, {address: 'fd00::1'}]`)
	manifest["status"] = Manifest{"addresses": []any{}}
	expect(t, manifest, Options{}, `
- apiVersion: v
  kind: WorkloadEntry
  metadata: {name: pay-10-0-0-1, namespace: shop, labels: {istio.io/rev: r, service.istio.io/workload-name: pay-0}}
  spec: {address: 10.0.0.1, ports: {http: 81}, labels: {v: '1', pilot-status/service: pay}, weight: 3, network: n1, locality: eu/a, serviceAccount: s}
- apiVersion: v
  kind: WorkloadEntry
  metadata: {name: pay-10-0-0-1.2, namespace: shop, labels: {istio.io/rev: r, service.istio.io/workload-name: pay-1}}
  spec: {address: 10.0.0.1, labels: {pilot-status/service: pay}}
- apiVersion: v
  kind: WorkloadEntry
  metadata: {name: pay-fd00-1, namespace: shop, labels: {istio.io/rev: r, service.istio.io/workload-name: pay-2}}
  spec: {address: 'fd00::1', labels: {pilot-status/service: pay}}
- apiVersion: v
  kind: ServiceEntry
  metadata:
    name: pay
    namespace: shop
    labels: {istio.io/rev: r}
    annotations: {a: b, proxy.istio.io/health-checks-enabled: 'true', pilot-status/converted-from: '{"resolution":"DNS"}'}
  spec: {hosts: [pay.test], resolution: STATIC, newField: 1, ports: [{name: http, number: 80}], workloadSelector: {labels: {pilot-status/service: pay}}}`)
}

func TestADNSHostBecomesAGroupThatDiscoversIt(t *testing.T) {
	const ports = "ports: [{name: tls, number: 443, targetPort: 8443}, {name: dns, number: 53, protocol: UDP}]"
	const labels = "{labels: {pilot-status/service: api_east, pilot-status/routable: 'true'}}"
	expect(t, serviceEntry(t, "name: api, annotations: {pilot-status/probe: 'https://:8443/'}", "hosts: [api.test], resolution: DNS_ROUND_ROBIN, "+ports), Options{Ambient: true, Cluster: "east"}, `
- apiVersion: v
  kind: WorkloadGroup
  metadata: {name: api, annotations: {pilot-status/discover: 'dns://api.test', pilot-status/probe: 'https://:8443/'}}
  spec: {metadata: `+labels+`, template: {ports: {tls: 8443}}}
- apiVersion: v
  kind: ServiceEntry
  metadata: {name: api, annotations: {proxy.istio.io/health-checks-enabled: 'true', pilot-status/converted-from: '{"resolution":"DNS_ROUND_ROBIN"}'}}
  spec: {hosts: [api.test], resolution: STATIC, `+ports+`, workloadSelector: `+labels+`}`)
}

const tunnelled = "name: s, labels: {networking.istio.io/tunnel: http, app: s}, annotations: {ambient.istio.io/redirection: enabled}"

func TestTheEntriesKeepWhatMakesZtunnelUseMutualTLS(t *testing.T) {
	for spec, want := range map[string][2]string{
		"resolution: STATIC, endpoints: [{address: 10.0.0.1}]": {"metadata", "spec"},
		"resolution: DNS": {"spec.metadata", "spec.metadata"},
	} {
		plan, err := among(t).Convert(serviceEntry(t, tunnelled, port+"hosts: [a.test], "+spec), Options{})
		member := printed(t, plan, err)[0]
		at := func(path string) Manifest {
			found := member
			for step := range strings.SplitSeq(path, ".") {
				found = field(found, step)
			}
			return found
		}
		if at(want[0] + ".annotations")[redirectionAnnotation] != "enabled" || at(want[1] + ".labels")[tunnelLabel] != "http" {
			t.Errorf("%s: got %v", spec, member)
		}
		if !strings.Contains(fmt.Sprint(plan.Notes), "a policy that selects its labels (app)") {
			t.Errorf("%s: the notes are %q", spec, plan.Notes)
		}
	}
}

func manyEndpoints(n int) string {
	endpoints := make([]string, n)
	for i := range endpoints {
		endpoints[i] = fmt.Sprintf("{address: 10.0.%d.%d}", i/200, i%200)
	}
	return "endpoints: [" + strings.Join(endpoints, ", ") + "]"
}

func TestWhatCannotBeConvertedIsRefusedWithItsReason(t *testing.T) {
	around := among(t,
		serviceEntry(t, "name: tls", "hosts: [Shared.test], resolution: DNS, ports: [{name: tls, number: 443}]"),
		serviceEntry(t, "name: far, namespace: far", port+"hosts: [a.test], resolution: DNS"),
		parse[Manifest](t, "{kind: WorkloadGroup, metadata: {name: s}, spec: {template: {}}}"))
	for reason, spec := range map[string]string{
		"is a wildcard":          port + "hosts: ['*.test'], resolution: DNS",
		"takes a wildcard host":  port + "hosts: ['*.test'], resolution: DNS, endpoints: [{address: proxy.test}]",
		"resolution NONE":        port + "hosts: [a.test], endpoints: [{address: 10.0.0.1}]",
		"NONE, which is the def": port + "hosts: [a.test], " + manyEndpoints(300),
		"2 hosts":                port + "hosts: [a.test, b.test], resolution: DNS",
		"merge them":             port + "hosts: [shared.test], resolution: DNS",
		"overwrite":              port + "hosts: [a.test], resolution: DNS",
		"neither":                port + "hosts: [a.test], resolution: STATIC",
		"workloadSelector":       port + "hosts: [a.test], resolution: STATIC, workloadSelector: {}",
		"another host":           port + "resolution: STATIC, endpoints: [{address: 'unix:///a'}]",
		"an IP address":          port + "resolution: STATIC, endpoints: [{address: a.test}]",
		"endpoints[0]":           port + "resolution: STATIC, endpoints: [null]",
		"no TCP port":            "hosts: [a.test], resolution: DNS, ports: [{name: a, number: 1, protocol: UDP}]",
		"not a valid":            "hosts: a.test",
	} {
		if _, err := around.Convert(serviceEntry(t, "name: s", spec), Options{}); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%.200s: got %v, want %q", spec, err, reason)
		}
	}
}

func TestLongNamesStayValid(t *testing.T) {
	manifest := serviceEntry(t, "name: "+strings.Repeat("a.", 126)+"a", port+"resolution: STATIC, "+manyEndpoints(2))
	plan, err := among(t).Convert(manifest, Options{Cluster: "east"})
	names := map[string]bool{}
	for entry := range among(t, printed(t, plan, err)...).specs {
		name := entry.Name
		problems := slices.Concat(validation.IsDNS1123Subdomain(name),
			validation.IsValidLabelValue(entry.Spec.GetLabels()[api.ServiceLabel]), validation.IsValidLabelValue(entry.Labels[workloadNameLabel]))
		if len(problems) > 0 || names[name] {
			t.Errorf("the name %s is taken, or it or a label is not valid: %v", name, problems)
		}
		names[name] = true
	}
}

func TestRevertGivesTheServiceEntryAsItWas(t *testing.T) {
	for _, metadata := range []string{"name: s", tunnelled, "name: s, namespace: shop, annotations: {proxy.istio.io/health-checks-enabled: observe, pilot-status/probe: 'http://:1/'}"} {
		for _, spec := range []string{
			"hosts: [a.test], resolution: DNS",
			"hosts: [a.test], resolution: DNS_ROUND_ROBIN",
			"hosts: [a.test], resolution: DNS, endpoints: [{address: b.test, weight: 2, newField: 1}, {address: 10.0.0.1, labels: {v: '1'}, ports: {a: 2}}]",
			"hosts: ['*.test'], resolution: DNS, endpoints: [{address: 10.0.0.1}]",
			"hosts: [a.test], resolution: STATIC, " + manyEndpoints(300),
		} {
			original := serviceEntry(t, metadata, port+spec)
			plan, err := among(t).Convert(original, Options{Ambient: true, Cluster: "east"})
			converted := printed(t, plan, err)
			slices.Reverse(converted)
			plan, err = among(t, converted...).Revert(converted[0])
			if diff := cmp.Diff([]Manifest{original}, printed(t, plan, err)); diff != "" {
				t.Errorf("%s, %.100s: %s", metadata, spec, diff)
			}
		}
	}
}

// These are as format version 2 has them, with no record of what was overwritten.
func TestRevertWorksWithoutARecord(t *testing.T) {
	const optedIn = "name: s, annotations: {proxy.istio.io/health-checks-enabled: 'true'}"
	const group = "{kind: WorkloadGroup, metadata: {name: s, annotations: {pilot-status/discover: '%s'}}, spec: {metadata: {labels: {%s}}, template: {ports: {a: 1}}}}"
	const ours = "pilot-status/service: s"
	discovered := parse[Manifest](t, "{kind: WorkloadEntry, metadata: {name: d, labels: {pilot-status/discovered: 'true'}}, spec: {address: 10.9.9.9, labels: {"+ours+"}}}")
	for name, c := range map[string]struct{ selector, member, want, refusal string }{
		"entries":         {ours, "{kind: WorkloadEntry, metadata: {name: e}, spec: {address: 10.0.0.1, labels: {" + ours + "}}}", "resolution: STATIC, endpoints: [{address: 10.0.0.1}]", ""},
		"a host":          {ours, fmt.Sprintf(group, "dns://a.test", ours), "resolution: DNS", ""},
		"a group by hand": {"app: s", fmt.Sprintf(group, "dns://b.test", "app: s"), "resolution: DNS, endpoints: [{address: b.test, labels: {app: s}}]", ""},
		"SRV records":     {ours, fmt.Sprintf(group, "srv://_a._tcp.test", ours), "", "SRV records"},
		"no members":      {ours, fmt.Sprintf(group, "dns://a.test", "app: other"), "", "pass the manifests of step 1"},
		"never converted": {"app: s", "{kind: WorkloadEntry, metadata: {name: e}, spec: {address: 10.0.0.1, labels: {app: s}}}", "", ErrNotNeeded.Error()},
	} {
		converted := serviceEntry(t, optedIn, port+"hosts: [a.test], resolution: STATIC, workloadSelector: {labels: {"+c.selector+"}}")
		plan, err := among(t, converted, discovered, parse[Manifest](t, c.member)).Revert(converted)
		if c.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), c.refusal) || errors.Is(err, ErrNotNeeded) != (name == "never converted") {
				t.Errorf("%s: got %v, want %q", name, err, c.refusal)
			}
		} else if diff := cmp.Diff([]Manifest{serviceEntry(t, optedIn, port+"hosts: [a.test], "+c.want)}, printed(t, plan, err)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
