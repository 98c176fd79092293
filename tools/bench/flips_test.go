package bench

import (
	"fmt"
	"math"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pkg/agent"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

const flipping = 1000

// repeatAndChurn measures a repeated report, and then five flips that are 50 ms apart.
func (a *agents) repeatAndChurn(b *testing.B, repeatLimit, churnLimit float64) {
	repeated, _ := a.stored.writesOf(func() { a.report(health.Healthy) })
	atMost(b, float64(repeated), repeatLimit, "writes/repeat")
	churned, took := a.stored.writesOf(func() {
		for flip := range 5 {
			a.report([]health.Status{health.Unhealthy, health.Healthy}[flip%2])
			time.Sleep(50 * time.Millisecond)
		}
	})
	atMost(b, float64(churned), churnLimit, "writes/5-flips")
	report(b, took.Seconds(), "s/5-flips")
	right, _, _ := a.stored.tally("False")
	atMost(b, float64(flipping-right), repeatLimit, "wrong/5-flips")
}

// annotate marks an entry as both servers do when its agent connects. What a patch costs
// the API server grows with the object, and with the number of its field managers.
func annotate(env *harness.Env, i int) error {
	return env.Istio.NetworkingV1().RESTClient().Patch(types.MergePatchType).Namespace(env.Namespace).Resource("workloadentries").
		Name(entryName(i)).Param("fieldManager", "pilot-status").
		Body([]byte(`{"metadata":{"annotations":{"pilot-status/agent-replica":"replica-bare"}}}`)).Do(env.T.Context()).Error()
}

// patchSmallest stores one condition that has only a type and a status, with no precondition.
func patchSmallest(env *harness.Env, i int, status health.Status) error {
	return patchStatus(env, i, fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Healthy","status":%q}]}}`, status))
}

// BenchmarkFlips has 1,000 agents flip at once, in turn with a loop of bare patches on as many entries. Each
// server runs at its default limit on requests, and with that limit out of the way.
func BenchmarkFlips(b *testing.B) {
	ours := func(args ...string) func(*harness.Env) string {
		return func(env *harness.Env) string { return serveDirect(env, append(args, "--insecure-agents")...).GRPCAddr }
	}
	istiod := func(args ...string) func(*harness.Env) string {
		return func(env *harness.Env) string {
			return env.Istiod(harness.IstiodOptions{Args: args, Env: []string{"ISTIO_WORKLOAD_ENTRY_VALIDATE_IDENTITY=false"}}).XDSAddr
		}
	}
	for _, side := range []struct {
		name string
		ours bool
		// rounds are fewer where they are long, and no limit is near.
		rounds int
		start  func(*harness.Env) (address string)
	}{
		{"pilot-status", true, 20, ours()},
		{"pilot-status-unlimited", true, 20, ours("--write-qps=10000")},
		{"istiod", false, 4, istiod()},
		{"istiod-unlimited", false, 4, istiod("--kubernetesApiQPS=10000", "--kubernetesApiBurst=10000")},
	} {
		b.Run(side.name, func(b *testing.B) {
			if !side.ours {
				harness.NeedIstio(b, "pilot-discovery")
			}
			env := ownCluster(b)
			createEntries(env, 0, flipping, agentEntries)
			bareStored := bareEntries(env.Sibling())
			fleet := connectAgents(env, flipping, side.start(env), agent.Credentials{Plaintext: true})
			share := compareFlips(b, side.rounds, fleet, bareStored)
			if !side.ours {
				fleet.repeatAndChurn(b, math.Inf(1), math.Inf(1))
				return
			}
			if share < 80 {
				b.Errorf("%.0f%% of the bare rate, but it must reach 80%%", share)
			}
			compareIdleDelay(b, fleet, bareStored)
			fleet.repeatAndChurn(b, 0, 1500)
		})
	}
}

// bareEntries makes healthy entries for the bare patches.
func bareEntries(env *harness.Env) *observer {
	createEntries(env, 0, flipping, agentEntries)
	inParallel(env.T, 0, flipping, func(i int) error { return annotate(env, i) })
	stored := observe(env)
	flipBare(stored, health.Healthy)
	return stored
}

func flipBare(stored *observer, status health.Status) time.Duration {
	env := stored.env
	rest(env)
	return stored.timed(env.T, status.String(), flipping, func() {
		inParallel(env.T, 0, flipping, func(i int) error { return patchSmallest(env, i, status) })
	})
}

// compareFlips returns the median of the rounds' rates, each as a percentage of the bare round just before it,
// since the machine's speed drifts. It leaves the fleet healthy.
func compareFlips(b *testing.B, rounds int, fleet *agents, bareStored *observer) float64 {
	var flips, bare, shares []float64
	for round := range rounds {
		status := []health.Status{health.Unhealthy, health.Healthy}[round%2]
		bare = append(bare, flipBare(bareStored, status).Seconds())
		flips = append(flips, fleet.flip(status).Seconds())
		shares = append(shares, 100*bare[round]/flips[round])
	}
	reportSpread(b, bare, "bare-s/flip")
	reportSpread(b, flips, "s/flip")
	return reportSpread(b, shares, "%-of-bare-rate")
}

// compareIdleDelay flips one entry at a time, and leaves the fleet healthy.
func compareIdleDelay(b *testing.B, fleet *agents, bareStored *observer) {
	rest(fleet.stored.env)
	var ours, bare []time.Duration
	for i := range 300 {
		time.Sleep(10 * time.Millisecond)
		bare = append(bare, bareStored.timed(b, "False", i+1, func() { harness.Must(b, patchSmallest(bareStored.env, i, health.Unhealthy)) }))
		time.Sleep(10 * time.Millisecond)
		ours = append(ours, fleet.stored.timed(b, "False", i+1, func() { fleet.clients[i].Report(health.Verdict{Status: health.Unhealthy}) }))
	}
	bareP99 := 1000 * quantile(bare, 0.99).Seconds()
	report(b, bareP99, "bare-ms/p99-idle")
	atMost(b, 1000*quantile(ours, 0.99).Seconds(), bareP99+25, "ms/p99-idle")
	fleet.flip(health.Healthy)
	rest(fleet.stored.env)
}
