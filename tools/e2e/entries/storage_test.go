package entries

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
	"github.com/pilot-status/pilot-status/tools/sandbox/faultproxy"
)

func TestARestartWritesNothing(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	passing, failing := harness.HTTP(t), harness.HTTP(t)
	failing.SetStatus(http.StatusInternalServerError)
	server := env.Serve()
	env.ProbedEntry("passing", passing).WaitHealthy()
	env.ProbedEntry("failing", failing).WaitUnhealthy("BadStatus")
	env.Apply(checkedEntry, "held", passing.Host, "")
	env.Entry("held").WaitUnhealthy("InvalidProbe")

	server.Proxy.Reset()
	for _, stop := range []func(){func() { server.Stop() }, func() { server.Kill() }} {
		stop()
		server.Start()
		passing.WaitHits(2)
		failing.WaitHits(2)
	}
	expectNoWrites(t, server)
}

func TestAFlipDuringAnOutageLandsAfterwards(t *testing.T) {
	t.Parallel()
	env := harness.Private(t, sandbox.Options{Backend: sandbox.Embedded, NoGatewayAPI: true})
	app := harness.HTTP(t)
	entry := env.ProbedEntry("pay", app)
	server := env.Serve()
	entry.WaitHealthy()

	env.Cluster.StopAPIServer()
	app.Down()
	server.WaitMetric(1, "pilot_status_queue_depth")
	server.WaitLog("not taking writes")
	harness.Must(t, server.Ready())
	harness.Must(t, env.Cluster.StartAPIServer(t.Context()))
	entry.WaitUnhealthy("ConnectionRefused")
	server.WaitMetric(0, "pilot_status_queue_depth")
}

func TestAConditionDatedPastTheYear9999KeepsNoFlipOut(t *testing.T) {
	t.Parallel()
	const date = "9999-12-31T23:59:59-01:00"
	env := harness.Embedded(t)
	app := harness.HTTP(t)
	entry := env.ProbedEntry("pay", app)
	entry.PatchStatus(`status: {conditions: [{type: Theirs, status: "True", lastTransitionTime: %[1]q}, {type: Healthy, status: "True", lastTransitionTime: %[1]q}]}`, date)
	server := env.Serve()
	app.WaitHits(2)
	server.Debug("/api/targets")

	app.Down()
	entry.WaitUnhealthy("ConnectionRefused")
	if status := fmt.Sprint(entry.Get().Object["status"]); strings.Count(status, date) != 1 {
		t.Errorf("the other writer's condition has changed: %s", status)
	}
}

func TestOneFlipLandsThroughEveryKindOfRejection(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	app := harness.HTTP(t)
	entry := env.ProbedEntry("pay", app)
	server := env.Serve()
	entry.WaitHealthy()
	for _, fault := range []faultproxy.Fault{
		{Status: http.StatusInternalServerError, Times: 3},
		{Status: http.StatusTooManyRequests, RetryAfter: 2 * time.Second, Times: 1},
		{Status: http.StatusConflict, Times: 1},
		{Status: http.StatusForbidden, Times: 1},
		{LoseReply: true, Times: 1},
	} {
		fault.Match = faultproxy.StatusWrite
		server.Proxy.Inject(fault)
	}
	server.Proxy.Reset()
	app.Down()
	entry.WaitUnhealthy("ConnectionRefused")
	server.WaitMetric(0, "pilot_status_queue_depth")
	writes := server.Proxy.StatusWrites()
	if len(writes) != 7 || writes[4].Time.Sub(writes[3].Time) < 2*time.Second {
		t.Errorf("writes %v, want seven, with Retry-After honoured after the fourth", writes)
	}
	server.WaitLog("cannot store a change")
}

