package debugport

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

const (
	program     = "pilot-status"
	defaultPort = "15115"
	ownPods     = "app.kubernetes.io/name=" + program
	istiodPods  = "app=istiod"
)

// Pod is a pod that runs a replica.
type Pod struct {
	Namespace, Name string
	// Port is that of its debug address.
	Port string
}

// FindPod returns the named pod, or else one of pilot-status's own, or else one of
// istiod's that has it as a sidecar. A ready pod comes before one that only runs.
func FindPod(ctx context.Context, client *fleet.Client, namespace, name string) (Pod, error) {
	searches := []metav1.ListOptions{{LabelSelector: ownPods}, {LabelSelector: istiodPods}}
	if name != "" {
		searches = []metav1.ListOptions{{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}}
	}
	for _, search := range searches {
		pods, err := client.Pods(ctx, namespace, search)
		if err != nil {
			return Pod{}, err
		}
		pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
			return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil || search.LabelSelector == istiodPods && serverIn(pod) == nil
		})
		if len(pods) > 0 {
			return podOf(pods[max(0, slices.IndexFunc(pods, mesh.IsReadyPod))])
		}
	}
	if name != "" {
		return Pod{}, fmt.Errorf("no running pod named %s in namespace %s", name, namespace)
	}
	return Pod{}, fmt.Errorf("no running pod of %s in namespace %s: name another with -n, or pass --debug-addr", program, namespace)
}

func podOf(pod *corev1.Pod) (Pod, error) {
	flags := pflag.NewFlagSet(program, pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	address := flags.String("debug-addr", ":"+defaultPort, "")
	if container := serverIn(pod); container != nil {
		// The "--" of a wrapper such as tini would end the parsing before the server's flags.
		args := slices.DeleteFunc(slices.Concat(container.Command, container.Args), func(arg string) bool { return arg == "--" })
		_ = flags.Parse(args) // The pod runs, so its flags parse.
	}
	if *address == "" {
		return Pod{}, fmt.Errorf("pod %s/%s runs with its debug address switched off", pod.Namespace, pod.Name)
	}
	_, port, _ := net.SplitHostPort(*address) // One from a variable has no port to read.
	return Pod{Namespace: pod.Namespace, Name: pod.Name, Port: cmp.Or(port, defaultPort)}, nil
}

// serverIn also looks among init containers, where a native sidecar is.
func serverIn(pod *corev1.Pod) *corev1.Container {
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if container.Name == program || strings.HasPrefix(path.Base(container.Image), program) {
			return &container
		}
	}
	return nil
}
