package entries

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"go.uber.org/atomic"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox/faultproxy"
	"github.com/pilot-status/pilot-status/tools/sandbox/target"
)

const (
	enforcedBy = "pilot-status/enforced-by"
	routable   = "pilot-status/routable"
	// quickProbe takes a port.
	quickProbe = `{periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 1, damping: false, httpGet: {port: %d}}`
	// plainEntry takes a name, an address and labels.
	plainEntry = `
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata: {name: %s}
spec: {address: %q, labels: {%s}}
---`
	// anyServiceEntry takes a name, annotations, a port and further fields of the spec.
	anyServiceEntry = `
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: %[1]s, annotations: {%[2]s}}
spec: {hosts: [%[1]s.example.test], ports: [{name: http, number: 80, protocol: HTTP, targetPort: %[3]d}], %[4]s}
---`
	// discoveringGroup takes a value to discover, and a port.
	discoveringGroup = `
apiVersion: networking.istio.io/v1
kind: WorkloadGroup
metadata: {name: api, labels: {app.kubernetes.io/instance: git}, annotations: {pilot-status/discover: %q, pilot-status/probe: '` + quickProbe + `'}}
spec: {metadata: {labels: {app: api}}, template: {}}`
)

// servers starts n servers on one port, at 127.0.0.1 and the addresses that follow it.
func servers(t *testing.T, n int) []*harness.Target {
	t.Helper()
	all := []*harness.Target{harness.HTTP(t)}
	for i := 2; i <= n; i++ {
		all = append(all, harness.NewTarget(t, target.Options{Addr: fmt.Sprintf("127.0.0.%d:%d", i, all[0].Port)}))
	}
	return all
}

// checkedWith returns the annotations that opt a service in with a quick probe.
func checkedWith(port int) string {
	return fmt.Sprintf(`%s: "true", %s: '`+quickProbe+`'`, optIn, probe, port)
}

func waitSays(o harness.Object, kind string, parts ...string) {
	o.WaitUntil(func(*unstructured.Unstructured) error {
		got, _ := o.Condition(kind)
		for _, part := range parts {
			if !strings.Contains(got.String(), part) {
				return fmt.Errorf("want %q in %s", part, kind)
			}
		}
		return nil
	})
}

// waitMetadata waits for the value of an annotation or label. An empty value means none.
func waitMetadata(o harness.Object, key, want string) {
	o.WaitUntil(func(object *unstructured.Unstructured) error {
		if got := object.GetAnnotations()[key] + object.GetLabels()[key]; got != want {
			return fmt.Errorf("%s is %q, want %q", key, got, want)
		}
		return nil
	})
}

func TestOneAnnotationOptsAServiceInAndOut(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	apps := servers(t, 2)
	apps[1].Down()
	const labels = "app: pay, " + routable + ": 'true'"
	manifest := fmt.Sprintf(strings.Repeat(plainEntry, 3), "up", apps[0].Host, labels, "dead", apps[1].Host, labels, "own", apps[0].Host, labels)
	git := harness.WriteFile(t, "entries.yaml", manifest)
	env.Kubectl("apply", "-f", git)
	// The Service's ports are all that says where to probe.
	env.Apply(`{apiVersion: v1, kind: Service, metadata: {name: pay}, spec: {selector: {%s}, ports: [{name: http, port: 80, targetPort: %d}, {name: dns, port: 53, protocol: UDP}]}}`, labels, apps[0].Port)
	service, up, dead, own := env.Object("v1", "services", "pay"), env.Entry("up"), env.Entry("dead"), env.Entry("own")
	server := env.Serve()

	service.Annotate(optIn, "true")
	waitMetadata(up, enforcedBy, "Service/pay")
	waitMetadata(own, optIn, "True")
	waitSays(service, harness.GatewayHealthy, "not enforced, so still in rotation: dead")
	waitSays(up, harness.Healthy, "TCP connect to "+apps[0].Addr)
	waitMetadata(dead, optIn, "")
	server.WaitMetric(1, "pilot_status_service_members", "kind=Service", "name=pay", "state=unenforced")

	service.Annotate(probe, fmt.Sprintf(quickProbe, apps[0].Port))
	apps[1].Up()
	waitMetadata(dead, optIn, "True")
	server.Proxy.Reset()
	env.Kubectl("apply", "-f", git)
	env.Kubectl("apply", "--server-side", "-f", git)
	if writes := server.Proxy.Requests(faultproxy.Write, faultproxy.Resource("workloadentries"), faultproxy.Not(faultproxy.StatusWrite)); len(writes) > 0 || up.Get().GetAnnotations()[optIn] != "True" {
		t.Errorf("applying the manifests again took our annotation, or cost the writes %v", writes)
	}

	apps[1].Down()
	waitMetadata(dead, routable, "false")
	harness.Must(t, dead.Is(harness.Healthy, "False", "ConnectionRefused"))
	dead.Patch(`metadata: {labels: {%s: null}}`, routable)
	waitMetadata(dead, routable, "false")

	own.Annotate(optIn, "true")
	service.Unannotate(optIn)
	for _, entry := range []harness.Object{up, dead} {
		entry.WaitAbsent(harness.Healthy)
		for _, key := range []string{optIn, enforcedBy, routable} {
			waitMetadata(entry, key, "")
		}
	}
	service.WaitAbsent(harness.GatewayHealthy)
	waitMetadata(own, enforcedBy, "")
	waitMetadata(own, optIn, "true")
}

