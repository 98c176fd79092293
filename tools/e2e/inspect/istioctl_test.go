package inspect

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

func TestIstioctlShowsWhatIsOutOfRotationAndWhy(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	up, down := harness.HTTP(t), harness.HTTP(t)
	applyGroup(env, "pay", 2, up)
	applyGateways(env, up)
	vm, typo := env.ProbedEntry("vm", down), env.ProbedEntry("typo", up)
	env.ProbedEntry("unchecked", up).Unannotate("proxy.istio.io/health-checks-enabled")
	env.ProbedEntry("new", up).Annotate("pilot-status/probe", "none")
	env.Entry("pay-1").Annotate("pilot-status/drain", "it says 404 page not found")
	server := env.Serve("--replica-id", "solo")
	vm.WaitHealthy()
	typo.WaitHealthy()
	down.Down()
	typo.Annotate("pilot-status/probe", "{htpGet: {}}")

	own := client{t: t, address: server.GRPCAddr}
	awaitMatch(t, own.proxyStatus,
		`^pay-0\.\S+ `+env.Namespace+` HEALTH=SYNCED solo ProbeSucceeded$`,
		`^pay-1\.\S+ \S+ HEALTH=ERROR solo Drained$`,
		`^vm\.\S+ \S+ HEALTH=ERROR solo ConnectionRefused$`,
		`^typo\.\S+ \S+ HEALTH=STALE HELD=STALE solo InvalidProbe$`,
		`^new\.\S+ \S+ HEALTH=NOT_SENT solo -$`,
		`^istiogateway/edge\.\S+ \S+ HEALTH=ERROR solo NoReadyReplicas$`,
		`^gateway/east\.\S+ \S+ HEALTH=SYNCED solo `)
	if rows := own.proxyStatus(); strings.Count(rows, "\n") != 7 {
		t.Errorf("want only the seven checked entries and gateways:\n%s", rows)
	}

	checkDebug := func(t *testing.T, debug func(string) string) {
		for name, want := range map[string][]string{
			"list":                                   {`"health",\s*"history",\s*"queue",\s*"shards"`},
			"health?name=vm&ns=" + env.Namespace:     {`"targets": ?\[\s*{[^{}]*"reason": ?"ConnectionRefused"[^{}]*"replica": ?"solo"\s*}\s*]`},
			"health?namespace=elsewhere":             {`"targets": ?\[\]`},
			"health?state=drained":                   {`404\\u0020page not found`},
			"health?format=table":                    {`WorkloadEntry +pay-1 +drained +Drained .*404.page not found`, `WorkloadGroup +pay +healthy +Degraded .* 1 of 2 healthy`},
			"history?name=vm&format=table":           {`vm +healthy +ProbeSucceeded (.*\n)+.* vm +unhealthy +ConnectionRefused +- +pilot-status`},
			"queue":                                  {`"pending": ?0`},
			"shards?format=table&kind=WorkloadEntry": {`^solo +4 +1 +1 +false`},
			"configz":                                {`does not serve "configz"`},
		} {
			awaitMatch(t, func() string { return debug(name) }, want...)
		}
	}
	checkDebug(t, own.debug)
	awaitMatch(t, func() string { return server.Debug("/api/targets/Gateway/" + env.Namespace + "/east") },
		`"replicas":\[{.*"address":"127.0.0.1".*"samples":\[{.*"outcome":"passed"`)

	t.Run("stock", func(t *testing.T) {
		env := env.For(t)
		istioctl := func(args ...string) harness.Result {
			return env.Istioctl(append(args, "--xds-address", server.GRPCAddr, "--plaintext", "--revision", "default")...)
		}
		harness.Must(t, matches(istioctl("proxy-status", "-v", "1").Stdout,
			`^NAME +CLUSTER +HEALTH +HELD .* ISTIOD +VERSION$`,
			`^pay-0\.\S+ +pay +SYNCED \(\w+\) +IGNORED .* solo +ProbeSucceeded$`,
			`^vm\.\S+ +- +ERROR \(\w+\) .* ConnectionRefused$`,
			`^typo\.\S+ +- +STALE \(\w+\) +STALE .* InvalidProbe$`,
			`^istiogateway/edge\.\S+ +- +ERROR`))
		harness.Must(t, matches(istioctl("proxy-status", "-n", env.Namespace, "-o", "json").Stdout, `"details": "ConnectionRefused: `))
		checkDebug(t, func(name string) string {
			result := istioctl("x", "internal-debug", name)
			if failed := result.Code != 0; failed != (name == "configz") {
				t.Fatalf("%s: %v", name, result)
			}
			return result.Stdout + result.Stderr
		})
	})
}

