package topology

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func kubeService(name, annotations, spec string) string {
	return group(name, annotations, "selector: {app: pay}, "+spec)
}

func list(items ...string) []string { return items }

func TestImpliedPortsAreThoseThatIstiodRoutesTo(t *testing.T) {
	for name, c := range map[string]struct {
		world
		want string
	}{
		"an entry's port that no service uses": {world{spec: "ports: {metrics: 15020}", services: list(serviceEntry("s", "", "{name: http, number: 8081}"))}, ":8081"},
		"an entry's port over the target port": {world{spec: "ports: {http: 1}", services: list(serviceEntry("s", "", "{name: http, number: 80, targetPort: 2}, {name: b, number: 3}"))}, " ports 1, 3"},
		"a Service's target port":              {world{kube: list(kubeService("k", "", "ports: [{port: 80, targetPort: 8090}]"))}, ":8090"},
		"a Service's port alone":               {world{kube: list(kubeService("k", "", "ports: [{port: 80}]"))}, ":80"},
		"a Service's port by its name":         {world{spec: "ports: {http: 1}", kube: list(kubeService("k", "", "ports: [{name: http, port: 80, targetPort: 2}]"))}, ":1"},
		"a Service's named target ports":       {world{spec: "ports: {web: 1, a: 9}", kube: list(kubeService("k", "", "ports: [{name: a, port: 80, targetPort: web}, {name: b, port: 81, targetPort: absent}]"))}, ":1"},
		"a Service's UDP port":                 {world{spec: "ports: {dns: 53}", kube: list(kubeService("k", "", "ports: [{name: dns, port: 53, protocol: UDP}, {name: udp-not, port: 7}]"))}, ":7"},
		"only UDP is routed":                   {world{spec: "ports: {dns: 53, admin: 9}", kube: list(kubeService("k", "", "ports: [{name: dns, port: 53, protocol: UDP}]"))}, ":9"},
		"a headless Service":                   {world{spec: "ports: {a: 4}", kube: list(kubeService("k", "", "clusterIP: None, ports: [{port: 80}]"))}, ":4"},
		"both kinds":                           {world{services: list(serviceEntry("s", "", "{number: 5}")), kube: list(kubeService("k", "", "ports: [{port: 6}]"))}, " ports 5, 6"},
	} {
		if target := c.resolve(t); !target.Implied || target.Probe == nil || target.Probe.String() != "TCP connect to 10.0.0.1"+c.want {
			t.Errorf("%s: probe %v (implied: %t) and problem %v, want %q", name, target.Probe, target.Implied, target.Problem, c.want)
		}
	}
}

func TestAServicesProbeComesAfterTheGroups(t *testing.T) {
	services := list(serviceEntry("s", "pilot-status/probe: '{httpGet: {port: web, path: /service}}'", "{name: web, number: 80, targetPort: 8080}"))
	for want, w := range map[string]world{
		":8080/service": {services: services},
		":81/service":   {services: services, spec: "ports: {web: 81}", kube: list(kubeService("k", "pilot-status/probe: 'http://:81/service'", ""))},
		":3/spec":       {services: services, groups: list(group("g", "", payLabels+", "+specProbe))},
		":1/own":        {services: services, metadata: ownProbe, kube: list(kubeService("k", "pilot-status/probe: 'tcp://:9'", ""))},
	} {
		if target := w.resolve(t); target.Probe == nil || target.Implied || !strings.HasSuffix(target.Probe.String(), want) {
			t.Errorf("probe %v and problem %v, want %s", target.Probe, target.Problem, want)
		}
	}
	for _, other := range []string{"tcp://:9", "none"} {
		target := world{services: services, kube: list(kubeService("k", "pilot-status/probe: '"+other+"'", ""))}.resolve(t)
		if target.Probe != nil || !strings.Contains(target.Problem.Message, "Service k and ServiceEntry s disagree") {
			t.Errorf("beside %s: probe %v and problem %v, want a hold that names both services", other, target.Probe, target.Problem)
		}
	}
}

