package gateways

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
	"github.com/pilot-status/pilot-status/tools/sandbox/faultproxy"
	"github.com/pilot-status/pilot-status/tools/sandbox/target"
)

func TestHealthFollowsTheReplicasOfBothKinds(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	first := harness.HTTP(t)
	second := harness.NewTarget(t, target.Options{Addr: fmt.Sprintf("127.0.0.2:%d", first.Port)})
	both := []subject{istioGateway(env, "web", checked(first.Port), "web"), gateway(env, "web", checked(first.Port), "istio", unprobedListener)}
	expect := func(status, reason, text string) {
		t.Helper()
		for _, g := range both {
			g.wait(status, reason, text)
		}
	}
	server := env.Serve()
	expect("False", "NoReadyReplicas", "0 of 0 pods up: no pod")

	a, b := proxyPod(env, "a", "web", first.Host), proxyPod(env, "b", "web", second.Host)
	expect("True", "ProbeSucceeded", "2 of 2 pods up")
	var detail struct{ Replicas []struct{ Address string } }
	harness.Must(t, json.Unmarshal([]byte(server.Debug("/api/targets/Gateway/"+env.Namespace+"/web")), &detail))
	if got := server.Metric("pilot_status_targets", "kind=GatewayReplica"); got != 2 || len(detail.Replicas) != 2 {
		t.Errorf("two pods behind two Gateways make %v targets and show as %v, want 2", got, detail.Replicas)
	}

	second.SetStatus(http.StatusServiceUnavailable)
	expect("True", "Degraded", "1 of 2 pods up: pod "+env.Namespace+"/b fails its probe")
	server.Stop()
	server.Proxy.Reset()
	server.Start()
	second.WaitHits(3)
	if writes := server.Proxy.StatusWrites(); len(writes) > 0 {
		t.Errorf("a restart wrote %v", writes)
	}

	a.PatchStatus(`status: {conditions: [{type: Ready, status: "False"}], containerStatuses: [{name: istio-proxy, image: none, imageID: none,
		restartCount: 3, ready: false, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137}}}]}`)
	expect("False", "NoReadyReplicas", "/a has container istio-proxy waiting (CrashLoopBackOff) after exit code 137")
	second.SetStatus(http.StatusOK)
	a.Delete()
	expect("True", "ProbeSucceeded", "1 of 1 pods up")

	harness.Must(t, env.Kube.CoreV1().Pods(env.Namespace).Delete(t.Context(), b.Name, metav1.DeleteOptions{}))
	expect("False", "NoReadyReplicas", "/b is terminating")
	b.Delete()
	proxyPod(env, "c", "web", first.Host)
	expect("True", "ProbeSucceeded", "1 of 1 pods up")

	for _, g := range both {
		g.Delete()
	}
	server.WaitMetric(0, "pilot_status_targets", "kind=GatewayReplica")
}

