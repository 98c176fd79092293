package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

const (
	costPeriod = 2 * time.Second
	// warmUp outlasts what only a start costs: the last looks at its writes, and the growth of its pools.
	warmUp = 15 * time.Second
)

// BenchmarkProbeCost compares the CPU per probe with HAProxy's, whose checks always open a new connection.
func BenchmarkProbeCost(b *testing.B) {
	for _, c := range []struct {
		name    string
		secure  bool
		fields  string
		targets int
		limit   float64
	}{
		{"http", false, "", 5000, 0.8},
		{"http-new", false, "keepConnection: false", 5000, 1.2},
		// With many more, HAProxy's one thread falls behind on the handshakes.
		{"https", true, "", 100, 0.25},
		{"https-new", true, "keepConnection: false", 100, 1.2},
	} {
		b.Run(c.name, func(b *testing.B) {
			env, apps := ownCluster(b), [2]*responder{startResponder(b), startResponder(b)}
			if c.secure {
				apps = [2]*responder{startSecureResponder(b), startSecureResponder(b)}
			}
			createEntries(env, 0, c.targets, apps[0].entries(fmt.Sprintf("periodSeconds: %v, %s", costPeriod.Seconds(), c.fields)))
			server := serveDirect(env)
			waitSettled(b, c.targets, server)
			peer := checkWithHAProxy(b, apps[1], c.targets)
			rest(env)
			time.Sleep(warmUp)

			costs := measureCosts(b, 5, c.targets, [2]int{server.PID(), peer.PID()}, apps)
			atMost(b, reportMean(b, costs[0], "µs/probe")/reportMean(b, costs[1], "haproxy-µs/probe"), c.limit, "x-haproxy")
			report(b, peakMiB(b, peer.PID()), "haproxy-MiB")
			atMost(b, peakMiB(b, server.PID()), 115+keptKiB*server.Metric("pilot_status_kept_connections")/1024, "MiB")
		})
	}
}

// BenchmarkMeshCost compares the CPU per probe over mesh TLS with that in plaintext, both on kept connections.
func BenchmarkMeshCost(b *testing.B) {
	const targets = 2500
	timing := fmt.Sprintf("periodSeconds: %v, keepConnection: true", costPeriod.Seconds())
	meshed := ownCluster(b)
	plain := meshed.Sibling()
	ca := meshed.MeshCA()
	apps := [2]*responder{newResponder(b, ca.Issue(meshed, "pay").SidecarConfig()), startResponder(b)}
	apps[0].secure = false // The TLS is the mesh's, so the probe is plain HTTP.
	createEntries(meshed, 0, targets, apps[0].entries(timing+", mesh: true"))
	createEntries(plain, 0, targets, apps[1].entries(timing))
	servers := [2]*harness.Server{serveDirect(meshed, ca.ProberFlags(meshed)...), serveDirect(plain)}
	for _, server := range servers {
		waitSettled(b, targets, server)
		server.WaitMetric(targets, "pilot_status_kept_connections")
	}
	rest(meshed)
	time.Sleep(warmUp)

	// Nine windows span one renewal of each connection, whose handshake is much of the cost.
	costs := measureCosts(b, 9, targets, [2]int{servers[0].PID(), servers[1].PID()}, apps)
	atMost(b, reportMean(b, costs[0], "µs/probe")/reportMean(b, costs[1], "plain-µs/probe"), 2, "x-plain")
}

func checkWithHAProxy(b *testing.B, app *responder, targets int) *harness.Process {
	var config strings.Builder
	fmt.Fprintf(&config, "listen pay\n bind %s\n option httpchk GET /healthz\n default-server check inter %s", harness.FreeAddr(b), costPeriod)
	if app.secure {
		config.WriteString(" ssl verify none")
	}
	for i := range targets {
		fmt.Fprintf(&config, "\n server %s %s", entryName(i), app.address(i))
	}
	return startHAProxy(b, config.String())
}

// measureCosts returns each prober's microseconds per probe in windows of three periods. The two run at the same
// time, so that they meet the same machine.
func measureCosts(b *testing.B, windows, targets int, pids [2]int, apps [2]*responder) (costs [2][]float64) {
	const periods = 3
	var made [2]float64
	for range windows {
		var cpu [2]time.Duration
		var hits [2]int64
		for i, pid := range pids {
			cpu[i], hits[i] = cpuTime(b, pid), apps[i].hits.Load()
		}
		time.Sleep(periods * costPeriod)
		for i, pid := range pids {
			probes := float64(apps[i].hits.Load() - hits[i])
			made[i] += probes
			costs[i] = append(costs[i], float64((cpuTime(b, pid)-cpu[i]).Microseconds())/probes)
		}
	}
	// One window says little, since HAProxy counts a period from the end of a check, and its checks can bunch.
	for i, name := range []string{"pilot-status", "its peer"} {
		if want := float64(windows * periods * targets); made[i] < 0.9*want {
			b.Errorf("%s made %v probes in %d periods, want %v", name, made[i], windows*periods, want)
		}
	}
	return costs
}