func TestWithoutThePermissionAServiceSaysSoAndTakesNothingOut(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	app := harness.HTTP(t)
	env.Apply(plainEntry, "pay-1", app.Host, "app: pay")
	env.Apply(anyServiceEntry, "pay", checkedWith(app.Port), app.Port, "resolution: STATIC, workloadSelector: {labels: {app: pay}}")
	env.Apply(anyServiceEntry, "typo", checkedWith(app.Port), app.Port, "resolution: STATIC, workloadSelector: {labels: {app: pya}}")
	env.Apply(discoveringGroup, "dns://localhost", app.Port)
	rbac := harness.Render(t, "pilot-status", env.Namespace, "{manageEntries: false, namespaces: ["+env.Namespace+"]}", "--show-only", "templates/rbac.yaml").Stdout
	env.Apply(rbac)
	env.WaitGranted("pilot-status", rbac)
	token := env.Token("pilot-status")
	server := env.NewServerAs(token, "--manage-entries=false")
	server.Start()
	waitSays(env.ServiceEntry("pay"), harness.Held, "NotManaged", "needs --manage-entries")
	waitSays(env.Group("api"), harness.Held, "NotManaged", "needs --manage-entries")
	waitSays(env.ServiceEntry("typo"), harness.Healthy, "False", "matches the selector app=pya")
	server.WaitMetric(1, "pilot_status_permission_missing")
	server.Stop()

	server = env.NewServerAs(token)
	server.Start()
	waitSays(env.ServiceEntry("pay"), harness.Held, "NotManaged", "may not patch workloadentries")
	waitSays(env.Group("api"), harness.Held, "NotManaged", "may not patch workloadentries")
	server.WaitMetric(1, "pilot_status_permission_missing", "resource=workloadentries.networking.istio.io")
	waitMetadata(env.Entry("pay-1"), optIn, "")
	server.WaitMetric(0, "pilot_status_queue_depth")
}