func TestReplicasAreFoundForEveryWayToDeploy(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	elsewhere := env.Sibling()
	proxy := harness.HTTP(t)
	annotations := checked(proxy.Port)
	env.Serve("--all-gateways", "--namespaces="+env.Namespace+","+elsewhere.Namespace)
	run := func(name string, test func(env *harness.Env)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(env.For(t))
		})
	}

	run("a manual Gateway follows its endpoints from none to one to none", func(env *harness.Env) {
		proxyPod(env, "by-hand", "unrelated", proxy.Host)
		g := gateway(env, "manual", annotations, "istio", "addresses: [{type: Hostname, value: front."+env.Namespace+".svc.cluster.local}], "+unprobedListener)
		g.wait("False", "NoReadyReplicas", "/front has no endpoints")
		endpoints(env, "front", "by-hand")
		g.wait("True", "ProbeSucceeded", "1 of 1")
		endpoints(env, "front")
		g.wait("False", "NoReadyReplicas", "/front has no endpoints")
	})
	run("a manual Gateway may name a ServiceEntry", func(env *harness.Env) {
		env.Apply(`
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: vms}
spec: {hosts: [vms.example], resolution: STATIC, ports: [{name: http, number: 80, protocol: HTTP}], endpoints: [{address: %s}]}
`, proxy.Host)
		gateway(env, "vms", annotations, "istio", "addresses: [{type: Hostname, value: vms.example}], "+unprobedListener).wait("True", "ProbeSucceeded", "1 of 1")
	})
	run("a selector reaches into other namespaces", func(env *harness.Env) {
		proxyPod(elsewhere.For(env.T), "shared", "shared", proxy.Host)
		istioGateway(env, "shared", annotations, "shared").wait("True", "ProbeSucceeded", "1 of 1")
		gateway(env, "shared", annotations, "istio", unprobedListener).wait("False", "NoReadyReplicas", "0 of 0")
	})
	run("a dual-stack pod is up if one address answers", func(env *harness.Env) {
		proxyPod(env, "dual", "dual", "::1", proxy.Host)
		gateway(env, "dual", annotations, "istio", unprobedListener).wait("True", "ProbeSucceeded", "1 of 1")
	})
	run("an east-west Gateway is probed at the address that it was given", func(env *harness.Env) {
		g := gateway(env, "east-west", annotations, "istio-east-west", unprobedListener)
		g.wait("False", "NoReadyReplicas", "no IP address")
		g.PatchStatus(`status: {addresses: [{type: IPAddress, value: %s}]}`, proxy.Host)
		g.wait("True", "ProbeSucceeded", "1 of 1")
	})
	run("all gateways means Istio's, with the default probe", func(env *harness.Env) {
		own := harness.NewTarget(env.T, target.Options{Addr: fmt.Sprintf("127.15.%d.%d:15021", rand.N(256), 1+rand.N(254))})
		proxyPod(env, "waypoint", "waypoint", own.Host)
		foreign := gateway(env, "foreign", "{}", "nginx", unprobedListener)
		gateway(env, "waypoint", "{}", "istio-waypoint", "listeners: [{name: mesh, port: 15021, protocol: HBONE}]").wait("True", "ProbeSucceeded", "1 of 1")
		if path := own.History()[0].Path; path != "/healthz/ready" {
			env.T.Errorf("the default probe asked for %s", path)
		}
		harness.Must(env.T, foreign.Is(harness.GatewayHealthy, "", ""))
	})
}

