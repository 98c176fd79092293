package entries

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	xdscredentials "google.golang.org/grpc/credentials/xds"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/xds"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
)

// sidecarEntry takes a name, further annotations and a port.
const sidecarEntry = `
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata: {name: %s, annotations: {proxy.istio.io/health-checks-enabled: "true", %s}}
spec: {address: 127.0.0.1, serviceAccount: pay, labels: {app: pay}, ports: {http: %d}}`

func listenOnLoopback(t *testing.T) (listener net.Listener, port int) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	harness.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).Port
}

// strictSidecar relays mesh TLS to an application, and returns its port. It hangs up if the application is down.
func strictSidecar(t *testing.T, config *tls.Config, app string) int {
	t.Helper()
	listener, port := listenOnLoopback(t)
	relay := func(conn *tls.Conn) {
		defer conn.Close()
		if conn.HandshakeContext(context.Background()) != nil {
			return
		}
		upstream, err := net.Dial("tcp", app)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(upstream, conn)
			upstream.Close()
		}()
		_, _ = io.Copy(conn, upstream)
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(tls.Server(conn, config))
		}
	}()
	return port
}

func TestEntriesBehindAStrictSidecar(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	ca, app := env.MeshCA(), harness.HTTP(t)
	port := strictSidecar(t, ca.Issue(env, "pay").SidecarConfig(), app.Addr)
	env.Serve(ca.ProberFlags(env)...)
	probed := func(port int) string { return fmt.Sprintf("%s: '"+quickProbe+"'", probe, port) }

	env.Apply(sidecarEntry, "bare", probed(app.Port), app.Port)
	env.Entry("bare").WaitHealthy()
	if signed := ca.Mock.Signed(); len(signed) != 1 {
		t.Errorf("the CA has signed %v before any probe met a sidecar, want only the sidecar's", signed)
	}

	env.Apply(sidecarEntry, "http", probed(port), port)
	env.Apply(sidecarEntry, "implied", "", port)
	for _, name := range []string{"http", "implied"} {
		env.Entry(name).WaitHealthy()
		waitSays(env.Entry(name), harness.Healthy, "(over mesh TLS)")
	}
	if got := env.CLI("describe", "http"); !strings.Contains(got.Stdout, "over mesh TLS to the account "+env.Namespace+"/pay") {
		t.Errorf("describe does not say how it is probed: %v", got)
	}

	app.Down()
	env.Entry("http").WaitUnhealthy("ConnectionRefused")
	env.Entry("implied").WaitUnhealthy("ConnectionRefused")
}

func TestAProxylessServerUnderAStockIstiodsPolicies(t *testing.T) {
	t.Parallel()
	harness.NeedIstio(t, "pilot-discovery")
	env := harness.Private(t, sandbox.Options{Backend: sandbox.Full})
	harness.Must(t, env.Cluster.InstallIstio(t.Context(), "peerauthentications", "authorizationpolicies"))
	istiod := env.Istiod(harness.IstiodOptions{})
	ca := istiod.MeshCA()
	listener, port := listenOnLoopback(t)
	const policy = `
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: %[1]s}
spec: {action: ALLOW, rules: [{from: [{source: {principals: [cluster.local/ns/istio-system/sa/%[1]s]}}]}]}`
	env.Apply(`{apiVersion: security.istio.io/v1, kind: PeerAuthentication, metadata: {name: strict}, spec: {mtls: {mode: STRICT}}}`)
	env.Apply(policy, "another")
	env.Apply(strings.Replace(anyServiceEntry, "protocol: HTTP", "protocol: GRPC", 1), "pay", "", port,
		"location: MESH_INTERNAL, resolution: STATIC, workloadSelector: {labels: {app: pay}}")
	// istiod gives a server its listener only while an entry with its address is in the service.
	env.Apply(plainEntry, "listed", "127.0.0.1", "app: pay")
	harness.Eventually(t, func() error {
		if len(istiod.Endpoints("pay.example.test", env.Namespace)) == 0 {
			return fmt.Errorf("istiod has no endpoint in %s", env.Namespace)
		}
		return nil
	})

	files := ca.Issue(env, "pay")
	credentials, err := xdscredentials.NewServerCredentials(xdscredentials.ServerOptions{FallbackCreds: insecure.NewCredentials()})
	harness.Must(t, err)
	server, err := xds.NewGRPCServer(grpc.Creds(credentials), xds.BootstrapContentsForTesting(fmt.Appendf(nil, `{
		"xds_servers": [{"server_uri": %q, "channel_creds": [{"type": "insecure"}], "server_features": ["xds_v3"]}],
		"node": {"id": "sidecar~127.0.0.1~pay.%[2]s~%[2]s.svc.cluster.local", "metadata": {"GENERATOR": "grpc", "NAMESPACE": %[2]q}},
		"certificate_providers": {"default": {"plugin_name": "file_watcher",
			"config": {"certificate_file": %[3]q, "private_key_file": %[3]q, "ca_certificate_file": %[4]q}}},
		"server_listener_resource_name_template": "xds.istio.io/grpc/lds/inbound/%%s"}`, istiod.XDSAddr, env.Namespace, files.File, ca.RootFile)))
	harness.Must(t, err)
	check := health.NewServer()
	grpc_health_v1.RegisterHealthServer(server, check)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	env.Serve(ca.ProberFlags(env)...)
	env.Apply(sidecarEntry, "pay", "pilot-status/brake: 'off', "+probe+": '{periodSeconds: 1, timeoutSeconds: 10, damping: false, grpc: {port: http}}'", port)
	entry := env.Entry("pay")
	entry.WaitFor(harness.Held, "True", "InvalidProbe")
	waitSays(entry, harness.Held, "an AuthorizationPolicy denies the prober")

	env.Apply(policy, "pilot-status")
	entry.WaitHealthy()
	waitSays(entry, harness.Healthy, "(over mesh TLS)")

	check.SetServingStatus("", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	entry.WaitUnhealthy("NotServing")
}
