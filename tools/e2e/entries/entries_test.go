// Package entries tests the main job: probing WorkloadEntries and storing their health.
package entries

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox/faultproxy"
	"github.com/pilot-status/pilot-status/tools/sandbox/target"
)

const (
	optIn = "proxy.istio.io/health-checks-enabled"
	probe = "pilot-status/probe"

	// checkedEntry takes a name, an address and further fields of the spec.
	checkedEntry = `
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata: {name: %s, annotations: {proxy.istio.io/health-checks-enabled: "true"}}
spec: {address: %q, labels: {app: pay}, %s}`
	// payService takes a port.
	payService = `
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: pay}
spec:
  hosts: [pay.example.test]
  resolution: STATIC
  location: MESH_INTERNAL
  workloadSelector: {labels: {app: pay}}
  ports: [{name: http, number: 80, protocol: HTTP, targetPort: %d}]`
	// payGroup takes a name and a port.
	payGroup = `
apiVersion: networking.istio.io/v1
kind: WorkloadGroup
metadata: {name: %s}
spec:
  metadata: {labels: {app: pay}}
  template: {}
  probe: {periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 1, httpGet: {port: %d, path: /from-group}}`
)

func TestMain(m *testing.M) { harness.MainWithRace(m) }

func expectNoWrites(t *testing.T, server *harness.Server, matches ...faultproxy.Match) {
	t.Helper()
	if writes := server.Proxy.StatusWrites(matches...); len(writes) > 0 {
		t.Errorf("want no status writes, got %v", writes)
	}
}

func TestAnEntryFollowsItsServer(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	app := harness.HTTP(t)
	entry := env.ProbedEntry("pay", app)
	server := env.Serve()
	first := entry.WaitHealthy()

	app.Down()
	down := entry.WaitUnhealthy("ConnectionRefused")
	if !strings.Contains(down.Message, app.Addr) || down.LastTransitionTime.Before(first.LastTransitionTime) || down.LastProbeTime.IsZero() {
		t.Errorf("condition %v, want one that says what was tried, and when", down)
	}
	app.Handle(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "a secret", http.StatusServiceUnavailable) })
	app.Up()
	if bad := entry.WaitUnhealthy("BadStatus"); !bad.LastTransitionTime.Equal(down.LastTransitionTime) || strings.Contains(bad.Message, "secret") {
		t.Errorf("condition %v, want the same transition time and no response body", bad)
	}
	app.SetStatus(http.StatusOK)
	entry.WaitHealthy()

	server.Proxy.Reset()
	logs := server.Logs()
	app.WaitHits(3)
	expectNoWrites(t, server)
	// A probe that was under way when the server went down adds a BadResponse.
	changes := strings.Count(logs, "health changed") - strings.Count(logs, "reason=BadResponse")
	if server.Logs() != logs || changes != 4 || strings.Contains(logs, "secret") {
		t.Errorf("want one line for each of four changes and none for probes, got:\n%s", server.Logs())
	}
}

func TestAServiceEntryGivesAgentlessEntriesTheirPort(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	first := harness.TCP(t)
	second := harness.NewTarget(t, target.Options{TCP: true, Addr: fmt.Sprint("127.0.0.2:", first.Port)})
	env.Apply(checkedEntry, "first", first.Host, "")
	env.Apply(checkedEntry, "second", second.Host, "")
	env.Serve()
	if held := env.Entry("first").WaitFor(harness.Held, "True", "InvalidProbe"); !strings.Contains(held.Message, "no probe applies") {
		t.Errorf("held with %v", held)
	}
	env.Apply(payService, first.Port)
	env.Entry("second").WaitHealthy()
	env.Entry("first").WaitAbsent(harness.Held)

	second.Down()
	env.Entry("second").WaitUnhealthy("ConnectionRefused")
	harness.Must(t, env.Entry("first").Is(harness.Healthy, "True", ""))
	second.Up()
	env.Entry("second").WaitHealthy()
}