// The embedded API server has no core kinds, so this also shows that addresses need none.
func TestRemoteGatewaysNeedOnlyTheirAddresses(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	server := env.Serve()
	remote := func(env *harness.Env, name, annotations string, addresses ...string) subject {
		return gateway(env, name, annotations, "istio-remote", "addresses: [{value: "+strings.Join(addresses, "}, {value: ")+"}], "+unprobedListener)
	}
	run := func(name string, test func(env *harness.Env, good *harness.Target)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(env.For(t), harness.HTTP(t))
		})
	}

	run("each address has its own health and latency", func(env *harness.Env, good *harness.Target) {
		silent := harness.NewTarget(env.T, target.Options{Addr: fmt.Sprintf("127.0.0.2:%d", good.Port)})
		silent.Hang()
		g := remote(env, "two", strings.Replace(checked(good.Port), "timeoutSeconds: 10", "timeoutSeconds: 2", 1), good.Host, silent.Host)
		g.wait("True", "Degraded", "1 of 2 addresses up: address 127.0.0.2 fails its probe")
		var detail struct {
			AnsweredBy string
			Replicas   []struct {
				Address, Reason string
				Samples         []struct{ LatencyMS float64 }
			}
		}
		body := server.Debug("/api/targets/Gateway/" + env.Namespace + "/two")
		harness.Must(env.T, json.Unmarshal([]byte(body), &detail))
		if b := detail.Replicas; detail.AnsweredBy != server.ReplicaID || len(b) != 2 || b[0].Address != silent.Host || b[0].Reason != "Timeout" ||
			len(b[0].Samples) == 0 || b[0].Samples[0].LatencyMS < 1900 || len(b[1].Samples) == 0 {
			env.T.Errorf("want the prober's name, and each address with its reason and latency: %s", body)
		}
		if n := server.Proxy.Count(faultproxy.Resource("endpointslices")); n > 0 {
			env.T.Errorf("%d requests for EndpointSlices, which no Gateway needs", n)
		}
	})
	run("a probe that cannot run keeps the stored health", func(env *harness.Env, good *harness.Target) {
		g := remote(env, "typo", checked(good.Port), good.Host)
		g.wait("True", "ProbeSucceeded", "1 of 1")
		g.Annotate(probeKey, "{httpGet: {prot: 80}}")
		if held := g.WaitFor(harness.Held, "True", "InvalidProbe"); !strings.Contains(held.Message, "prot") {
			env.T.Errorf("the hold does not name the field: %v", held)
		}
		harness.Must(env.T, g.Is(g.healthy, "True", "ProbeSucceeded"))
		g.Unannotate(optIn)
		g.WaitAbsent(harness.Held)
		g.WaitAbsent(g.healthy)
		harness.Must(env.T, g.Is("Accepted", "Unknown", "Pending"))
	})
	run("an address outside the allowed ranges is held", func(env *harness.Env, good *harness.Target) {
		denied := harness.NewTarget(env.T, target.Options{Addr: fmt.Sprintf("127.0.0.3:%d", good.Port)})
		own := env.Sibling()
		own.Serve("--deny-cidr=127.0.0.3/32")
		g := remote(own, "denied", checked(denied.Port), denied.Host)
		g.WaitFor(harness.Held, "True", "AddressNotAllowed")
		g.wait("False", "AddressNotAllowed", denied.Host)
		remote(own, "denied", checked(good.Port), good.Host).wait("True", "ProbeSucceeded", "1 of 1")
		if err := g.Is(harness.Held, "", ""); err != nil || denied.Hits() > 0 {
			env.T.Errorf("%d requests reached the denied address; %v", denied.Hits(), err)
		}
	})
	run("erased health is put back", func(env *harness.Env, good *harness.Target) {
		g := remote(env, "erased", checked(good.Port), good.Host)
		g.wait("True", "ProbeSucceeded", "1 of 1")
		g.RemoveCondition(g.healthy)
		g.wait("True", "ProbeSucceeded", "1 of 1")
	})
	run("pods that cannot be listed are not called missing", func(env *harness.Env, good *harness.Target) {
		g := istioGateway(env, "blind", checked(good.Port), "web")
		server.WaitLog("resource=pods")
		g.Stays(time.Second, g.healthy, "", "")
	})
}

func TestKindsThatAreInstalledLaterAreTakenUp(t *testing.T) {
	t.Parallel()
	// This API server also cannot stream lists, like older ones.
	env := harness.Private(t, sandbox.Options{Backend: sandbox.Full, NoIstio: true, NoGatewayAPI: true, APIServerArgs: []string{"--feature-gates=WatchList=false"}})
	proxy := harness.HTTP(t)
	proxyPod(env, "a", "web", proxy.Host)
	env.Serve("--gateway-status")
	harness.Must(t, env.Cluster.InstallIstio(t.Context(), "gateways"))
	harness.Must(t, env.Cluster.InstallGatewayAPI(t.Context(), "gateways", "gatewayclasses", "httproutes"))

	listener := fmt.Sprintf("listeners: [{name: http, port: %d, protocol: HTTP}]", proxy.Port)
	both := []subject{istioGateway(env, "web", checked(proxy.Port), "web"), gateway(env, "web", checked(proxy.Port), "istio", listener)}
	route := httpRoute(env, "shop", "parentRefs: [{name: web}]")
	for _, g := range both {
		g.wait("True", "ProbeSucceeded", "1 of 1")
	}
	waitFacts(route, facts{"parent web Accepted": "True Accepted"})
	waitFacts(both[1].Object, facts{"listener http attachedRoutes": "1"})
}
