// Package guards tests what stands between a failed probe and an outage.
package guards

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

func TestMain(m *testing.M) { harness.MainIsolatedWithRace(m) }

const (
	up      = "True/ProbeSucceeded"
	refused = "False/ConnectionRefused"
)

// addEntries creates entries named prefix-0 and so on, labelled app: pay, whose probe has the given timing.
func addEntries(env *harness.Env, prefix string, count int, app *harness.Target, locality, timing string) {
	if !strings.Contains(timing, "timeoutSeconds") {
		timing = "timeoutSeconds: 30, " + timing // On a loaded machine the targets themselves are slow.
	}
	var manifest strings.Builder
	for i := range count {
		fmt.Fprintf(&manifest, `---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  name: %s-%d
  annotations:
    proxy.istio.io/health-checks-enabled: "true"
    pilot-status/probe: "{httpGet: {port: %d, path: /%[1]s-%[2]d}, %[4]s}"
spec: {address: %s, locality: %q, labels: {app: pay}}
`, prefix, i, app.Port, timing, app.Host, locality)
	}
	env.Apply(manifest.String())
}

// stateOf says what is stored on an entry, as in "True/ProbeSucceeded+MassFailure".
func stateOf(entry *unstructured.Unstructured) string {
	var health, hold string
	for _, c := range harness.ConditionsOf(entry) {
		if c.Type == harness.Held {
			hold = "+" + c.Reason
		} else {
			health = c.Status + "/" + c.Reason
		}
	}
	return health + hold
}

// census counts the entries by their state.
type census map[string]int

func count(env *harness.Env) census {
	entries := schema.GroupVersionResource{Group: "networking.istio.io", Version: "v1", Resource: "workloadentries"}
	list, err := env.Dynamic.Resource(entries).Namespace(env.Namespace).List(env.T.Context(), metav1.ListOptions{})
	harness.Must(env.T, err)
	counts := census{}
	for _, entry := range list.Items {
		counts[stateOf(&entry)]++
	}
	return counts
}

func waitCensus(env *harness.Env, want census) {
	env.T.Helper()
	harness.Eventually(env.T, func() error {
		got := count(env)
		if maps.Equal(got, want) {
			return nil
		}
		time.Sleep(500 * time.Millisecond) // Listing is dear.
		return fmt.Errorf("entries are %v, want %v", got, want)
	})
}

func expectFlips(t *testing.T, server *harness.Server, want float64) {
	t.Helper()
	if got := server.Metric("pilot_status_transitions_total", "status=False"); got != want {
		t.Errorf("%v entries were turned False, want %v", got, want)
	}
}

func TestTheBrakeTellsACutOffProberFromRealFailures(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	a, b, west := harness.HTTP(t), harness.HTTP(t), harness.HTTP(t)
	addEntries(env, "a", 30, a, "east", "")
	addEntries(env, "b", 27, b, "east", "periodSeconds: 2")
	addEntries(env, "west", 3, west, "west", "")
	// The servers stop one after another. With kept connections that would be a crash beside members that still pass.
	server := env.Serve("--keep-connections=false")
	waitCensus(env, census{up: 60})
	flipsBefore := server.Metric("pilot_status_transitions_total", "status=False")

	t.Log("cut off")
	for _, app := range []*harness.Target{a, b, west} {
		app.Down()
	}
	waitCensus(env, census{up + "+MassFailure": 60})
	server.WaitMetric(60, "pilot_status_holds", "reason=MassFailure")
	expectFlips(t, server, flipsBefore)

	t.Log("only half come back")
	b.Up()
	west.Up()
	waitCensus(env, census{up: 30, refused: 30})
	expectFlips(t, server, flipsBefore+30)
}

func TestHalfOfTheFleetAndThenAWholeLocalityAreBelieved(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	a, b := harness.HTTP(t), harness.HTTP(t)
	addEntries(env, "a", 30, a, "east", "periodSeconds: 2")
	addEntries(env, "b", 27, b, "east", "periodSeconds: 2")
	addEntries(env, "west", 3, harness.HTTP(t), "west", "")
	server := env.Serve()
	waitCensus(env, census{up: 60})

	a.Down()
	waitCensus(env, census{up: 30, refused: 30})
	harness.Must(t, env.Entry("a-29").Is(harness.Healthy, "False", ""))
	a.Up()
	waitCensus(env, census{up: 60})

	a.Down()
	b.Down()
	waitCensus(env, census{up: 3, refused: 57})
	expectFlips(t, server, 87)
}

func TestAnOperatorCanOverrideTheBrake(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	app := harness.HTTP(t)
	addEntries(env, "a", 12, app, "", "periodSeconds: 1")
	server := env.Serve()
	waitCensus(env, census{up: 12})
	app.Down()
	waitCensus(env, census{up + "+MassFailure": 12})
	env.Entry("a-0").Annotate("pilot-status/brake", "off")
	waitCensus(env, census{up + "+MassFailure": 11, refused: 1})
	server.Stop()
	env.Serve("--brake-threshold", "0")
	waitCensus(env, census{refused: 12})
}

