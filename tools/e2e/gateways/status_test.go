package gateways

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox/faultproxy"
)

const (
	accepted    = "True Accepted"
	resolved    = "True ResolvedRefs"
	evaluations = "pilot_status_gateway_api_evaluations_total"
)

func parentsOf(route harness.Object) []any {
	parents, _, _ := unstructured.NestedSlice(route.Get().Object, "status", "parents")
	return parents
}

func keyPair(t testing.TB) (certificate, key string) {
	issued := harness.NewCA(t).Issue("example.com")
	encode := func(path string) string {
		content, err := os.ReadFile(path)
		harness.Must(t, err)
		return base64.StdEncoding.EncodeToString(content)
	}
	return encode(issued.CertFile), encode(issued.KeyFile)
}

func TestStatusFollowsEveryInput(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	other := env.Sibling()
	server := env.Serve("--gateway-status", "--namespaces="+env.Namespace+","+other.Namespace)
	run := func(name string, test func(env, other *harness.Env)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(env.For(t), other.For(t))
		})
	}

	run("a waypoint gets its addresses, and keeps them without pods", func(env, _ *harness.Env) {
		g := gateway(env, "waypoint", "{}", "istio-waypoint", "listeners: [{name: mesh, port: 15008, protocol: HBONE}]").Object
		waitFacts(g, facts{"Accepted": accepted, "Programmed": "False AddressNotUsable", "addresses": ""})
		env.Apply("{apiVersion: v1, kind: Service, metadata: {name: waypoint}, spec: {ports: [{name: http, port: 15008}]}}")
		endpoints(env, "waypoint", "pod")
		ip, _, _ := unstructured.NestedString(env.Object("v1", "services", "waypoint").Get().Object, "spec", "clusterIP")
		addresses := fmt.Sprintf("IPAddress:%s Hostname:waypoint.%s.svc.cluster.local", ip, env.Namespace)
		waitFacts(g, facts{"Programmed": "True Programmed", "addresses": addresses})
		endpoints(env, "waypoint")
		waitFacts(g, facts{"Programmed": "False AddressNotAssigned", "addresses": addresses})
	})
	run("a certificate is checked as it changes", func(env, _ *harness.Env) {
		g := gateway(env, "tls", "{}", "istio", "listeners: [{name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: site}]}}]").Object
		waitFacts(g, facts{"listener https ResolvedRefs": "False InvalidCertificateRef"})
		certificate, key := keyPair(env.T)
		const secret = "{apiVersion: v1, kind: Secret, metadata: {name: site}, data: {tls.crt: %s, tls.key: %s}}"
		env.Apply(secret, certificate, key)
		waitFacts(g, facts{"listener https ResolvedRefs": resolved, "Accepted": accepted})
		env.Apply(secret, certificate, certificate)
		waitFacts(g, facts{"listener https Programmed": "False Invalid", "Accepted": "False ListenersNotValid"})
	})
	run("a ListenerSet is programmed once its Secret exists", func(env, _ *harness.Env) {
		g := gateway(env, "shared", "{}", "istio", "allowedListeners: {namespaces: {from: Same}}, "+httpListener).Object
		env.Apply("{apiVersion: v1, kind: Service, metadata: {name: shared-istio}, spec: {ports: [{name: http, port: 80}]}}")
		endpoints(env, "shared-istio", "pod")
		env.Apply(`{apiVersion: %s, kind: ListenerSet, metadata: {name: team}, spec: {parentRef: {name: shared},
			listeners: [{name: https, hostname: team.example, port: 80, protocol: HTTPS, tls: {certificateRefs: [{name: team}]}}]}}`, gatewayAPI)
		set := env.Object(gatewayAPI, "listenersets", "team")
		waitFacts(set, facts{"Programmed": "False ListenersNotValid", "listener https ResolvedRefs": "False InvalidCertificateRef"})
		certificate, key := keyPair(env.T)
		env.Apply("{apiVersion: v1, kind: Secret, metadata: {name: team}, data: {tls.crt: %s, tls.key: %s}}", certificate, key)
		route := httpRoute(env, "team", "parentRefs: [{kind: ListenerSet, name: team}]")
		waitFacts(set, facts{"Programmed": "True Programmed", "listener https attachedRoutes": "1"})
		waitFacts(route, facts{"parent team Accepted": accepted})
		waitFacts(g, facts{"attachedListenerSets": "1", "listener http attachedRoutes": "0"})
		gateway(env, "shared", "{}", "istio", httpListener)
		waitFacts(set, facts{"Accepted": "False NotAllowed", "listener https Accepted": ""})
		waitFacts(route, facts{"parent team Accepted": ""})
		waitFacts(g, facts{"attachedListenerSets": ""})
	})
	run("a policy follows its target, its rivals and the routes to it", func(env, _ *harness.Env) {
		policy := func(name string) harness.Object {
			env.Apply(`{apiVersion: %s, kind: BackendTLSPolicy, metadata: {name: %s},
				spec: {targetRefs: [{group: "", kind: Service, name: vault}], validation: {hostname: vault.example, wellKnownCACertificates: System}}}`, gatewayAPI, name)
			return env.Object(gatewayAPI, "backendtlspolicies", name)
		}
		const mesh = "ancestor vault of istio.io/mesh-controller Accepted"
		older := policy("a")
		newer := policy("b")
		waitFacts(newer, facts{mesh: "False TargetNotFound"})
		env.Apply("{apiVersion: v1, kind: Service, metadata: {name: vault}, spec: {ports: [{port: 443}]}}")
		gateway(env, "edge", "{}", "istio", httpListener)
		route := httpRoute(env, "vault", "parentRefs: [{name: edge}], rules: [{backendRefs: [{name: vault, port: 443}]}]")
		waitFacts(newer, facts{mesh: "False Conflicted", "ancestor edge Accepted": "False Conflicted"})
		older.Delete()
		waitFacts(newer, facts{mesh: accepted, "ancestor edge Accepted": accepted})
		route.Delete()
		waitFacts(newer, facts{mesh: accepted, "ancestor edge Accepted": ""})
	})
	run("grants, backends and namespace labels apply at once", func(env, other *harness.Env) {
		g := gateway(env, "picky", "{}", "istio",
			"listeners: [{name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {team: shop}}}}}]").Object
		route := httpRoute(other, "far", fmt.Sprintf("parentRefs: [{name: picky, namespace: %[1]s}], rules: [{backendRefs: [{name: cart, namespace: %[1]s, port: 80}]}]", env.Namespace))
		waitFacts(route, facts{"parent picky Accepted": "False NotAllowedByListeners", "parent picky ResolvedRefs": "False RefNotPermitted"})
		env.ClusterObject("v1", "namespaces", other.Namespace).Patch("metadata: {labels: {team: shop}}")
		env.Apply(`{apiVersion: %s, kind: ReferenceGrant, metadata: {name: cart},
			spec: {from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: %s}], to: [{group: "", kind: Service}]}}`, gatewayAPI, other.Namespace)
		waitFacts(route, facts{"parent picky Accepted": accepted, "parent picky ResolvedRefs": "False BackendNotFound"})
		waitFacts(g, facts{"listener http attachedRoutes": "1"})
		env.Apply("{apiVersion: v1, kind: Service, metadata: {name: cart}, spec: {ports: [{port: 80}]}}")
		waitFacts(route, facts{"parent picky ResolvedRefs": resolved})
		env.Object(gatewayAPI, "referencegrants", "cart").Delete()
		waitFacts(route, facts{"parent picky ResolvedRefs": "False RefNotPermitted"})
		route.Delete()
		waitFacts(g, facts{"listener http attachedRoutes": "0"})
	})
	run("a backend in a namespace that is not watched is not called missing", func(env, _ *harness.Env) {
		gateway(env, "narrow", "{}", "istio", httpListener)
		route := httpRoute(env, "narrow", "parentRefs: [{name: narrow}], rules: [{backendRefs: [{name: cart, namespace: unwatched, port: 80}]}]")
		waitFacts(route, facts{"parent narrow Accepted": accepted, "parent narrow ResolvedRefs": "Unknown Pending"})
	})
	run("a corrected route loses its old parent", func(env, _ *harness.Env) {
		g := gateway(env, "typo", "{}", "istio", httpListener).Object
		route := httpRoute(env, "typo", "parentRefs: [{name: typo, sectionName: htp}]")
		waitFacts(route, facts{"parent typo/htp Accepted": "False NoMatchingParent"})
		httpRoute(env, "typo", "parentRefs: [{name: typo, sectionName: http}]")
		waitFacts(route, facts{"parent typo/http Accepted": accepted, "parent typo/htp Accepted": ""})
		gateway(env, "typo", "{}", "istio", "listeners: [{name: web, port: 80, protocol: HTTP}]")
		waitFacts(route, facts{"parent typo/http Accepted": "False NoMatchingParent"})
		waitFacts(g, facts{"listener web Accepted": accepted, "listener http Accepted": ""})
	})
	run("parents are pruned down to the last, and live ones stay", func(env, _ *harness.Env) {
		gateway(env, "a", "{}", "istio", httpListener)
		gateway(env, "b", "{}", "istio", httpListener)
		route := httpRoute(env, "pruned", "parentRefs: [{name: a}, {name: b}]")
		waitFacts(route, facts{"parent a Accepted": accepted, "parent b Accepted": accepted})
		gateway(env, "a", "{}", "istio", "listeners: [{name: tcp, port: 80, protocol: TCP}]")
		waitFacts(route, facts{"parent a Accepted": "False NotAllowedByListeners", "parent b Accepted": accepted})
		httpRoute(env, "pruned", "parentRefs: [{name: a}]")
		waitFacts(route, facts{"parent a Accepted": "False NotAllowedByListeners", "parent b Accepted": ""})
		httpRoute(env, "pruned", "parentRefs: []")
		waitFacts(route, facts{"parent a Accepted": ""})
	})
	run("other controllers' parents stay, and blanked status returns", func(env, _ *harness.Env) {
		gateway(env, "ours", "{}", "istio", httpListener)
		theirs := gateway(env, "theirs", "{}", "nginx", httpListener).Object
		route := httpRoute(env, "mixed", "parentRefs: [{name: theirs}, {name: ours}, {name: absent}]")
		waitFacts(route, facts{"parent ours Accepted": accepted, "parent theirs Accepted": "", "parent absent Accepted": ""})
		const foreign = `{parentRef: {name: %s}, controllerName: example.com/%[1]s,
			conditions: [{type: Accepted, status: "True", reason: Accepted, message: "<&>", lastTransitionTime: "2020-01-01T01:00:00+01:00"}]}`
		route.PatchStatus("status: {parents: [%s, %s]}", fmt.Sprintf(foreign, "theirs"), fmt.Sprintf(foreign, "absent"))
		before := parentsOf(route)[:2]
		waitFacts(route, facts{"parent ours Accepted": accepted})
		if after := parentsOf(route); len(after) != 3 || !cmp.Equal(before, after[:2]) {
			env.T.Errorf("foreign parents changed:\n%s", cmp.Diff(before, after))
		}
		route.PatchStatus("status: {parents: []}")
		waitFacts(route, facts{"parent ours Accepted": accepted})
		waitFacts(theirs, facts{"Accepted": "Unknown Pending (stale)"})
	})
	run("a route that another writer keeps taking is left to it", func(env, _ *harness.Env) {
		gateway(env, "fought", "{}", "istio", httpListener)
		route := httpRoute(env, "fought", "parentRefs: [{name: fought}]")
		harness.Eventually(env.T, func() error {
			if len(parentsOf(route)) > 0 {
				route.PatchStatus("status: {parents: []}")
			}
			if server.Metric("pilot_status_gateway_api_yielded") == 0 {
				return errors.New("it has not backed off")
			}
			return nil
		})
		server.WaitLog("PILOT_ENABLE_GATEWAY_API_STATUS=false")
		httpRoute(env, "fought", "parentRefs: [{name: fought, port: 80}]")
		waitFacts(route, facts{"parent fought:80 Accepted": accepted})
	})
}

