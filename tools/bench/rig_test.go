// Package bench measures the real binaries beside their peers, in one run on one machine.
//
// Each benchmark runs once, reports its figures and ratios, and fails if it misses a limit.
// docs/performance.md has the method and the current figures.
package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
)

// parallelRequests is how many requests a bare loop keeps in flight.
const parallelRequests = 32

func TestMain(m *testing.M) { harness.MainIsolated(m) }

// ownCluster returns a kube-apiserver that holds nothing of another benchmark's. Unlike those
// of the tests, it collects garbage at Go's default pace.
func ownCluster(b *testing.B) *harness.Env {
	b.ReportMetric(0, "ns/op") // The time of a whole scenario says nothing.
	return harness.Private(b, sandbox.Options{Backend: sandbox.Full, NoGatewayAPI: true, APIServerEnv: []string{"GOGC=100"}})
}

// rest has the API server and etcd collect their garbage now, and not on the cores of the next measurement.
// It also lets pacing end.
func rest(env *harness.Env) {
	harness.Must(env.T, env.Kube.Discovery().RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").Do(env.T.Context()).Error())
	runtime.GC()
	time.Sleep(1500 * time.Millisecond)
}

// serveDirect starts pilot-status with the chart's GOGC, and with no proxy between it and the API server.
func serveDirect(env *harness.Env, args ...string) *harness.Server {
	server := env.NewServerAs("", append(args, "--kubeconfig", env.Kubeconfig)...)
	manifest, err := os.ReadFile(filepath.Join(harness.Root(env.T), "manifests", "pilot-status.yaml"))
	harness.Must(env.T, err)
	percent := regexp.MustCompile(`name: GOGC, value: "(\d+)"`).FindSubmatch(manifest)[1]
	server.Command.Env = append(server.Command.Env, "GOGC="+string(percent))
	server.Start()
	return server
}

// servePair starts the chart's two replicas.
func servePair(env *harness.Env, args ...string) []*harness.Server {
	return []*harness.Server{serveDirect(env, args...), serveDirect(env, args...)}
}

// inParallel calls do for each number from one up to another.
func inParallel(tb testing.TB, from, to int, do func(i int) error) {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for i := from; i < to; i++ {
		group.Go(func() error { return do(i) })
	}
	harness.Must(tb, group.Wait())
}

func entryName(i int) string { return "vm-" + strconv.Itoa(i) }

// createEntries creates checked entries, each with the address and probe that shape gives it.
func createEntries(env *harness.Env, from, to int, shape func(i int) (address, probe string)) {
	inParallel(env.T, from, to, func(i int) error {
		address, probe := shape(i)
		_, err := env.Istio.NetworkingV1().WorkloadEntries(env.Namespace).Create(env.T.Context(), &istiov1.WorkloadEntry{
			ObjectMeta: metav1.ObjectMeta{
				Name:        entryName(i),
				Annotations: map[string]string{"proxy.istio.io/health-checks-enabled": "true", "pilot-status/probe": probe},
			},
			Spec: networking.WorkloadEntry{Address: address, Labels: map[string]string{"app": "pay"}},
		}, metav1.CreateOptions{})
		return err
	})
}

// waitSettled waits until the replicas together have stored every entry as healthy.
func waitSettled(b *testing.B, entries int, replicas ...*harness.Server) {
	for deadline := time.Now().Add(20 * time.Minute); ; time.Sleep(time.Second) {
		var healthy, pending float64
		for _, replica := range replicas {
			healthy += replica.Metric("pilot_status_targets", "state=healthy")
			pending += replica.Metric("pilot_status_queue_depth")
		}
		if healthy == float64(entries) && pending == 0 {
			return
		}
		if time.Now().After(deadline) {
			b.Fatalf("%v of %d entries are healthy, and %v wait to be stored", healthy, entries, pending)
		}
	}
}

// patchBare stores a condition with one request and no thought.
func patchBare(env *harness.Env, i int, status health.Status) error {
	now := time.Now().UTC().Format(time.RFC3339)
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Healthy","status":%q,"reason":"AgentReported","message":"the check failed",`+
		`"observedGeneration":1,"lastProbeTime":%q,"lastTransitionTime":%[2]q}]}}`, status, now)
	return patchStatus(env, i, patch)
}

func patchStatus(env *harness.Env, i int, patch []byte) error {
	return env.Istio.NetworkingV1().RESTClient().Patch(types.MergePatchType).Namespace(env.Namespace).Resource("workloadentries").
		Name(entryName(i)).SubResource("status").Param("fieldManager", "pilot-status").Body(patch).Do(env.T.Context()).Error()
}
