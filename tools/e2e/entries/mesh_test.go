package entries

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/xds"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
)

// mesh is one case's namespace, beside the istiod and the pilot-status that all cases share.
type mesh struct {
	*harness.Env
	t      *testing.T
	istiod *harness.Istiod
	dns    *zone
}

func TestServicesThroughAStockIstiod(t *testing.T) {
	t.Parallel()
	harness.NeedIstio(t, "pilot-discovery")
	env, dns := harness.Private(t, sandbox.Options{Backend: sandbox.Full}), newZone(t)
	istiod := env.Istiod(harness.IstiodOptions{Env: []string{"PILOT_ENABLE_AMBIENT=true"}})
	env.Serve("--namespaces=", "--dns-server", dns.addr)
	for name, run := range map[string]func(mesh){
		"opt-in": optInLosesNoEndpoint, "convert": convertLosesNoEndpoint, "discover": aDeadAddressLeaves, "ambient": aDeadEntryLeavesZtunnel, "grpc": callsAvoidASickServer,
		"drain": anyEntryDrains,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(mesh{env.For(t).Sibling(), t, istiod, dns})
		})
	}
}

func addresses(apps []*harness.Target) []string {
	all := make([]string, len(apps))
	for i, app := range apps {
		all[i] = app.Addr
	}
	return all
}

// onlyTheLastLeaves stops the last server. istiod pushes in order, so once that is seen, so
// is any gap that came before it.
func (m mesh) onlyTheLastLeaves(proxy *sent, apps []*harness.Target) {
	m.t.Helper()
	others := addresses(apps[:len(apps)-1])
	apps[len(apps)-1].Down()
	sets := proxy.wait(others...)
	for i, set := range sets {
		if len(set) < len(others) || i > 0 && len(set) > len(sets[i-1]) || slices.ContainsFunc(others, func(a string) bool { return !slices.Contains(set, a) }) {
			m.t.Fatalf("a serving endpoint was lost in push %d of %v", i, sets)
		}
	}
}

func optInLosesNoEndpoint(m mesh) {
	apps := servers(m.t, 40)
	const spec = "resolution: STATIC, workloadSelector: {labels: {app: fleet}}"
	for i, app := range apps {
		m.Apply(plainEntry, fmt.Sprint("vm-", i), app.Host, "app: fleet")
	}
	m.Apply(anyServiceEntry, "fleet", "", apps[0].Port, spec)
	proxy := m.sidecar("fleet.example.test")
	proxy.wait(addresses(apps)...)

	m.Apply(anyServiceEntry, "fleet", checkedWith(apps[0].Port), apps[0].Port, spec)
	for i := range apps {
		waitMetadata(m.Entry(fmt.Sprint("vm-", i)), optIn, "True")
	}
	m.onlyTheLastLeaves(proxy, apps)
}

// convert applies one step of a ServiceEntry's conversion, as kubectl would from Git.
func (m mesh) convert(file, step string) {
	m.t.Helper()
	result := m.CLI("convert", "-f", file, "--step", step)
	if result.Code != 0 {
		m.t.Fatal(result)
	}
	m.Kubectl("apply", "-f", harness.WriteFile(m.t, "step.yaml", result.Stdout))
}

func convertLosesNoEndpoint(m mesh) {
	apps := servers(m.t, 3)
	file := harness.WriteFile(m.t, "inline.yaml", fmt.Sprintf(anyServiceEntry, "inline", checkedWith(apps[0].Port), apps[0].Port,
		"resolution: STATIC, endpoints: [{address: 127.0.0.1}, {address: 127.0.0.2}, {address: 127.0.0.3}]"))
	m.Kubectl("apply", "-f", file)
	proxy := m.sidecar("inline.example.test")
	proxy.wait(addresses(apps)...)
	vip := func() string {
		return m.Kubectl("get", "serviceentry", "inline", "-o", "jsonpath={.status.addresses[0].value}")
	}
	waitSays(m.ServiceEntry("inline"), harness.Healthy, "3 of 3 answer")
	before := vip()

	m.convert(file, "1")
	m.convert(file, "2")
	waitMetadata(m.Entry("inline-127-0-0-3"), optIn, "True")
	m.onlyTheLastLeaves(proxy, apps)
	if after := vip(); before == "" || after != before {
		m.t.Errorf("the service's virtual address went from %q to %q", before, after)
	}

	m.Kubectl("replace", "-f", harness.WriteFile(m.t, "reverted.yaml", m.mustCLI("convert", "inline", "--revert")))
	proxy.wait(addresses(apps)...)
	if after := vip(); after != before {
		m.t.Errorf("the way back took the virtual address from %q to %q", before, after)
	}
}