func TestAFloorKeepsMembersInAndTheGroupSaysSo(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	most, one := harness.HTTP(t), harness.HTTP(t)
	env.Apply(`
apiVersion: networking.istio.io/v1
kind: WorkloadGroup
metadata: {name: pay, annotations: {pilot-status/min-healthy: 25%}}
spec: {metadata: {labels: {app: pay}}, template: {}}`)
	addEntries(env, "most", 7, most, "", "periodSeconds: 1")
	addEntries(env, "one", 1, one, "", "periodSeconds: 1")
	group := env.Group("pay")
	one.Down()
	server := env.Serve()
	waitGroup := func(want string) {
		t.Helper()
		harness.Eventually(t, func() error {
			if got, _ := group.Condition(harness.Healthy); got.Status+" "+got.Reason+" "+got.Message != want {
				return fmt.Errorf("the group has %v, want %s", got, want)
			}
			return nil
		})
	}
	waitGroup("True Degraded 7 of 8 healthy")

	most.Down()
	waitCensus(env, census{up + "+MinHealthy": 2, refused: 6})
	group.WaitFor(harness.Held, "True", "MinHealthy")
	server.Restart()
	group.Annotate("pilot-status/drain", "moving racks")
	waitCensus(env, census{"False/Drained": 8})
	waitGroup("False NoReadyReplicas 0 of 8 healthy")

	group.Patch(`spec: {metadata: {labels: {app: other}}}`)
	waitGroup("False NoReadyReplicas 0 of 0 healthy: the group has no entries")
}

func TestADrainSurvivesPassesAndRestartsAndEndsOnlyWithAPass(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	app, clock := harness.HTTP(t), harness.HTTP(t)
	entry := env.ProbedEntry("pay", app)
	env.ProbedEntry("clock", clock)
	server := env.Serve()
	entry.WaitHealthy()
	entry.Annotate("pilot-status/drain", "kernel upgrade")
	drained := entry.WaitUnhealthy("Drained")
	server.Restart()
	clock.WaitHits(3)
	if got, _ := entry.Condition(harness.Healthy); got != drained || !strings.Contains(got.Message, "kernel upgrade") {
		t.Errorf("condition %v, want %v still", got, drained)
	}

	app.Down()
	entry.Unannotate("pilot-status/drain")
	if got := entry.WaitUnhealthy("ConnectionRefused"); !got.LastTransitionTime.Equal(drained.LastTransitionTime) {
		t.Errorf("condition %v, want it False without a break", got)
	}
	app.Up()
	entry.WaitHealthy()
}

func TestAStartupProbeGatesOnlyOnce(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	app, startup := harness.HTTP(t), harness.HTTP(t)
	startup.SetStatus(http.StatusServiceUnavailable)
	entry := env.ProbedEntry("pay", app)
	entry.Annotate("pilot-status/startup-probe", fmt.Sprintf("{httpGet: {port: %d}, periodSeconds: 1}", startup.Port))
	server := env.Serve()
	entry.WaitUnhealthy("Starting")
	if app.Hits() > 0 {
		t.Error("the probe ran before the startup probe had passed")
	}
	startup.SetStatus(http.StatusOK)
	entry.WaitHealthy()

	startup.SetStatus(http.StatusServiceUnavailable)
	hits := startup.Hits()
	server.Restart()
	app.WaitHits(2)
	if err := entry.Is(harness.Healthy, "True", ""); err != nil || startup.Hits() != hits {
		t.Errorf("gated again: %v, with %d more startup probes", err, startup.Hits()-hits)
	}
}

func TestAFlappingEntryStaysOutUntilItIsSteady(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	app := harness.HTTP(t)
	addEntries(env, "a", 1, app, "", "keepConnection: false, periodSeconds: 1, failureThreshold: 1, damping: {flaps: 2, halfLifeSeconds: 8}")
	entry := env.Entry("a-0")
	env.Serve()
	entry.WaitHealthy()
	app.Handle(func(w http.ResponseWriter, _ *http.Request) {
		if app.Hits()%2 == 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	entry.WaitUnhealthy("Flapping")
	app.SetStatus(http.StatusOK)
	app.WaitHits(2)
	harness.Must(t, entry.Is(harness.Healthy, "False", "Flapping"))
	entry.WaitHealthy()
}

func TestAPausedProberBlamesNobody(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	app := harness.HTTP(t)
	addEntries(env, "a", 1, app, "", "keepConnection: false, periodSeconds: 1, failureThreshold: 1, timeoutSeconds: 4")
	server := env.Serve()
	env.Entry("a-0").WaitHealthy()

	// The process is frozen while it waits for an answer, which never comes.
	frozen := make(chan struct{})
	app.Handle(func(_ http.ResponseWriter, r *http.Request) {
		app.SetStatus(http.StatusOK)
		server.Pause()
		time.Sleep(5 * time.Second)
		server.Resume()
		<-r.Context().Done()
		close(frozen)
	})
	<-frozen
	app.WaitHits(2)
	expectFlips(t, server, 0)
	if got := server.Metric("pilot_status_probes_total", "outcome=void"); got == 0 {
		t.Error("no result was discarded")
	}
}

func TestAProberOutOfDescriptorsHoldsAndSaysSo(t *testing.T) {
	t.Parallel()
	prlimit := harness.Need(t, "prlimit")
	env := harness.Embedded(t)
	app := harness.HTTP(t)
	for _, name := range []string{"a", "b"} {
		// An HTTP probe would not notice, as it reuses its socket.
		env.ProbedEntry(name, app).Annotate("pilot-status/probe", fmt.Sprintf("{tcpSocket: {port: %d}, periodSeconds: 1, failureThreshold: 1}", app.Port))
	}
	server := env.Serve()
	waitCensus(env, census{up: 2})
	limit := func(descriptors string) {
		t.Helper()
		command := harness.Command{Path: prlimit, Args: []string{"--pid", fmt.Sprint(server.PID()), "--nofile=" + descriptors + ":"}}
		if result := harness.Run(t, command); result.Code != 0 {
			t.Fatal(result)
		}
	}
	limit("3")
	waitCensus(env, census{up + "+ProberOverloaded": 2})
	limit("1024")
	waitCensus(env, census{up: 2})
	expectFlips(t, server, 0)
}
