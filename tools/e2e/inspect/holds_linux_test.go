package inspect

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

func TestEveryHoldShowsInThePageEventsAndMetrics(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	fleet, pair := harness.HTTP(t), harness.HTTP(t)
	applyGroup(env, "vm", 10, fleet)
	env.Apply(`{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: vm},
		spec: {hosts: [vm.test], resolution: STATIC, ports: [{name: http, number: 80}], workloadSelector: {labels: {app: vm}}}}`)
	for i := range 10 {
		env.Entry(fmt.Sprint("vm-", i)).Patch(`spec: {labels: {app: vm}}`)
	}
	applyGroup(env, "db", 1, pair)
	env.Group("db").Annotate("pilot-status/min-healthy", "1")
	env.ProbedEntry("typo", fleet).Annotate("pilot-status/probe", "{htpGet: {}}")
	env.ProbedEntry("barred", fleet).Patch(`spec: {address: 127.0.0.9}`)
	server := env.Serve("--deny-cidr", "127.0.0.9/32")
	b := openBrowser(t, "http://"+server.DebugAddr+"/")
	b.await(textOf("#filters button"), `^11 Passing$`)

	expectShown := func(name, reason string) {
		t.Helper()
		b.await(textOf(".tile"), fmt.Sprintf(`^%s (Failing, kept in Kept in: ConnectionRefused|(Out|Pending) Held: %s)`, name, reason))
		awaitMatch(t, eventsOf(env), fmt.Sprintf(`^WorkloadEntry %s Warning %s Health is held: .`, name, reason))
	}
	expect := func(name, reason string, held float64) {
		t.Helper()
		expectShown(name, reason)
		server.WaitMetric(held, "pilot_status_holds", "reason="+reason)
	}
	expect("typo", "InvalidProbe", 1)
	expect("barred", "AddressNotAllowed", 1)
	applyGateways(env, fleet)
	env.IstioGateway("edge").Annotate("pilot-status/probe", "{htpGet: {}}")
	b.await(textOf(".tile"), `^edge \w+ Held: InvalidProbe`)
	awaitMatch(t, eventsOf(env), `^Gateway edge Warning InvalidProbe`)
	server.WaitMetric(1, "pilot_status_gateway_holds", "reason=InvalidProbe")
	env.Gateway("east").Delete()
	server.WaitMetric(1, "pilot_status_gateways")

	pair.Down()
	expect("db-0", "MinHealthy", 1)
	pair.Up()
	awaitMatch(t, eventsOf(env), `^WorkloadEntry db-0 Normal HoldLifted The MinHealthy hold has ended`)

	fleet.Down()
	expect("vm-0", "MassFailure", 10)
	b.await(textOf(".heading"), `vm 10 of 10 in rotation, 10 failing$`)
	fleet.Up()
	server.WaitMetric(0, "pilot_status_holds", "reason=MassFailure")

	// Out of descriptors, the server keeps the connections that it has but cannot be scraped.
	var limit unix.Rlimit
	harness.Must(t, unix.Prlimit(server.PID(), unix.RLIMIT_NOFILE, nil, &limit))
	harness.Must(t, unix.Prlimit(server.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: limit.Max}, nil))
	env.Entry("vm-0").Annotate("pilot-status/probe", "grpc://"+fleet.Addr) // HTTP probes reuse their sockets.
	expectShown("vm-0", "ProberOverloaded")
	harness.Must(t, unix.Prlimit(server.PID(), unix.RLIMIT_NOFILE, &limit, nil))
	if server.Metric("pilot_status_transitions_total", "reason=ProberOverloaded") == 0 {
		t.Error("no transition to ProberOverloaded was counted")
	}
}