func TestInlineEndpointsAndHostsAreProbedAddressByAddress(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	apps, dns := servers(t, 3), newZone(t)
	port := apps[0].Port
	var host atomic.Value
	apps[1].Handle(func(_ http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Host, "127.") {
			host.Store(r.Host)
		}
	})
	dns.set("named.example.test", apps[0].Host, apps[1].Host, apps[2].Host)
	apps[2].Down()
	env.Apply(anyServiceEntry, "inline", checkedWith(port), port, "resolution: STATIC, endpoints: [{address: 127.0.0.1}, {address: 127.0.0.2}, {address: 127.0.0.3}]")
	env.Apply(anyServiceEntry, "named", checkedWith(port), port, "resolution: DNS")
	env.Apply(anyServiceEntry, "gone", optIn+": 'true'", port, "resolution: DNS")
	env.Apply(anyServiceEntry, "none", optIn+": 'true'", port, "resolution: NONE")
	inline := env.ServiceEntry("inline")
	inline.PatchStatus(`status: {addresses: [{host: inline.example.test, value: 240.240.0.1}]}`)
	server := env.Serve("--dns-server", dns.addr)

	waitSays(inline, harness.Healthy, "True Degraded", "2 of 3 answer; 127.0.0.3 does not", "pilot-status convert")
	waitSays(env.ServiceEntry("named"), harness.Healthy, "2 of 3 answer; 127.0.0.3 of named.example.test does not")
	waitSays(env.ServiceEntry("gone"), harness.Healthy, "False", "the name has no address")
	waitSays(env.ServiceEntry("none"), harness.Held, "resolution NONE")
	if want := fmt.Sprint("named.example.test:", port); host.Load() != want {
		t.Errorf("the probe's Host is %v, want %s", host.Load(), want)
	}

	server.Stop()
	server.Proxy.Reset()
	server.Start()
	apps[0].WaitHits(6)
	expectNoWrites(t, server)

	inline.Unannotate(optIn)
	inline.WaitAbsent(harness.Healthy)
	if addresses, _, _ := unstructured.NestedSlice(inline.Get().Object, "status", "addresses"); len(addresses) != 1 {
		t.Errorf("status.addresses is %v, want it as istiod left it", addresses)
	}
	server.WaitMetric(3, "pilot_status_targets", "kind=InlineEndpoint")
}

func TestDiscoveryKeepsAnEntryForEachAddress(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	apps, dns := servers(t, 2), newZone(t)
	dns.set("api.example.test", apps[0].Host, apps[1].Host)
	apps[1].Down()
	env.Apply(discoveringGroup, "dns://api.example.test", apps[0].Port)
	env.Apply(plainEntry, "by-hand", apps[0].Host, "app: api")
	group, first, second := env.Group("api"), env.Entry("api-127-0-0-1"), env.Entry("api-127-0-0-2")
	env.Serve("--dns-server", dns.addr)
	first.WaitHealthy()
	second.WaitUnhealthy("ConnectionRefused")
	waitMetadata(second, optIn, "True")
	waitMetadata(first, "app.kubernetes.io/instance", "")

	group.Patch(`spec: {template: {weight: 7}}`)
	first.WaitUntil(func(entry *unstructured.Unstructured) error {
		if weight, _, _ := unstructured.NestedInt64(entry.Object, "spec", "weight"); weight != 7 {
			return fmt.Errorf("the weight is %d, want the template's", weight)
		}
		return nil
	})
	group.Annotate("pilot-status/discover", "api.example.test")
	waitSays(group, harness.Held, "DiscoveryFailed", "is not dns://NAME")
	harness.Must(t, first.Is(harness.Healthy, "True", ""))

	group.Unannotate("pilot-status/discover")
	harness.Eventually(t, func() error {
		if first.Exists() || second.Exists() {
			return fmt.Errorf("the entries of %s are still there", group)
		}
		return nil
	})
	waitMetadata(env.Entry("by-hand"), optIn, "")
}

func TestADiscoveredEntryThatHasLostItsLastAnnotationIsRepaired(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	app, dns := harness.HTTP(t), newZone(t)
	dns.set("api.example.test", app.Host)
	env.Apply(discoveringGroup, "dns://api.example.test", app.Port)
	group, entry := env.Group("api"), env.Entry("api-127-0-0-1")
	group.Annotate(optIn, "observe")
	env.Serve("--dns-server", dns.addr)
	entry.WaitHealthy()

	entry.Patch(`{metadata: {annotations: null}, spec: {ports: {stray: 1}}}`)
	group.Patch(`spec: {template: {weight: 7}}`)
	waitMetadata(entry, "pilot-status/server-name", "api.example.test")
	if ports, _, _ := unstructured.NestedMap(entry.Get().Object, "spec", "ports"); len(ports) > 0 {
		t.Errorf("the entry still has the ports %v", ports)
	}
}
