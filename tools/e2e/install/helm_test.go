package install_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

// release runs the real helm, and stands in for the controllers and the kubelet: it runs the
// chart's pods as processes, each with its own arguments and service account.
type release struct {
	*harness.Env
	name     string
	replicas []*harness.Server
	// jobs has the last result of each Job.
	jobs map[string]harness.Result
}

func newRelease(home *harness.Env, name string) *release {
	return &release{Env: home, name: name, jobs: map[string]harness.Result{}}
}

// helm runs a command of helm on the release to its end, and meanwhile the Jobs that it creates.
func (r *release) helm(verb string, args ...string) harness.Result {
	r.T.Helper()
	command := r.Command(harness.Need(r.T, "helm"), append([]string{verb, r.name}, args...)...)
	command.Env = append(command.Env, "KUBECACHEDIR="+r.T.TempDir())
	helm := harness.StartOther(r.T, command)
	for !helm.Exited() {
		if !r.Object("apps/v1", "deployments", r.name).Exists() {
			r.stop()
		}
		jobs, err := r.Kube.BatchV1().Jobs(r.Namespace).List(r.T.Context(), metav1.ListOptions{})
		harness.Must(r.T, err)
		for _, job := range jobs.Items {
			if job.Status.StartTime == nil {
				r.runJob(&job)
			}
		}
		time.Sleep(100 * time.Millisecond)
	}
	return helm.Wait()
}

func (r *release) mustHelm(verb string, args ...string) string {
	r.T.Helper()
	result := r.helm(verb, args...)
	if result.Code != 0 {
		r.T.Fatalf("helm %s %v: %v\nJobs: %v", verb, args, result, r.jobs)
	}
	return result.Stdout
}

// admit returns the Pod of a template, and fails unless the API server would take it.
func (r *release) admit(template corev1.PodTemplateSpec) *corev1.Pod {
	r.T.Helper()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name = r.name
	_, err := r.Kube.CoreV1().Pods(r.Namespace).Create(r.T.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	harness.Must(r.T, err)
	if pod.Labels["sidecar.istio.io/inject"] != "false" || !*pod.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem {
		r.T.Errorf("the Pod may be injected, or can write to its root: %v", pod)
	}
	if !r.Object("v1", "serviceaccounts", pod.Spec.ServiceAccountName).Exists() {
		r.T.Fatalf("the account of the Pod does not exist: %v", pod)
	}
	return pod
}

func (r *release) runJob(job *batchv1.Job) {
	r.T.Helper()
	pod := r.admit(job.Spec.Template)
	config := rest.CopyConfig(r.Cluster.Config)
	config.BearerToken = r.Token(pod.Spec.ServiceAccountName)
	args := append(slices.Clone(pod.Spec.Containers[0].Args), "--kubeconfig", r.WriteKubeconfig(config))
	result := harness.Run(r.T, harness.Command{Path: harness.Binary(r.T, "pilot-status"), Args: args})
	r.jobs[job.Name] = result

	status := `{startTime: %[1]q, completionTime: %[1]q, succeeded: 1, conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`
	if result.Code != 0 {
		status = `{startTime: %[1]q, failed: 1, conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]}`
	}
	r.Object("batch/v1", "jobs", job.Name).PatchStatus("status: "+status, time.Now().UTC().Format(time.RFC3339))
}

// deployed returns the Pod of the release's Deployment, and how many it asks for.
func (r *release) deployed() (*corev1.Pod, int) {
	r.T.Helper()
	deployment, err := r.Kube.AppsV1().Deployments(r.Namespace).Get(r.T.Context(), r.name, metav1.GetOptions{})
	harness.Must(r.T, err)
	return r.admit(deployment.Spec.Template), int(*deployment.Spec.Replicas)
}

// start runs the Deployment's replicas, which watch every namespace.
func (r *release) start(t *testing.T) {
	t.Helper()
	pod, count := r.deployed()
	r.WaitGranted(pod.Spec.ServiceAccountName, r.Kubectl("get", "clusterrole", r.name+"-"+r.Namespace, "--output=yaml"))
	for i := range count {
		flags := flagsOf(t, pod.Spec.Containers[0], "$(POD_NAME)", fmt.Sprint(r.name, "-", i))
		replica := r.NewServerAs(r.Token(pod.Spec.ServiceAccountName), append(flags, "--namespaces=")...)
		replica.Start()
		r.replicas = append(r.replicas, replica)
	}
}

func (r *release) stop() {
	for _, replica := range r.replicas {
		replica.Stop()
	}
	r.replicas = nil
}

// waitMetric waits until the replicas' series of a metric add up to want.
func (r *release) waitMetric(t *testing.T, want float64, name string, labels ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		var got float64
		for _, replica := range r.replicas {
			got += replica.Metric(name, labels...)
		}
		if got != want {
			return fmt.Errorf("%s%v is %v, want %v", name, labels, got, want)
		}
		return nil
	})
}
