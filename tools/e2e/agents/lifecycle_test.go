package agents

import (
	"errors"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox/faultproxy"
)

func TestASilentAgentIsLostUntilItSpeaks(t *testing.T) {
	t.Parallel()
	e := harness.Embedded(t)
	entry, w := newEntry(e, "pay", "agent"), newWorkload(t)
	s := e.Serve(insecure, shortGrace, "--agent-keepalive=2s")
	agent := plainAgent(e, s.GRPCAddr, "--entry=pay", w.flag())
	entry.WaitHealthy()

	agent.Pause()
	entry.WaitUnhealthy("AgentLost")
	agent.Resume()
	entry.WaitHealthy()
}

func TestOurRestartIsNoNewsAndAnAgentsStopIs(t *testing.T) {
	t.Parallel()
	e := harness.Embedded(t)
	entry, w := newEntry(e, "pay", "agent"), newWorkload(t)
	s := e.Serve(insecure, longGrace)
	agent := plainAgent(e, s.GRPCAddr, "--entry=pay", w.flag())
	entry.WaitHealthy()
	waitClaim(entry, s.ReplicaID)

	version := entry.Get().GetResourceVersion()
	s.Restart()
	waitAtLeast(t, s, 2, "pilot_status_agent_reports_total")
	if now := entry.Get().GetResourceVersion(); now != version {
		t.Errorf("the restart moved the entry from version %s to %s", version, now)
	}

	agent.Stop()
	waitMessage(entry, "the agent was stopped")
}

func TestAnAgentReplacesCentralProbingUntilItIsLost(t *testing.T) {
	t.Parallel()
	e := harness.Embedded(t)
	entry := e.ProbedEntry("pay", harness.HTTP(t))
	s := e.Serve(insecure, shortGrace)
	entry.WaitFor(harness.Healthy, "True", "ProbeSucceeded")

	agent := openStream(t, e, s, entry.Name)
	agent.report("only the inside knows")
	entry.WaitUnhealthy(reported)
	entry.Stays(3*time.Second, harness.Healthy, "False", reported)

	harness.Must(t, agent.CloseSend())
	entry.WaitFor(harness.Healthy, "True", "ProbeSucceeded")
	waitClaim(entry, "")
}

func TestRegisteredEntriesOutliveNeitherTheirAgentsNorTheServer(t *testing.T) {
	t.Parallel()
	e := harness.Embedded(t)
	w := newWorkload(t)
	s := e.Serve(insecure, longGrace)
	// One address registers in three groups, which appear only after their agents.
	groups, agents := []string{"a", "b", "c"}, []*harness.Process{}
	for _, group := range groups {
		agents = append(agents, plainAgent(e, s.GRPCAddr, "--group", group, "--address=127.0.0.7", w.flag()))
	}
	for i, group := range groups {
		agents[i].WaitLog(group + " does not exist")
		newGroup(e, group, anyProbe)
	}
	for _, group := range groups {
		e.Entry(group + "-127.0.0.7").WaitHealthy()
	}
	s.WaitLog("an address is registered more than once")

	entry := e.Entry("a-127.0.0.7")
	first := entry.Get().GetUID()
	entry.Delete()
	if entry.WaitHealthy(); entry.Get().GetUID() == first {
		t.Error("the entry was not registered anew")
	}

	s.Kill()
	for _, agent := range agents {
		agent.Kill()
	}
	e.Apply(`
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: all}
spec: {hosts: [all.test], resolution: STATIC, ports: [{number: 80, name: http, protocol: HTTP}], workloadSelector: {}}`)
	s = e.Serve(insecure, shortGrace, "--replica-id=successor")
	// With no agent left, their service fails open. One that connects ends that.
	entry.WaitFor(harness.Held, "True", "MassFailure")
	openStream(t, e, s, newEntry(e, "witness", "agent").Name).report("")
	for _, group := range groups {
		waitGone(t, e.Entry(group+"-127.0.0.7"))
	}
}

