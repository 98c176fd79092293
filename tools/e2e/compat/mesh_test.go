package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/atomic"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
	"github.com/pilot-status/pilot-status/tools/sandbox/target"
)

// mesh is the objects that one version stored, among servers that answer as they did then.
type mesh struct {
	*harness.Env
	// app answers 503 under /bad until mended is set, and 200 elsewhere.
	app    *harness.Target
	mended atomic.Bool
	stored []*unstructured.Unstructured
}

// restore stores the objects of a format's folder, with this test's namespace and ports in place of the recorded ones.
func restore(t *testing.T, folder string) *mesh {
	m := &mesh{Env: harness.Full(t), app: harness.HTTP(t)}
	m.app.Handle(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/bad") && !m.mended.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	secure := harness.HTTPS(t, harness.NewCA(t).Issue("127.0.0.1"))
	closed := harness.NewTarget(t, target.Options{})
	closed.Down()
	live := strings.NewReplacer("recorded-namespace", m.Namespace,
		"18080", strconv.Itoa(m.app.Port), "18443", strconv.Itoa(secure.Port), "18001", strconv.Itoa(closed.Port))

	var err error
	m.stored, err = sandbox.Decode(live.Replace(read(t, filepath.Join(folder, "objects.yaml"))))
	harness.Must(t, err)
	harness.Must(t, m.Cluster.ApplyObjects(t.Context(), m.Namespace, m.stored...))
	for _, object := range m.stored {
		status, err := json.Marshal(map[string]any{"status": object.Object["status"]})
		harness.Must(t, err)
		m.live(object).PatchStatus(string(status))
	}
	m.CreatePod(harness.Pod{Name: "edge-0", Labels: map[string]string{"app": "edge"}}).
		PatchStatus(`status: {containerStatuses: [{name: istio-proxy, ready: true, image: none, imageID: "", restartCount: 0}]}`)
	return m
}

// live names the object in the cluster that was made from a stored one.
func (m *mesh) live(stored *unstructured.Unstructured) harness.Object {
	plural := strings.Replace(strings.ToLower(stored.GetKind())+"s", "entrys", "entries", 1)
	return m.Object(stored.GetAPIVersion(), plural, stored.GetName())
}

// serve starts a replica and the two agents, and waits until it has had time to judge every entry several times.
func (m *mesh) serve(args ...string) *harness.Server {
	m.T.Helper()
	server := m.Serve(append(args, "--insecure-agents", "--manage-entries", "--agent-grace=10m")...)
	for _, args := range [][]string{{"--entry=host"}, {"--group=auto", "--address=127.0.0.1"}} {
		harness.Agent(m.T, append(args, "--plaintext", "--server", server.GRPCAddr, "-n", m.Namespace, "--probe", "http://"+m.app.Addr+"/agent")...)
	}
	server.WaitMetric(2, "pilot_status_agents_connected")
	before := m.app.Hits()
	harness.Eventually(m.T, func() error {
		hits := map[string]int{}
		for _, hit := range m.app.History()[before:] {
			hits[hit.Path]++
		}
		for _, path := range []string{"/web-0", "/web-1", "/bad", "/bad-floored", "/gateway"} {
			if hits[path] < 6 {
				return fmt.Errorf("%s was probed %d times", path, hits[path])
			}
		}
		return nil
	})
	return server
}