func TestOnlyWhatAChangeTouchesIsEvaluatedOrWritten(t *testing.T) {
	t.Parallel()
	const routes = 30
	env := harness.Full(t)
	g := gateway(env, "web", "{"+optIn+`: "true"}`, "istio", httpListener)
	gateway(env, "second", "{}", "istio", httpListener)
	for i := range routes {
		httpRoute(env, fmt.Sprint("r", i), "parentRefs: [{name: web}, {name: second}]")
	}
	server := env.NewServer("--gateway-status")
	// Writes to the Gateway fail until both of its values are known.
	web := faultproxy.All(faultproxy.StatusWrite, faultproxy.Name("web"))
	recovered := server.Proxy.Inject(faultproxy.Fault{Match: web, Status: http.StatusServiceUnavailable})
	server.Start()
	server.WaitLog("NoReadyReplicas")
	tried := server.Proxy.Count(web)
	harness.Eventually(t, func() error {
		if server.Proxy.Count(web) < tried+2 || server.Metric(evaluations, "kind=Gateway") < 2 {
			return errors.New("the write is not tried again")
		}
		return nil
	})
	recovered()
	settle := func(attached int) {
		t.Helper()
		waitFacts(g.Object, facts{"listener http attachedRoutes": fmt.Sprint(attached), g.healthy: "False NoReadyReplicas"})
		server.WaitMetric(0, "pilot_status_queue_depth")
	}
	expectWrites := func(when string, want int, matches ...faultproxy.Match) {
		t.Helper()
		if got := server.Proxy.StatusWrites(append(matches, faultproxy.Succeeded)...); len(got) != want {
			t.Errorf("%s: %d writes, want %d: %v", when, len(got), want, got)
		}
	}
	settle(routes)
	expectWrites("the routes at the start", routes, faultproxy.Resource("httproutes"))
	expectWrites("health and status of one Gateway", 1, faultproxy.Name("web"))

	server.Restart()
	server.Proxy.Reset()
	harness.Eventually(t, func() error {
		if n := server.Metric(evaluations, "kind=Gateway"); n < 2 {
			return fmt.Errorf("%v Gateways evaluated", n)
		}
		return nil
	})
	for i := range routes {
		route := env.Object(gatewayAPI, "httproutes", fmt.Sprint("r", i))
		object, parents := route.Get(), parentsOf(route)
		for _, parent := range parents {
			slices.Reverse(parent.(map[string]any)["conditions"].([]any))
		}
		slices.Reverse(parents)
		harness.Must(t, unstructured.SetNestedSlice(object.Object, parents, "status", "parents"))
		patch, err := object.MarshalJSON()
		harness.Must(t, err)
		route.PatchStatus("%s", patch)
	}
	waitFacts(httpRoute(env, "last", "parentRefs: [{name: web}]"), facts{"parent web Accepted": accepted})
	settle(routes + 1)
	expectWrites("a restart, a reordering of every route and one new route", 2, faultproxy.Not(faultproxy.Resource("gatewayclasses")))

	// A revision tag that another test moves has everything evaluated, so this may take a second try.
	harness.Eventually(t, func() error {
		before := server.Metric(evaluations, "kind=HTTPRoute")
		waitFacts(httpRoute(env, fmt.Sprint("after-", before), "parentRefs: [{name: web}]"), facts{"parent web Accepted": accepted})
		if n := server.Metric(evaluations, "kind=HTTPRoute") - before; n != 1 {
			return fmt.Errorf("one new route cost %v evaluations", n)
		}
		return nil
	})
}

