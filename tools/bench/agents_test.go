package bench

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/agent"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

// BenchmarkAgentMemory connects 5,000 agents over TLS, each with a certificate of the mesh's kind,
// to a replica that already holds their entries.
func BenchmarkAgentMemory(b *testing.B) {
	const count = 5000
	env, ca := ownCluster(b), harness.NewCA(b)
	createEntries(env, 0, count, agentEntries)
	own, theirs := ca.Issue("127.0.0.1"), ca.Issue("spiffe://cluster.local/ns/"+env.Namespace+"/sa/default")
	server := serveDirect(env, "--tls-cert-file", own.CertFile, "--tls-key-file", own.KeyFile, "--client-ca-file", ca.File)
	time.Sleep(5 * time.Second)
	before := peakMiB(b, server.PID())
	connectAgents(env, count, server.SecureGRPCAddr, agent.Credentials{CAFile: ca.File, CertFile: theirs.CertFile, KeyFile: theirs.KeyFile})
	time.Sleep(20 * time.Second) // Every agent is pinged once.
	report(b, peakMiB(b, server.PID()), "MiB")
	atMost(b, (peakMiB(b, server.PID())-before)*1024/count, 70, "KiB/agent")
	// The default of --max-streams allows 96 KiB of the memory limit for each agent, with its entry and all else.
	const limitMiB, streams = 1024, 1024 * 1024 / 96
	atMost(b, peakMiB(b, server.PID())*streams/count, limitMiB, "MiB-at-max-streams")
}

func agentEntries(i int) (address, probe string) {
	return fmt.Sprintf("127.1.%d.%d", i/250, i%250+1), "agent"
}

// agents are reporting clients, each on a connection of its own.
type agents struct {
	clients []*agent.Client
	stored  *observer
}

// connectAgents connects an agent for each entry, and waits until all are stored as healthy.
func connectAgents(env *harness.Env, count int, address string, credentials agent.Credentials) *agents {
	stored := observe(env)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	a := &agents{stored: stored}
	env.T.Cleanup(func() {
		cancel()
		running.Wait()
	})
	for i := range count {
		ip, _ := agentEntries(i)
		client, err := agent.NewClient(agent.ClientOptions{
			Server:      address,
			Credentials: credentials,
			Workload:    agent.Workload{Namespace: env.Namespace, Entry: entryName(i), Address: ip},
		})
		harness.Must(env.T, err)
		running.Go(func() { _ = client.Run(ctx) })
		a.clients = append(a.clients, client)
	}
	// istiod loses reports that come early, so they are repeated.
	for range 10 {
		stored.writesOf(func() { a.report(health.Healthy) })
		if stored.await("True", count, 10*time.Second) {
			stored.writesOf(func() { time.Sleep(5 * time.Second) })
			return a
		}
	}
	env.T.Fatal("the agents' first reports were not all stored")
	return nil
}

func (a *agents) report(status health.Status) {
	for _, client := range a.clients {
		client.Report(health.Verdict{Status: status, Message: "the check failed"})
	}
}

func (a *agents) flip(status health.Status) time.Duration {
	rest(a.stored.env)
	return a.stored.timed(a.stored.env.T, status.String(), len(a.clients), func() { a.report(status) })
}
