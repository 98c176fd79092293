package entries

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
)

func TestProbesReachNoNodeAndNoOtherNamespace(t *testing.T) {
	t.Parallel()
	env := harness.Private(t, sandbox.Options{Backend: sandbox.Full})
	other, apps, dns := env.Sibling(), servers(t, 5), newZone(t)
	vm, ownPod, pod, service, node := apps[0], apps[1], apps[2], apps[3], apps[4]
	port := vm.Port
	env.CreatePod(harness.Pod{Name: "own", IP: ownPod.Host})
	other.CreatePod(harness.Pod{Name: "pay", IP: pod.Host, Labels: map[string]string{"app": "pay"}}).
		PatchStatus(`status: {containerStatuses: [{name: istio-proxy, image: none, imageID: none, restartCount: 0, ready: true}]}`)
	other.Apply(`{apiVersion: v1, kind: Service, metadata: {name: pay}, spec: {type: LoadBalancer, ports: [{port: 80}]}}`)
	other.Object("v1", "services", "pay").PatchStatus(`status: {loadBalancer: {ingress: [{ip: %s}]}}`, service.Host)
	env.Apply(`{apiVersion: v1, kind: Node, metadata: {name: node}}`)
	env.ClusterObject("v1", "nodes", "node").PatchStatus(`status: {addresses: [{type: InternalIP, address: %s}]}`, node.Host)
	dns.set("pay.example.test", pod.Host)
	vm.Handle(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+net.JoinHostPort(pod.Host, fmt.Sprint(port)), http.StatusFound)
	})

	const entry = `{apiVersion: networking.istio.io/v1, kind: WorkloadEntry, metadata: {name: %s, annotations: {%s}}, spec: {address: %s}}`
	refused := map[string]string{"pod": pod.Host, "service": service.Host, "node": node.Host, "name": "pay.example.test", "redirect": vm.Host}
	for name, address := range refused {
		env.Apply(entry, name, checkedWith(port), address)
	}
	env.Apply(entry, "host", strings.Replace(checkedWith(port), "port:", "host: "+pod.Host+", port:", 1), ownPod.Host)
	env.Apply(entry, "own", checkedWith(port), ownPod.Host)
	env.Apply(anyServiceEntry, "inline", checkedWith(port), port, "resolution: STATIC, endpoints: [{address: "+pod.Host+"}]")
	env.Apply(discoveringGroup, "dns://pay.example.test", port)
	env.Apply(`{apiVersion: networking.istio.io/v1, kind: Gateway, metadata: {name: selector, annotations: {%s}},
  spec: {selector: {app: pay}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}]}}`, checkedWith(port))
	env.Apply(`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: address, annotations: {%s}},
  spec: {gatewayClassName: istio-remote, addresses: [{value: %s}], listeners: [{name: http, port: 80, protocol: HTTP}]}}`, checkedWith(port), service.Host)

	server := env.Serve("--namespaces=", "--dns-server", dns.addr)
	const flag = "--allow-cluster-addresses"
	for name := range refused {
		waitSays(env.Entry(name), harness.Held, "AddressNotAllowed", flag)
	}
	for _, held := range []harness.Object{env.Entry("host"), env.ServiceEntry("inline"), env.Group("api"), env.IstioGateway("selector"), env.Gateway("address")} {
		waitSays(held, harness.Held, flag)
	}
	env.Entry("own").WaitHealthy()
	for _, foreign := range apps[2:] {
		if foreign.Hits() > 0 {
			t.Errorf("%s was probed", foreign.Host)
		}
	}
	server.Stop()

	server = env.Serve("--namespaces=", flag, service.Host)
	env.Entry("service").WaitHealthy()
	waitSays(env.Entry("node"), harness.Held, "AddressNotAllowed")
	server.Stop()

	// An older role lacks the nodes.
	rbac := harness.Render(t, "older", env.Namespace, "{}", "--show-only", "templates/rbac.yaml").Stdout
	rbac = strings.Replace(rbac, "[nodes]", "[limitranges]", 1)
	env.Apply(rbac)
	env.WaitGranted("older", rbac)
	server = env.NewServerAs(env.Token("older"), "--namespaces=")
	server.Start()
	server.WaitMetric(1, "pilot_status_permission_missing", "resource=nodes")
	ownPod.WaitHits(2)
	harness.Must(t, env.Entry("own").Is(harness.Healthy, "True", ""))
}