func aDeadAddressLeaves(m mesh) {
	apps := servers(m.t, 3)
	m.dns.set("named.example.test", apps[0].Host, apps[1].Host, apps[2].Host)
	file := harness.WriteFile(m.t, "named.yaml", fmt.Sprintf(anyServiceEntry, "named", checkedWith(apps[0].Port), apps[0].Port, "resolution: DNS"))
	m.Kubectl("apply", "-f", file)
	m.convert(file, "1")
	if result := m.CLI("wait", "group/named"); result.Code != 0 {
		m.t.Fatal(result)
	}
	proxy := m.sidecar("named.example.test")
	proxy.wait(fmt.Sprint("named.example.test:", apps[0].Port))
	m.convert(file, "2")
	if sets := proxy.wait(addresses(apps)...); slices.ContainsFunc(sets, func(set []string) bool { return len(set) == 0 }) {
		m.t.Errorf("the service was empty: %v", sets)
	}
	m.onlyTheLastLeaves(proxy, apps)
}

func aDeadEntryLeavesZtunnel(m mesh) {
	apps := servers(m.t, 2)
	const labels = "app: ambient, " + routable + ": 'true'"
	m.Apply(plainEntry+plainEntry, "a", apps[0].Host, labels, "b", apps[1].Host, labels)
	m.Apply(anyServiceEntry, "ambient", checkedWith(apps[0].Port), apps[0].Port, "resolution: STATIC, workloadSelector: {labels: {"+labels+"}}")
	proxy := m.ztunnel("ambient.example.test")
	waitMetadata(m.Entry("b"), optIn, "True")
	proxy.wait("a", "b")
	apps[1].Down()
	proxy.wait("a")
	apps[1].Up()
	proxy.wait("a", "b")
	m.Entry("a").Annotate("pilot-status/drain", "")
	proxy.wait("b")

	// istiod now writes WaypointBound, which erases Healthy.
	m.Entry("b").Patch(`metadata: {labels: {istio.io/use-waypoint: absent}}`)
	m.Entry("b").WaitFor("istio.io/WaypointBound", "False", "")
	m.Entry("b").WaitHealthy()
}

func callsAvoidASickServer(m mesh) {
	var backends []string
	var checks []*health.Server
	port := 0
	for i := 1; i <= 2; i++ {
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.%d:%d", i, port))
		harness.Must(m.t, err)
		server, check := grpc.NewServer(), health.NewServer()
		check.SetServingStatus("ready", grpc_health_v1.HealthCheckResponse_SERVING)
		grpc_health_v1.RegisterHealthServer(server, check)
		go func() { _ = server.Serve(listener) }()
		m.t.Cleanup(server.Stop)
		port, backends, checks = listener.Addr().(*net.TCPAddr).Port, append(backends, listener.Addr().String()), append(checks, check)
		m.Apply(plainEntry, fmt.Sprint("rpc-", i), fmt.Sprint("127.0.0.", i), "app: rpc")
	}
	m.Apply(strings.Replace(anyServiceEntry, "protocol: HTTP", "protocol: GRPC", 1), "rpc",
		fmt.Sprintf(`%s: "true", %s: '{periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 1, grpc: {port: http, service: ready}}'`, optIn, probe),
		port, "resolution: STATIC, workloadSelector: {labels: {app: rpc}}")
	waitMetadata(m.Entry("rpc-2"), optIn, "True")

	resolver, err := xds.NewXDSResolverWithConfigForTesting(fmt.Appendf(nil,
		`{"xds_servers": [{"server_uri": %q, "channel_creds": [{"type": "insecure"}], "server_features": ["xds_v3"]}],
		  "node": {"id": %q, "metadata": {"GENERATOR": "grpc", "NAMESPACE": %q}}}`, m.istiod.XDSAddr, harness.NodeID("sidecar", m.Namespace), m.Namespace))
	harness.Must(m.t, err)
	conn, err := grpc.NewClient("xds:///rpc.example.test:80", grpc.WithResolvers(resolver), grpc.WithTransportCredentials(insecure.NewCredentials()))
	harness.Must(m.t, err)
	defer conn.Close()
	// The sick server still answers these calls, so only istiod's word can keep them from it.
	reach := func(want ...string) {
		m.t.Helper()
		harness.Eventually(m.t, func() error {
			var reached []string
			for range 20 {
				var server peer.Peer
				ctx, cancel := context.WithTimeout(m.t.Context(), 10*time.Second)
				_, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.Peer(&server))
				if cancel(); err != nil {
					return err
				}
				reached = append(reached, server.Addr.String())
			}
			if reached = slices.Compact(slices.Sorted(slices.Values(reached))); !slices.Equal(reached, want) {
				return fmt.Errorf("calls reach %v, want %v", reached, want)
			}
			return nil
		})
	}
	reach(backends...)
	checks[1].SetServingStatus("ready", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	reach(backends[0])
	checks[1].SetServingStatus("ready", grpc_health_v1.HealthCheckResponse_SERVING)
	reach(backends...)
}