func TestEditsOfGroupsApplyLiveAndOnlyToTheirMembers(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	app, dead := harness.HTTP(t), harness.HTTP(t)
	dead.Down()
	env.Apply(payGroup, "pay", app.Port)
	env.Apply(payService, app.Port)
	env.Apply(checkedEntry, "member", app.Host, "")
	member, stranger := env.Entry("member"), env.ProbedEntry("stranger", app)
	server := env.Serve()
	if got := member.WaitHealthy(); !strings.Contains(got.Message, "/from-group") {
		t.Errorf("condition %v, want the group's probe", got)
	}
	stranger.WaitHealthy()
	server.Proxy.Reset()

	env.Apply(payGroup, "rival", dead.Port)
	if held := member.WaitFor(harness.Held, "True", "InvalidProbe"); !strings.Contains(held.Message, "pay, rival") {
		t.Errorf("held with %v, want both groups named", held)
	}
	harness.Must(t, member.Is(harness.Healthy, "True", ""))
	member.Annotate("pilot-status/group", "rival")
	member.WaitFor(harness.Held, "True", "Unproven") // Nothing else of its service passes.
	harness.Must(t, member.Is(harness.Healthy, "True", ""))
	env.Group("rival").Annotate("pilot-status/brake", "off")
	member.WaitUnhealthy("ConnectionRefused")
	env.Group("rival").Annotate(probe, "tcp://:"+fmt.Sprint(app.Port))
	member.WaitHealthy()
	member.WaitAbsent(harness.Held)

	member.Patch(`spec: {weight: 5}`)
	harness.Eventually(t, func() error {
		if got, _ := member.Condition(harness.Healthy); got.ObservedGeneration != 2 {
			return fmt.Errorf("condition %v, want generation 2", got)
		}
		return nil
	})
	expectNoWrites(t, server, faultproxy.Name("stranger"))
}

func TestABadProbeHoldsOnlyItsOwnEntry(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	app := harness.HTTP(t)
	denied := harness.NewTarget(t, target.Options{Addr: fmt.Sprint("127.0.0.9:", app.Port)})
	env.Serve("--deny-cidr", denied.Host)
	cases := []struct{ name, probe, reason, cause string }{
		{"typo", "httpGet: {port: 80, pth: /}", "InvalidProbe", "pth"},
		{"huge", "http://:80/" + strings.Repeat("a", 17<<10), "InvalidProbe", "16 KiB"},
		{"exec", "exec: {command: [/bin/false]}", "InvalidProbe", "agent"},
		{"denied", "http://" + denied.Addr, "AddressNotAllowed", denied.Host},
	}
	for _, c := range cases {
		entry := env.ProbedEntry(c.name, app)
		before := entry.WaitHealthy()
		entry.Annotate(probe, c.probe)
		if held := entry.WaitFor(harness.Held, "True", c.reason); !strings.Contains(held.Message, c.cause) {
			t.Errorf("%s: held with %v, want %q named", c.name, held, c.cause)
		}
		if after, _ := entry.Condition(harness.Healthy); after != before {
			t.Errorf("%s: Healthy went from %v to %v", c.name, before, after)
		}
	}
	env.Apply(checkedEntry, "socket", "unix:///run/pay.sock", "")
	env.Entry("socket").Annotate(probe, "tcp://:80")
	env.Entry("socket").WaitUnhealthy("InvalidProbe")

	sound := env.ProbedEntry("sound", app)
	sound.WaitHealthy()
	app.Down()
	sound.WaitUnhealthy("ConnectionRefused")
	for _, c := range cases {
		harness.Must(t, env.Entry(c.name).Is(harness.Healthy, "True", ""))
	}
	if denied.Hits() > 0 {
		t.Errorf("the denied address was dialled: %v", denied.History())
	}
}

func TestOnlyCheckedEntriesOfOursAreWritten(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	app := harness.HTTP(t)
	theirs := harness.Condition{Type: harness.Healthy, Status: "False", Reason: "Theirs"}
	untouched := map[string]func(harness.Object){
		"unchecked": func(o harness.Object) { o.Unannotate(optIn) },
		"istiods":   func(o harness.Object) { o.Annotate("istio.io/workloadController", "istiod-1") },
		"anothers":  func(o harness.Object) { o.Annotate(probe, "none") },
	}
	for name, mark := range untouched {
		entry := env.ProbedEntry(name, app)
		mark(entry)
		entry.SetCondition(theirs)
	}
	observed := env.ProbedEntry("observed", app)
	observed.Annotate(optIn, "false")
	observed.SetCondition(harness.Condition{Type: "Other", Status: "True", Reason: "Theirs"})
	server := env.Serve()
	observed.WaitHealthy()
	app.WaitHits(2)
	expectNoWrites(t, server, faultproxy.Not(faultproxy.Name("observed")))
	if slices.ContainsFunc(app.History(), func(hit target.Hit) bool { return hit.Path != "/observed" }) {
		t.Errorf("others were probed: %v", app.History())
	}

	// What we wrote goes with the annotation, even if that went while we were away.
	server.Stop()
	observed.Unannotate(optIn)
	server.Start()
	observed.WaitAbsent(harness.Healthy)
	observed.Annotate(optIn, "true")
	observed.WaitHealthy()
	observed.Annotate(probe, "nonsense")
	observed.WaitFor(harness.Held, "True", "InvalidProbe")
	observed.Unannotate(optIn)
	observed.WaitAbsent(harness.Healthy)
	if left := observed.Conditions(); len(left) != 1 || left[0].Type != "Other" {
		t.Errorf("conditions %v, want only the other writer's", left)
	}
}