func TestOnlyTheOwningRevisionWrites(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	tag := env.Namespace
	point := func(revision string) {
		env.Apply("{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: istio-revision-tag-%[1]s, labels: {istio.io/tag: %[1]s, istio.io/rev: %[2]s}}}", tag, revision)
	}
	point("blue")
	env.ClusterObject("v1", "namespaces", env.Namespace).Patch("metadata: {labels: {istio.io/rev: %s}}", tag)
	blue, green := env.Serve("--gateway-status", "--revision=blue"), env.Serve("--gateway-status", "--revision=green")
	g := gateway(env, "web", "{}", "istio", httpListener)
	route := httpRoute(env, "shop", "parentRefs: [{name: web}]")
	waitFacts(route, facts{"parent web Accepted": accepted})
	waitFacts(g.Object, facts{"listener http attachedRoutes": "1"})

	evaluated := func(s *harness.Server) float64 { return s.Metric(evaluations, "kind=Gateway") }
	blueBefore, greenBefore := evaluated(blue), evaluated(green)
	point("green")
	harness.Eventually(t, func() error {
		if evaluated(blue) == blueBefore || evaluated(green) == greenBefore {
			return errors.New("the move of the tag has not been seen")
		}
		return nil
	})
	if writes := green.Proxy.StatusWrites(); len(writes) > 0 {
		t.Errorf("green wrote what was blue's, or what was right already: %v", writes)
	}
	blue.Proxy.Reset()
	httpRoute(env, "shop", "parentRefs: [{name: web, port: 80}]")
	waitFacts(route, facts{"parent web:80 Accepted": accepted, "parent web Accepted": ""})
	if b, g := blue.Proxy.StatusWrites(), green.Proxy.StatusWrites(); len(b) != 0 || len(g) != 1 {
		t.Errorf("after the handover blue wrote %v and green %v, want one write by green", b, g)
	}
}

