package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

const (
	optIn    = "proxy.istio.io/health-checks-enabled"
	routable = "pilot-status/routable"
)

// traffic is all that istiod routes an entry by, and since when.
func traffic(entry *unstructured.Unstructured) string {
	conditions := harness.ConditionsOf(entry)
	var healthy harness.Condition
	if i := slices.IndexFunc(conditions, func(c harness.Condition) bool { return c.Type == harness.Healthy }); i >= 0 {
		healthy = conditions[i]
	}
	labels := entry.GetLabels()
	_, draining := labels["istio.io/draining"]
	// An entry that is out already may gain a label that keeps it from further callers.
	hidden := healthy.Status == "True" && (draining || labels["istio.io/rev"] == "pilot-status-out")
	return fmt.Sprintf("Healthy=%s since %v, hidden %t, opt-in %q, routable %q, role %q",
		healthy.Status, healthy.LastTransitionTime, hidden, entry.GetAnnotations()[optIn], labels[routable], labels["pilot-status/role"])
}

// forbidFlips fails the test if any version of an entry is routed otherwise than the stored one, until stop is called.
func (m *mesh) forbidFlips() (stop func()) {
	want := map[string]string{}
	for _, object := range m.stored {
		if object.GetKind() == "WorkloadEntry" {
			want[object.GetName()] = traffic(object)
		}
	}
	entries := m.Dynamic.Resource(schema.GroupVersionResource{Group: "networking.istio.io", Version: "v1", Resource: "workloadentries"})
	versions, err := entries.Namespace(m.Namespace).Watch(m.T.Context(), metav1.ListOptions{})
	harness.Must(m.T, err)
	var watching sync.WaitGroup
	m.T.Cleanup(watching.Wait)
	watching.Go(func() {
		for event := range versions.ResultChan() {
			entry, ok := event.Object.(*unstructured.Unstructured)
			if ok && (event.Type == watch.Deleted || traffic(entry) != want[entry.GetName()]) {
				m.T.Errorf("%s was %s\nand was %s with %s", entry.GetName(), want[entry.GetName()], event.Type, traffic(entry))
			}
		}
	})
	return func() {
		versions.Stop()
		watching.Wait()
	}
}

func TestWhatEachVersionStoredIsTakenOverWithNoFlip(t *testing.T) {
	t.Parallel()
	forEachFormat(t, func(t *testing.T, folder string) {
		m := restore(t, folder)
		stop := m.forbidFlips()
		m.serve()
		for _, stored := range m.stored {
			annotations := m.live(stored).Get().GetAnnotations()
			for key, want := range stored.GetAnnotations() {
				if got, kept := annotations[key]; !kept || got != want && key != "pilot-status/agent-replica" {
					t.Errorf("%s: the annotation %s went from %q to %q", m.live(stored), key, want, got)
				}
			}
		}
		m.Entry("floored").WaitFor(harness.Held, "True", "")
		m.Entry("invalid").WaitFor(harness.Held, "True", "InvalidProbe")
		m.Entry("drained").WaitUnhealthy("Drained")
		m.IstioGateway("edge").WaitHealthy()
		m.Gateway("east").WaitFor(harness.GatewayHealthy, "True", "")
		stop()

		// What was taken over is still looked after.
		m.mended.Store(true)
		m.Entry("drained").Unannotate("pilot-status/drain")
		for _, name := range []string{"bad", "starting", "drained"} {
			m.Entry(name).WaitHealthy()
		}
		m.Entry("floored").WaitAbsent(harness.Held)
		for _, stored := range m.stored {
			if stored.GetLabels()[routable] == "false" && stored.GetAnnotations()["pilot-status/drain"] == "" {
				m.live(stored).WaitUntil(func(entry *unstructured.Unstructured) error {
					if entry.GetLabels()[routable] == "false" {
						return fmt.Errorf("it is still hidden: %s", traffic(entry))
					}
					return nil
				})
			}
		}
	})
}

// The folder's key was made for this test, and its certificate is of the account stored/pay.
func TestAnAgentStartsFromAStoredStateFolderWithNoTokenAndNoCA(t *testing.T) {
	t.Parallel()
	env := harness.Full(t).In("stored")
	app := harness.HTTP(t)
	state := t.TempDir()
	harness.Must(t, os.CopyFS(state, os.DirFS("testdata/format-2/agent-state")))
	env.Apply(`
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata: {name: pay, annotations: {%s: "true", pilot-status/probe: agent}}
spec: {address: 127.0.0.1, serviceAccount: pay}`, optIn)
	ca := harness.NewCA(t)
	cert := ca.Issue("127.0.0.1")
	server := env.Serve("--tls-cert-file", cert.CertFile, "--tls-key-file", cert.KeyFile, "--client-ca-file", filepath.Join(state, "roots.pem"))
	harness.Agent(t, "--server", server.SecureGRPCAddr, "--ca-file", ca.File, "--ca-address", harness.FreeAddr(t), "--state-dir", state,
		"-n", env.Namespace, "--entry=pay", "--probe", "http://"+app.Addr)
	env.Entry("pay").WaitHealthy()
}