func TestWhoOptsAnEntryIn(t *testing.T) {
	const observe, enforce = api.OptIn + ": observe", api.OptIn + ": 'true'"
	const ours = api.OptIn + ": 'True', " + api.EnforcedBy + ": Service/k"
	for _, c := range []struct{ entry, group, service, want string }{
		{"", "", "", "false // false"},
		{"", observe, "", "true WorkloadGroup//g false"},
		{"", observe, enforce, "true Service//k true"},
		{observe, "", enforce, "true // false"},
		{ours, "", enforce, "true Service//k true"},
		{ours, "", observe, "true Service//k false"},
		{ours, "", "", "true // false"},
		{enforce + ", " + api.EnforcedBy + ": Service/k", "", observe, "true // false"},
	} {
		target := world{metadata: "annotations: {" + c.entry + "}", groups: list(group("g", c.group, payLabels)), kube: list(kubeService("k", c.service, ""))}.resolve(t)
		if got := fmt.Sprint(target.Checked, " ", target.OptedInBy, " ", target.Enforce); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAServicesGuardsReachItsMembers(t *testing.T) {
	w := world{kube: list(kubeService("k", "pilot-status/brake: 'off', pilot-status/min-healthy: '1'", "ports: [{port: 80}]"))}
	if target := w.resolve(t); !target.Unbraked || len(target.Floors) != 1 || target.Placement.Key != (api.Key{}) {
		t.Errorf("got %+v, want no brake, one floor and the namespace's placement", target)
	}
	if w.metadata = "annotations: {pilot-status/brake: 'on'}"; w.resolve(t).Unbraked {
		t.Error("the service's value won over the entry's")
	}
}

func TestOurOwnLabelsTakeNoEntryOutOfItsServices(t *testing.T) {
	const selector = "labels: {app: pay, pilot-status/routable: 'true', pilot-status/role: primary}"
	tracked := newFleet(t)
	tracked.service("{metadata: {name: s}, spec: {workloadSelector: {" + selector + "}}}")
	tracked.group("{metadata: {name: g}, spec: {metadata: {" + selector + "}}}")
	tracked.entry(`{metadata: {name: e, annotations: {` + api.OptIn + `: 'true'}, labels: {pilot-status/routable: 'false', pilot-status/role: replica}},
		spec: {labels: {app: pay, pilot-status/routable: 'true'}}}`)
	if got := fmt.Sprint(tracked.target("e").Services); got != "[WorkloadGroup//g ServiceEntry//s]" {
		t.Errorf("its services are %s", got)
	}
	if got := fmt.Sprint(tracked.target("e").Serves); got != "[WorkloadGroup//g]" {
		t.Errorf("as a standby it serves %s", got)
	}
}

func TestServersCompeteForAServiceThatSelectsByTheRoleAlone(t *testing.T) {
	tracked := newFleet(t)
	tracked.service("{metadata: {name: s}, spec: {workloadSelector: {labels: {pilot-status/role: primary}}}}")
	tracked.service("{metadata: {name: reads}, spec: {workloadSelector: {labels: {zone: replica, pilot-status/role: replica}}}}")
	for _, role := range []string{"primary", "replica"} {
		tracked.entry(`{metadata: {name: %s, annotations: {`+api.OptIn+`: 'true'}, labels: {zone: %[1]s, pilot-status/role: %[1]s}}}`, role)
	}
	if a, b := tracked.target("primary").RoleServices, tracked.target("replica").RoleServices; len(a) != 1 || len(b) != 2 || b[0].Name != "reads" || a[0] != b[1] {
		t.Errorf("they compete within %v and %v", a, b)
	}
	tracked.service("{metadata: {name: cart}, spec: {workloadSelector: {labels: {app: cart, pilot-status/role: primary}}}}")
	tracked.entry(`{metadata: {name: cart, annotations: {` + api.OptIn + `: 'true'}, labels: {app: cart, pilot-status/role: primary}}}`)
	if got := fmt.Sprint(tracked.target("cart").RoleServices); got != "[ServiceEntry//cart]" {
		t.Errorf("a server with a service of its own competes within %s", got)
	}
}

func TestOnlyAServiceThatTakesAnEntryIsItsRoute(t *testing.T) {
	const floor = api.MinHealthy + ": '1'"
	const optIn = api.OptIn + ": 'true', " + floor
	static := group("static", optIn, "resolution: STATIC, workloadSelector: {labels: {app: pay}}")
	dns := group("dns", "", "resolution: DNS, workloadSelector: {labels: {app: pay}}")
	primary := group("primary", "", "resolution: STATIC, workloadSelector: {labels: {app: pay, pilot-status/role: primary}}")
	groups := list(group("g", floor, payLabels))
	names := func(keys []api.Key) (text string) {
		for _, key := range keys {
			text += key.Name + " "
		}
		return text
	}
	for want, w := range map[string]world{
		"dns static | static | g dns static | 2": {services: list(static, dns)},
		"dns | dns | g dns | 1":                  {services: list(static, dns), spec: "address: pay.example"},
		"| | g | 0":                              {services: list(static), spec: "address: pay.example"},
		"| | g | 1":                              {},
		"| | g static | 0":                       {services: list(static), metadata: "labels: {istio.io/draining: x}"},
		"primary | primary | g | 1":              {services: list(primary)},
	} {
		w.groups = groups
		target := w.resolve(t)
		if got := fmt.Sprintf("%s| %s| %s| %d", names(target.Routes), names(target.Protected), names(target.Serves), len(target.Floors)); got != want {
			t.Errorf("routes, protected, served and floors are %q, want %q", got, want)
		}
	}
}

func TestALocalityMayComeFromALabel(t *testing.T) {
	if got := (world{metadata: "labels: {istio-locality: east.a}"}).resolve(t).Zone.Locality; got != "east/a" {
		t.Errorf("got %q", got)
	}
}