func TestServicesThatCannotBeListedAreNotCalledMissing(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	env.Apply("{apiVersion: %s, kind: GatewayClass, metadata: {name: renamed}, spec: {controllerName: example.com/istio}}", gatewayAPI)
	g := gateway(env, "web", "{}", "renamed", httpListener)
	route := httpRoute(env, "shop", "parentRefs: [{name: web}], rules: [{backendRefs: [{name: cart, port: 80}]}]")
	env.Serve("--gateway-status", "--gateway-controller=example.com/istio", "--gateway-features=Mesh, HTTPRoute", "--gateway-features=Gateway")

	waitFacts(g.Object, facts{"Accepted": accepted, "Programmed": "Unknown Pending", "listener http attachedRoutes": "1"})
	waitFacts(route, facts{"parent web of example.com/istio Accepted": accepted, "parent web of example.com/istio ResolvedRefs": "Unknown Pending"})
	class := env.ClusterObject(gatewayAPI, "gatewayclasses", "renamed")
	waitFacts(class, facts{"Accepted": accepted})
	features, _, _ := unstructured.NestedSlice(class.Get().Object, "status", "supportedFeatures")
	if got, want := fmt.Sprint(features), "[map[name:Gateway] map[name:HTTPRoute] map[name:Mesh]]"; got != want {
		t.Errorf("supportedFeatures are %s, want %s", got, want)
	}
}

func TestBadGatewayFlagsAreRefusedByName(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	for flag, value := range map[string]string{"--gateway-controller": "istio", "--gateway-features": "HTTP Route", "--cluster-domain": "my_domain"} {
		server := env.NewServer("--gateway-status", flag+"="+value)
		if result := harness.Run(t, server.Command); result.Code == 0 || !strings.Contains(result.Stderr, strconv.Quote(value)) {
			t.Errorf("%s=%s: %v", flag, value, result)
		}
	}
}
