package install_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

func entryResource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "networking.istio.io", Version: "v1", Resource: "workloadentries"}
}

func aContestedLabelIsRepairedWithBackoff(t *testing.T, mesh shop) {
	s := mesh.open(t, 2, quickly()...)
	s.apps[1].Down()
	s.waitRotation(0)
	start := time.Now()
	for range 5 {
		s.member(1).Patch(`metadata: {labels: {%s: null}}`, routable)
		s.waitMetadata(1, routable, "false")
	}
	// A slow machine only makes the repairs later.
	if took, least := time.Since(start), (250+500+1000+2000)*time.Millisecond; took < least {
		t.Errorf("five repairs took %v, want at least %v", took, least)
	}
	harness.Eventually(t, func() error {
		if !slices.ContainsFunc(s.release.replicas, func(r *harness.Server) bool { return strings.Contains(r.Logs(), "another writer keeps changing") }) {
			return errors.New("no replica has warned of the other writer")
		}
		return nil
	})
}

func recreatingChangesNothingAndANewDeadMemberGoesOut(t *testing.T, s shop) {
	const passing, dead, drained, neverPassed, deadOnArrival = 0, 1, 2, 3, 4
	s.stock(t, 4)
	s.apps[neverPassed].Down()
	s.optIn(t, quickly()...)
	s.waitMetadata(dead, optIn, "True")
	s.apps[dead].Down()
	s.member(drained).Annotate(drain, "disk")
	s.waitRotation(passing, neverPassed)
	s.release.waitMetric(t, 1, "pilot_status_service_awaiting_enforcement", "namespace="+s.Namespace)
	if got := s.run("get", "services"); !strings.Contains(got, "partly-enforced") {
		t.Errorf("the mode does not tell that a member is not enforced:\n%s", got)
	}
	optedIn := s.ServiceEntry("pay").WaitFor("pilot-status/Enforcing", "True", "").LastTransitionTime

	// Kubernetes dates objects to the second.
	time.Sleep(time.Until(optedIn.Add(2 * time.Second)))
	s.Kubectl("replace", "--force", "-f", s.manifest)
	harness.Consistently(t, time.Second, func() error { return s.stored(passing, neverPassed) })
	if again := s.ServiceEntry("pay").WaitFor("pilot-status/Enforcing", "True", "").LastTransitionTime; !again.Equal(optedIn) {
		t.Errorf("the opt-in was at %v, and is now at %v", optedIn, again)
	}

	app := s.newApp()
	app.Down()
	s.addMember(app)
	s.waitMetadata(deadOnArrival, optIn, "True")
	// This is what kubectl replace does to an entry.
	s.member(dead).Patch(`metadata: {annotations: null, labels: null}`)
	s.waitRotation(passing, neverPassed)
}

// waitAdvice waits until an object's hold suggests a spelling.
func waitAdvice(o harness.Object, spelling string) {
	o.WaitUntil(func(*unstructured.Unstructured) error {
		if held, _ := o.Condition(harness.Held); !strings.Contains(held.Message, "did you mean "+spelling+"?") {
			return fmt.Errorf("the hold does not suggest %s", spelling)
		}
		return nil
	})
}

func aTypoLetsNothingBackIn(t *testing.T, mesh shop) {
	const passing, sick, drained, drainedLater = 0, 1, 2, 3
	s := mesh.open(t, 4, quickly()...)
	service := s.ServiceEntry("pay")
	// A connect, which is the probe when none is given, would pass.
	s.apps[sick].SetStatus(503)
	s.member(drained).Annotate(drain, "disk")
	s.waitRotation(passing, drainedLater)

	s.member(drained).Patch(`metadata: {annotations: {%s: null, pilot-status/drian: disk}}`, drain)
	waitAdvice(s.member(drained), drain)
	right := fmt.Sprintf(quickProbe, s.apps[0].Port)
	for _, c := range []struct{ key, typo, value, advice string }{
		{optIn, optIn, "ture", `"true"`},
		{probe, "pilot-status/prob", right, probe},
		{optIn, "proxy.istio.io/health-check-enabled", "true", optIn},
	} {
		changes := map[string]any{optIn: "true", probe: right}
		changes[c.key] = nil
		changes[c.typo] = c.value
		patch, err := json.Marshal(changes)
		harness.Must(t, err)
		service.Patch(`metadata: {annotations: %s}`, patch)
		waitAdvice(s.member(sick), c.advice)
		harness.Consistently(t, 1500*time.Millisecond, func() error { return s.stored(passing, drainedLater) })
		if result := s.CLI("validate", "-f", harness.WriteFile(t, "typo.yaml", s.Kubectl("get", "serviceentry", "pay", "-o", "yaml"))); result.Code != 1 ||
			!strings.Contains(result.Stdout, "did you mean "+c.advice) {
			t.Errorf("validate on %s: %v", c.typo, result)
		}
	}
	waitAdvice(service, optIn)
	s.member(drainedLater).Annotate(drain, "disk")
	s.waitRotation(passing)
}

func aTypoDeletesNothing(t *testing.T, mesh shop) {
	env, app := mesh.For(t).Sibling(), harness.HTTP(t)
	env.Apply(`{apiVersion: networking.istio.io/v1, kind: WorkloadGroup, metadata: {name: api, annotations: {pilot-status/discover: "dns://localhost"}},
  spec: {metadata: {labels: {app: api}}, template: {ports: {http: %d}}}}`, app.Port)
	entry := env.Entry("api-127-0-0-1")
	entry.WaitHealthy()
	// Nothing checks this entry, so a label drains it.
	env.Apply(`{apiVersion: networking.istio.io/v1, kind: WorkloadEntry, metadata: {name: vm, annotations: {%s: disk, pilot-status/drained-by: me}}, spec: {address: 127.0.0.1}}`, drain)
	isDrained := func(vm *unstructured.Unstructured) error {
		if vm.GetLabels()["istio.io/draining"] == "" || vm.GetAnnotations()["pilot-status/drained-by"] == "" {
			return fmt.Errorf("the drained entry has %v and %v", vm.GetLabels(), vm.GetAnnotations())
		}
		return nil
	}
	env.Entry("vm").WaitUntil(isDrained)
	env.Entry("vm").Patch(`metadata: {annotations: {%s: null, pilot-status/drian: disk}}`, drain)
	harness.Consistently(t, 2*time.Second, func() error { return isDrained(env.Entry("vm").Get()) })

	env.Group("api").Patch(`metadata: {annotations: {pilot-status/discover: null, pilot-status/discovery: "dns://localhost"}}`)
	waitAdvice(env.Group("api"), "pilot-status/discover")
	waitAdvice(entry, "pilot-status/discover")
	if got := entry.Get().GetAnnotations(); got[optIn] != "True" {
		t.Errorf("the entry is no longer enforced: %v", got)
	}
}
