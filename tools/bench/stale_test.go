package bench

import (
	"fmt"
	"testing"
	"time"

	clientrest "k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox/faultproxy"
)

// BenchmarkStaleViews times how one replica at its defaults recovers from three kinds of stale view.
func BenchmarkStaleViews(b *testing.B) {
	// healthy returns a healthy entry at the default period, its server, and what is stored.
	healthy := func(env *harness.Env) (harness.Object, *harness.Target, *observer) {
		app := harness.HTTP(env.T)
		createEntries(env, 0, 1, func(int) (string, string) { return app.Host, fmt.Sprintf("http://:%d/healthz", app.Port) })
		entry := env.Entry(entryName(0))
		entry.WaitHealthy()
		return entry, app, observe(env)
	}
	b.Run("stalled-watch", func(b *testing.B) {
		env := ownCluster(b)
		server := env.Serve()
		entry, _, stored := healthy(env)
		atMost(b, stored.timed(b, "False", 1, func() {
			if server.Proxy.StallWatches(faultproxy.Resource("workloadentries")) == 0 {
				b.Fatal("no watch was stalled")
			}
			entry.Annotate("pilot-status/drain", "")
		}).Seconds(), 45, "s")
	})
	b.Run("restored-etcd", func(b *testing.B) {
		env := ownCluster(b)
		serveDirect(env)
		entry, app, _ := healthy(env)
		harness.Must(b, env.Cluster.BackUpEtcd())
		app.Down()
		entry.WaitUnhealthy("ConnectionRefused")
		env.Cluster.StopAPIServer()
		harness.Must(b, env.Cluster.RestoreEtcd(b.Context()))
		harness.Must(b, env.Cluster.StartAPIServer(b.Context()))
		returned := time.Now()
		entry.WaitUnhealthy("ConnectionRefused")
		atMost(b, time.Since(returned).Seconds(), 45, "s")
	})
	b.Run("black-hole", func(b *testing.B) {
		env := ownCluster(b)
		config := clientrest.CopyConfig(env.Cluster.Config)
		way := startRelay(b, config.Host[len("https://"):])
		config.Host = "https://" + way.addr
		env.NewServerAs("", "--kubeconfig", env.WriteKubeconfig(config)).Start()
		_, app, stored := healthy(env)
		way.findBusiest(8 * time.Second) // In a quiet cluster, that connection is the Lease's.
		atMost(b, stored.timed(b, "False", 1, func() {
			way.silenceTheOthers()
			app.Down()
		}).Seconds(), 25, "s")
	})
}

// BenchmarkBusyNamespace drains an entry while another namespace gets 400 ServiceEntries that each select 2,000 entries.
func BenchmarkBusyNamespace(b *testing.B) {
	const entries, services = 2000, 400
	busy, app := ownCluster(b), startResponder(b)
	quiet := busy.Sibling()
	createEntries(busy, 0, entries, app.entries(""))
	createEntries(quiet, 0, 1, app.entries(""))
	server, stored := serveDirect(busy, "--namespaces", busy.Namespace+","+quiet.Namespace), observe(quiet)
	waitSettled(b, entries+1, server)
	cpu := cpuTime(b, server.PID())
	inParallel(b, 0, services, func(i int) error {
		return busy.Cluster.Apply(b.Context(), busy.Namespace, fmt.Sprintf(`
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: service-%d}
spec: {hosts: [pay-%[1]d.example.test], resolution: STATIC, workloadSelector: {labels: {app: pay}}}`, i))
	})
	atMost(b, stored.timed(b, "False", 1, func() { quiet.Entry(entryName(0)).Annotate("pilot-status/drain", "") }).Seconds(), 3, "s-to-drain")
	time.Sleep(10 * time.Second)
	report(b, (cpuTime(b, server.PID()) - cpu).Seconds(), "cpu-s")
}
