package lint

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/manifest"
)

const (
	enforced = `proxy.istio.io/health-checks-enabled: "true"`
	probed   = enforced + `, pilot-status/probe: "http://:80"`
	address  = "address: 192.0.2.1"
)

func document(kind, name, annotations, spec string) string {
	return fmt.Sprintf("---\napiVersion: networking.istio.io/v1\nkind: %s\nmetadata: {name: %s, annotations: {%s}}\nspec: {%s}\n", kind, name, annotations, spec)
}

func entry(annotations, spec string) string { return document(kindEntry, "a", annotations, spec) }

func group(annotations, spec string) string {
	return document(kindGroup, "g", annotations, "template: {labels: {app: a}}, "+spec)
}

func selecting(annotations, selector string) string {
	return document(kindServiceEntry, "s", annotations, "hosts: [a.test], resolution: STATIC, workloadSelector: {labels: {"+selector+"}}")
}

func service(annotations, selector string) string {
	return strings.Replace(document(kindService, "k", annotations, "ports: [{port: 80}], selector: {"+selector+"}"), "networking.istio.io/", "", 1)
}

func TestEachTimeToEjectionIsStatedOnceAndFailsNothing(t *testing.T) {
	text := entry(probed, address) + document(kindEntry, "b", probed, "address: 192.0.2.2") + group("", "probe: {periodSeconds: 5, httpGet: {port: 80}}")
	documents, err := manifest.Read("f", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	report := Check(documents, Options{Namespace: "ns"})
	if len(report.Findings) != 0 || len(report.Notes) != 2 {
		t.Fatalf("got %+v, want two notes", report)
	}
	for i, want := range []string{"or 13s of a hang (the same for 1 more probe)", "16s of a hang; that is slower than the default's 13s"} {
		if !strings.Contains(report.Notes[i].Message, want) {
			t.Errorf("got %q, want %q", report.Notes[i].Message, want)
		}
	}
}

func TestEachFaultIsFoundOnceAndNamesItsField(t *testing.T) {
	member := address + ", labels: {app: a}"
	loopback := "probe: {httpGet: {host: 127.0.0.1, port: 80}}"
	ambient := "apiVersion: v1\nkind: Namespace\nmetadata: {name: ns, labels: {istio.io/dataplane-mode: ambient}}\n"
	exec := "probe: {exec: {command: [check]}}"
	for name, c := range map[string]struct{ text, want string }{
		"a sound entry":       {entry(probed, address), ""},
		"a group's probe":     {entry(enforced, member) + group("", "probe: {httpGet: {port: 80}}"), ""},
		"a command for agent": {entry(enforced+", pilot-status/probe: agent", member) + group("", exec), ""},
		"another network":     {entry(probed, address) + document(kindEntry, "b", probed, address+", network: far"), ""},
		"another's Gateway":   {"apiVersion: example.com/v1\nkind: Gateway\n", ""},

		"a central command": {entry(enforced, member) + group("", exec), "f:5: error: WorkloadEntry ns/a: spec: spec.probe of WorkloadGroup g: an exec probe"},
		"a broken group":    {entry(enforced, member) + group("", "probe: {periodSeconds: 1}"), "f:10: error: WorkloadGroup ns/g: spec.probe: "},
		"a broken probe":    {entry(enforced+", pilot-status/probe: 'htp://:80'", address), "f:4: error: WorkloadEntry ns/a: metadata.annotations[pilot-status/probe]: unknown scheme"},
		"an unknown port":   {entry(enforced+", pilot-status/probe: 'http://:web'", address), `[pilot-status/probe]: no port is named "web"`},
		"a probe as a map":  {entry("pilot-status/probe: {tcpSocket: {port: 1}}", address), "put a | after the colon"},
		"an unquoted true":  {entry("proxy.istio.io/health-checks-enabled: true", address), "YAML reads it as true: put it in quotes"},
		"an unquoted off":   {entry(probed+", pilot-status/brake: off", address), "YAML reads it as false: put it in quotes"},
		"a misspelt name":   {entry("pilot-status.io/probe: x", address), "error: WorkloadEntry ns/a: metadata.annotations[pilot-status.io/probe]: pilot-status.io/probe is not an annotation of pilot-status: did you mean pilot-status/probe?"},
		"a misspelt opt-in": {entry("proxy.istio.io/health-check-enabled: 'true'", address), "did you mean proxy.istio.io/health-checks-enabled?"},
		"a misspelt field":  {entry(probed, "addr: 192.0.2.1"), "spec.addr: unknown field"},
		"a field in a list": {group("", "probe: {httpGet: {port: 80, httpHeaders: [{nam: a}]}}"), "spec.probe.httpGet.httpHeaders[0].nam: unknown field"},
		"a quoted port":     {entry(probed, address+", ports: {http: '80'}"), "spec.ports.http: it has to be a whole number"},
		"a port too high":   {entry(probed, address+", ports: {http: 70000}"), "spec.ports.http: a port is from 1 to 65535"},
		"a port in address": {entry("pilot-status/probe: agent, "+enforced, "address: '192.0.2.1:80'"), "spec.address: an address has no port or scheme"},
		"no address":        {entry(probed, ""), "spec.address: an entry needs an address"},
		"a wrong version":   {strings.Replace(entry(probed, address), "/v1", "/v2", 1), "f:2: error: WorkloadEntry ns/a: apiVersion: "},
		"a broken floor":    {group("pilot-status/min-healthy: half", ""), "error: WorkloadGroup ns/g: metadata.annotations[pilot-status/min-healthy]: "},
		"a misspelt kind":   {document("WorkloadEntries", "a", probed, address), `f:3: error: kind: networking.istio.io has no kind "WorkloadEntries"`},
		"an invalid name":   {document(kindEntry, "Pay_1", probed, address), "metadata.name: a name has lower-case letters"},
		"no kind":           {"metadata: {name: a}", "f:1: error: this is not a Kubernetes object"},

		"no probe":          {entry(enforced, address), "warning: WorkloadEntry ns/a: spec: the entry is enforced and will lose its traffic: going by these files, no probe applies"},
		"a group elsewhere": {entry(enforced+", pilot-status/group: far", address), "going by these files, the entry's WorkloadGroup"},
		"not opted in":      {entry("pilot-status/probe: 'http://:80'", address), "warning: WorkloadEntry ns/a: metadata.annotations[pilot-status/probe]: the entry is not probed"},
		"yes for true":      {entry(strings.Replace(probed, "true", "yes", 1), address), "the entry is observe-only"},
		"the wrong kind":    {entry(probed+", pilot-status/min-healthy: '1'", address), "it has no effect on a WorkloadEntry"},
		"loopback":          {entry(probed, "address: 127.0.0.1"), "with the server's default flags"},
		"a bare connect":    {entry(enforced, address+", ports: {http: 80}"), "proves little through a sidecar"},
		"defined twice":     {entry(probed, address) + entry(probed, address), "f:9: warning: WorkloadEntry ns/a: metadata.name: it replaces the object at f:2"},

		"not opted in, no probe":  {entry("", address), ""},
		"opted in by a Service":   {entry("", member) + service(probed, "app: a"), ""},
		"a Service's ports":       {entry(enforced, member) + service("", "app: a"), "proves little"},
		"a Service of pods":       {"apiVersion: v1\nkind: Service\nmetadata: {name: $NAME}\nspec: 1\n", ""},
		"a Service's probe":       {entry("", member) + service(enforced+", pilot-status/probe: 'htp://'", "app: a"), "error: Service ns/k: metadata.annotations[pilot-status/probe]"},
		"services disagree":       {entry("", member) + service(probed, "app: a") + selecting("pilot-status/probe: 'http://:81'", "app: a"), "Service k and ServiceEntry s disagree"},
		"loopback in a group":     {group("", loopback), "warning: WorkloadGroup ns/g: spec.probe: the probe's host is a loopback address"},
		"loopback, and an entry":  {entry(enforced, member) + group("", loopback), "write localhost"},
		"loopback in an entry":    {entry(enforced+", pilot-status/probe: 'http://[::1]:80'", address), "write localhost"},
		"loopback for an agent":   {group("pilot-status/probe: agent", loopback), ""},
		"a pasted client":         {entry(enforced, member) + group("", "probe: {exec: {command: [pg_isready]}}"), "error: WorkloadEntry ns/a: spec: spec.probe of WorkloadGroup g: an exec probe"},
		"gRPC in a group":         {group("", "probe: {grpc: {port: 9}}"), "error: WorkloadGroup ns/g: spec.probe.grpc: Istio's validator refuses"},
		"a misspelt Gateway":      {"apiVersion: gateway.networking.k8s.io/v1\nkind: Gatway\nspec: {gatewayClassName: istio}\n", `has no kind "Gatway"`},
		"a route":                 {"apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\n", ""},
		"a drain with an end":     {entry(probed+", pilot-status/drain: '', pilot-status/drained-by: me, pilot-status/drain-until: 2030-01-01T00:00:00+02:00", address), ""},
		"an end that is no time":  {entry(probed+", pilot-status/drain: '', pilot-status/drain-until: 2h", address), "so the drain has no end"},
		"discovery":               {group("pilot-status/discover: 'dns://pay.example.com'", ""), ""},
		"broken discovery":        {group("pilot-status/discover: 'ftp://a'", ""), "error: WorkloadGroup ns/g: metadata.annotations[pilot-status/discover]"},
		"inline endpoints":        {document(kindServiceEntry, "s", enforced, "hosts: [a.test], resolution: DNS"), "pilot-status convert"},
		"nothing to probe":        {document(kindServiceEntry, "s", enforced, "hosts: [a.test]"), "nothing can be probed"},
		"one host, two selectors": {selecting("", "app: a") + strings.Replace(selecting("", "app: b"), "name: s", "name: t", 1), "istiod drops the ports of one"},
		"a name under STATIC":     {entry("", "address: a.test, labels: {app: a}") + selecting("", "app: a"), "leaves it out of ServiceEntry s, because its address is not an IP address"},
		"resolution NONE":         {strings.Replace(selecting(probed, "app: a"), "resolution: STATIC, ", "", 1), "spec.resolution: sidecars ignore the health of its members"},
		"a derived label":         {entry("", address+", locality: east/a") + selecting(enforced+", pilot-status/probe: 'http://:web'", "topology.kubernetes.io/region: east"), `no port is named "web"`},
		"a drain, unchecked":      {entry("pilot-status/drain: disk", address), ""},
		"ambient":                 {ambient + entry(probed, member) + selecting("", "app: a"), ""},
		"ambient, an identity":    {ambient + entry(probed, member+", serviceAccount: a") + selecting("", "app: a"), "warning: ServiceEntry ns/s: spec: its namespace is in ambient mode"},
		"ambient, labelled":       {ambient + selecting(probed, "app: a, pilot-status/routable: 'true'"), ""},
		"ambient, unchecked":      {ambient + entry("", member) + selecting("", "app: a"), ""},
		"a label as annotation":   {entry(probed+", pilot-status/routable: 'true'", address), "it is a label"},
		"an annotation as label":  {entry(probed, address+", labels: {pilot-status/drain: x}"), "it is an annotation"},
		"a misspelt label":        {selecting("", "pilot-status/routeable: 'true'"), "unknown label"},
		"an unknown role":         {service("", "pilot-status/role: master"), "a role is primary or replica"},
		"a Secret's label":        {"apiVersion: v1\nkind: Secret\nmetadata: {name: a, labels: {pilot-status/probe-secret: 'yes'}}\ndata: {}\n", `only if it is "true"`},

		"an agent, mutual TLS":   {entry(enforced+", pilot-status/probe: agent", address+", serviceAccount: pay"), "warning: WorkloadEntry ns/a: spec.serviceAccount: with a"},
		"an agent, a sidecar":    {entry(enforced+", pilot-status/probe: agent", address+", serviceAccount: pay, labels: {security.istio.io/tlsMode: istio}"), ""},
		"agents, mutual TLS":     {document(kindGroup, "g", "", "template: {serviceAccount: pay}, "+exec), "security.istio.io/tlsMode"},
		"an agent's annotations": {entry(probed+", pilot-status/agent-expiry: soon, pilot-status/agent-refused: then", address), ""},

		"one probe, many entries": {
			entry("", member) + document(kindEntry, "b", "", "address: 192.0.2.2, labels: {app: a}") + service(enforced, "app: a"),
			"(the same for 1 more entry)",
		},
		"one address": {
			entry(probed, "address: '2001:db8::1'") + document(kindEntry, "b", probed, "address: '2001:DB8:0::1'"),
			"f:10: warning: WorkloadEntry ns/b: spec.address: 2001:db8::1 is also the address of WorkloadEntry ns/a at f:5",
		},
	} {
		documents, err := manifest.Read("f", strings.NewReader(c.text))
		if err != nil {
			t.Fatal(err)
		}
		findings := Check(documents, Options{Namespace: "ns"}).Findings
		if len(findings) != min(1, len(c.want)) || !strings.Contains(fmt.Sprint(findings), c.want) {
			t.Errorf("%s: got %v, want %q", name, findings, c.want)
		}
	}
}