func TestAnyReplicaAnswersForTheWholeFleet(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	target := harness.HTTP(t)
	applyGroup(env, "vm", 9, target)
	servers := []*harness.Server{env.NewServer("--replica-id", "one"), env.NewServer("--replica-id", "two")}
	for _, server := range servers {
		server.Launch()
	}
	for _, server := range servers {
		server.WaitReady()
		awaitMatch(t, func() string { return server.Debug("/api/shards?format=table") }, `^one `, `^two `)
	}
	for i := range 9 {
		env.Entry(fmt.Sprint("vm-", i)).WaitHealthy()
	}
	target.Down()

	for _, server := range servers {
		// The split that is shown is the one by which the replicas really work.
		awaitMatch(t, func() string { return client{t: t, address: server.GRPCAddr}.proxyStatus() }, `(HEALTH=ERROR.*\n.*){9}`)
		shards := decode[struct {
			Replicas []struct{ Targets, Unhealthy int }
		}](t, client{t: t, address: server.GRPCAddr}.debug("shards"))
		for i, peer := range servers {
			peer.WaitMetric(float64(shards.Replicas[i].Targets), "pilot_status_targets", "state=unhealthy")
		}
		for i := range 9 {
			text := server.Debug(fmt.Sprintf("/api/targets/WorkloadEntry/%s/vm-%d", env.Namespace, i))
			detail := decode[struct {
				Replica              string
				Samples, Transitions []struct{}
			}](t, text)
			if probedHere := detail.Replica == server.ReplicaID; probedHere != (len(detail.Samples) > 0) || len(detail.Transitions) < 2 {
				t.Errorf("%s says %s", server.ReplicaID, text)
			}
		}
	}
}

func TestOnTheTLSPortACallerSeesOnlyTheNamespacesThatItMayRead(t *testing.T) {
	t.Parallel()
	shop := harness.Full(t)
	bank, target, ca := shop.Sibling(), harness.HTTP(t), harness.NewCA(t)
	shop.ProbedEntry("shop-vm", target)
	bank.ProbedEntry("bank-vm", target)
	// The account default of the Istio namespace is the one that the stock istioctl acts as.
	const role = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: %[1]s}
rules: [{apiGroups: [networking.istio.io], resources: [workloadentries], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects:
  - {kind: ServiceAccount, name: default, namespace: istio-system}
  - {kind: ServiceAccount, name: reader, namespace: %[1]s}
`
	shop.Apply(role, shop.Namespace)
	shop.WaitGranted("reader", fmt.Sprintf(role, shop.Namespace))
	cert := ca.Issue("127.0.0.1")
	server := shop.Serve("--namespaces", shop.Namespace+","+bank.Namespace,
		"--tls-cert-file", cert.CertFile, "--tls-key-file", cert.KeyFile, "--client-ca-file", ca.File)
	awaitMatch(t, client{t: t, address: server.GRPCAddr}.proxyStatus, "shop-vm", "bank-vm")

	expectShopOnly := func(t *testing.T, answer string) {
		t.Helper()
		if !strings.Contains(answer, "shop-vm") || strings.Contains(answer, "bank-vm") {
			t.Errorf("want shop-vm and not bank-vm:\n%s", answer)
		}
	}
	as := func(token string, certs ...tls.Certificate) client {
		return client{t: t, address: server.SecureGRPCAddr, token: token, tls: &tls.Config{RootCAs: ca.Pool(), Certificates: certs}}
	}
	identity := ca.Issue("spiffe://cluster.local/ns/" + shop.Namespace + "/sa/reader")
	for _, reader := range []client{as(shop.Token("reader", "istio-ca")), as("", identity.TLS)} {
		expectShopOnly(t, reader.proxyStatus())
		expectShopOnly(t, reader.debug("health"))
		harness.Must(t, matches(reader.debug("health?ns="+bank.Namespace), "PermissionDenied.*reader may not list"))
	}
	harness.Must(t, matches(as(shop.Token("stranger", "istio-ca")).proxyStatus(), "PermissionDenied.*stranger may not list"))
	harness.Must(t, matches(as("").proxyStatus(), "Unauthenticated"))

	t.Run("stock", func(t *testing.T) {
		shop := shop.For(t)
		shop.In(harness.IstioNamespace).Token("default")
		connect := []string{"--xds-address", server.SecureGRPCAddr, "--revision", "default"}
		expectShopOnly(t, shop.Istioctl(append([]string{"proxy-status"}, connect...)...).String())
		expectShopOnly(t, shop.Istioctl(append([]string{"x", "internal-debug", "health", "--cert-dir", identity.Dir}, connect...)...).String())
	})
}