func TestOtherWritersDataSurvivesAndOursComesBack(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	app := harness.HTTP(t)
	entry := env.ProbedEntry("pay", app)
	const foreign = `
status:
  unknownField: {kept: [1, 2]}
  conditions:
  - {type: istio.io/WaypointBound, status: "True", observedGeneration: "1", lastTransitionTime: "2024-05-06T07:08:09.5+02:00"}
  - {type: example.com/Audited, status: "False", observedGeneration: 1}`
	entry.PatchStatus(foreign)
	theirs := entry.Get().Object["status"]
	expectTheirs := func() {
		t.Helper()
		object := entry.Get().Object
		conditions, _, _ := unstructured.NestedSlice(object, "status", "conditions")
		harness.Must(t, unstructured.SetNestedSlice(object, conditions[:len(conditions)-1], "status", "conditions"))
		if diff := cmp.Diff(theirs, object["status"]); diff != "" {
			t.Errorf("the other writers' data changed:\n%s", diff)
		}
	}
	server := env.Serve()
	first := entry.WaitHealthy()
	expectTheirs()

	entry.PatchStatus(foreign) // as istiod's forced apply does
	if again := entry.WaitHealthy(); !again.LastTransitionTime.Equal(first.LastTransitionTime) {
		t.Errorf("repaired as %v, want the transition time of %v", again, first)
	}
	server.WaitMetric(1, "pilot_status_repairs_total")
	app.Down()
	entry.WaitUnhealthy("ConnectionRefused")
	expectTheirs()
}

func TestAVerdictNeverReachesARecreatedEntry(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	old, fresh := harness.HTTP(t), harness.HTTP(t)
	entry := env.ProbedEntry("pay", old)
	server := env.Serve()
	entry.WaitHealthy()

	release := server.Proxy.Inject(faultproxy.Fault{Match: faultproxy.StatusWrite, Delay: time.Hour})
	server.Proxy.Reset()
	old.Down()
	harness.Eventually(t, func() error {
		if len(server.Proxy.StatusWrites()) == 0 {
			return fmt.Errorf("the flip of %s is not on its way yet", entry)
		}
		return nil
	})
	entry.Delete()
	env.ProbedEntry("pay", fresh)
	release()
	entry.WaitHealthy()
	if stored := server.Proxy.StatusWrites(faultproxy.Succeeded); len(stored) != 1 {
		t.Errorf("stored %v, want only the new entry's first pass", stored)
	}
}

func TestShutdownStoresWhatIsPending(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	app := harness.HTTP(t)
	entry := env.ProbedEntry("pay", app)
	server := env.Serve()
	entry.WaitHealthy()
	server.Proxy.Inject(faultproxy.Fault{Match: faultproxy.StatusWrite, Status: http.StatusTooManyRequests, RetryAfter: 2 * time.Second, Times: 1})
	app.SetStatus(http.StatusServiceUnavailable)
	server.WaitLog("not taking writes")
	server.Stop()
	harness.Must(t, entry.Is(harness.Healthy, "False", "BadStatus"))
}

func TestAValueThatDoesNotDecodeStopsNothingAndSurvives(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	app := harness.HTTP(t)
	const odd = `status: {conditions: [{type: Other, status: "True", observedGeneration: two}]}`
	listed, watched := env.ProbedEntry("listed", app), env.ProbedEntry("watched", app)
	listed.PatchStatus(odd)
	server := env.Serve()
	server.WaitLog(env.Namespace + "/listed status.conditions[].observedGeneration")
	watched.WaitHealthy()
	watched.PatchStatus(odd)

	env.ProbedEntry("later", app).WaitHealthy()
	for _, entry := range []harness.Object{listed, watched} {
		if result := env.CLI("wait", entry.Name); result.Code != 0 {
			t.Errorf("wait %s: %v", entry.Name, result)
		}
		if stored := fmt.Sprint(entry.Get().Object["status"]); !strings.Contains(stored, "observedGeneration:two") {
			t.Errorf("%s has lost the value: %s", entry.Name, stored)
		}
	}
}