func TestAnEntryThatChangesBeforeItsDeletionSurvives(t *testing.T) {
	t.Parallel()
	e := harness.Embedded(t)
	newGroup(e, "pay", anyProbe)
	s := e.Serve(insecure, shortGrace)
	agent := openNode(t, s.GRPCAddr, nodeID, map[string]any{"NAMESPACE": e.Namespace, "AUTO_REGISTER_GROUP": "pay"})
	agent.report("")
	entry := e.Entry("pay-127.0.0.7")
	entry.WaitHealthy()

	deletion := faultproxy.All(faultproxy.Verb("delete"), faultproxy.Resource("workloadentries"))
	letGo := s.Proxy.Inject(faultproxy.Fault{Match: deletion, Delay: time.Hour})
	harness.Must(t, agent.CloseSend())
	waitRequests(t, s, 1, deletion)
	// Whoever takes the entry over while the deletion is on its way keeps it.
	entry.Unannotate("pilot-status/auto-registered")
	letGo()
	waitRequests(t, s, 1, deletion, faultproxy.Code(409))
	entry.WaitUnhealthy("AgentLost")
}

func TestAMissingPermissionIsToldToTheAgent(t *testing.T) {
	t.Parallel()
	e := harness.Embedded(t)
	newGroup(e, "pay", anyProbe)
	s := e.Serve(insecure)
	s.Proxy.Inject(faultproxy.Fault{Match: faultproxy.All(faultproxy.Verb("create"), faultproxy.Resource("workloadentries")), Status: 403})
	openNode(t, s.GRPCAddr, nodeID, map[string]any{"NAMESPACE": e.Namespace, "AUTO_REGISTER_GROUP": "pay"}).
		wantEnd(codes.FailedPrecondition, "the server cannot register WorkloadEntry")
	s.Proxy.Inject(faultproxy.Fault{Match: claimWrite, Status: 403})
	openStream(t, e, s, newEntry(e, "cart", "agent").Name).wantEnd(codes.FailedPrecondition, "the server cannot claim WorkloadEntry")
}

func TestARegisteredEntryKeepsItsDrainWhileItsHostIsDown(t *testing.T) {
	t.Parallel()
	e := harness.Embedded(t)
	newGroup(e, "pay", anyProbe)
	newGroup(e, "other", anyProbe)
	s := e.Serve(insecure, shortGrace)
	var agents []stream
	for _, group := range []string{"pay", "other"} {
		agent := openNode(t, s.GRPCAddr, nodeID, map[string]any{"NAMESPACE": e.Namespace, "AUTO_REGISTER_GROUP": group})
		agent.report("")
		e.Entry(group + "-127.0.0.7").WaitHealthy()
		agents = append(agents, agent)
	}
	entry := e.Entry("pay-127.0.0.7")
	entry.Annotate("pilot-status/drain", "reboot")
	entry.WaitUnhealthy("Drained")
	for _, agent := range agents {
		harness.Must(t, agent.CloseSend())
	}
	waitGone(t, e.Entry("other-127.0.0.7"))
	harness.Consistently(t, 2*time.Second, func() error {
		if !entry.Exists() {
			return errors.New("the drained entry was deleted")
		}
		return nil
	})
	entry.Annotate("pilot-status/drain-until", time.Now().Add(2*time.Second).Format(time.RFC3339))
	waitGone(t, entry)
}

func TestAClaimThatMeetsALaterEntryIsMadeAgain(t *testing.T) {
	t.Parallel()
	e := harness.Embedded(t)
	newGroup(e, "pay", anyProbe)
	entry := newEntry(e, "pay-127.0.0.7", "agent")
	s := e.Serve(insecure, longGrace)
	letGo := s.Proxy.Inject(faultproxy.Fault{Match: claimWrite, Delay: time.Hour, Times: 1})
	openNode(t, s.GRPCAddr, nodeID, map[string]any{"NAMESPACE": e.Namespace, "AUTO_REGISTER_GROUP": "pay"})
	waitRequests(t, s, 1, claimWrite)
	entry.Delete()
	newEntry(e, entry.Name, "agent")
	letGo()
	waitClaim(entry, s.ReplicaID)
}
