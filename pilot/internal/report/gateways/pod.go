package gateways

import (
	"cmp"
	"fmt"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// label is one of a Pod's labels. Pods share most of theirs, so each is kept once.
type label = unique.Handle[[2]string]

func newLabel(key, value string) label { return unique.Make([2]string{key, value}) }

func keyOf(l label) string { return l.Value()[0] }

// routerLabel marks the Pods whose proxy runs as a gateway. No real label has an empty key.
func routerLabel() label { return newLabel("", "router") }

// pod is what is kept of a Pod.
type pod struct {
	metav1.ObjectMeta
	labels []label
	// addresses has the primary IP first.
	addresses []string
	// ports are the named ports of the proxy.
	ports []unique.Handle[namedPort]
	// trouble says why the Pod cannot serve, and is empty if Kubernetes knows of nothing.
	trouble unique.Handle[string]
}

type namedPort struct {
	name   string
	number int32
}

func watchPods(c *kube.Cluster) *kube.Cache[*pod] {
	// A Pod that has ended for good, an evicted one say, is no instance.
	const running = "status.phase!=Succeeded,status.phase!=Failed"
	return kube.WatchBuiltin(c, kube.Builtin[corev1.Pod, *pod]{
		Resource:      corev1.SchemeGroupVersion.WithResource("pods"),
		FieldSelector: running,
		Trim:          trimPod,
	})
}

func trimPod(from *corev1.Pod) *pod {
	p := &pod{ObjectMeta: kube.Identity(from), labels: make([]label, 0, len(from.Labels))}
	p.Namespace = unique.Make(p.Namespace).Value()
	for key, value := range from.Labels {
		p.labels = append(p.labels, newLabel(key, value))
	}
	proxy := proxyOf(from)
	if p.trouble = unique.Make(troubleOf(from, proxy)); proxy == nil {
		return p
	}
	if slices.Contains(proxy.Args, "router") {
		p.labels = append(p.labels, routerLabel())
	}
	for _, port := range proxy.Ports {
		if port.Name != "" {
			p.ports = append(p.ports, unique.Make(namedPort{port.Name, port.ContainerPort}))
		}
	}
	for _, ip := range from.Status.PodIPs {
		p.addresses = append(p.addresses, ip.IP)
	}
	return p
}

// sameInstance reports whether two versions of a Pod count the same towards health.
func sameInstance(a, b *pod) bool {
	return a.trouble == b.trouble && slices.Equal(a.addresses, b.addresses) && len(a.labels) == len(b.labels) && a.carries(b.labels)
}

func (p *pod) carries(labels []label) bool {
	return !slices.ContainsFunc(labels, func(l label) bool { return !slices.Contains(p.labels, l) })
}

// labelled returns the Pod's label with a key, if it has one.
func (p *pod) labelled(key string) []label {
	if i := slices.IndexFunc(p.labels, func(l label) bool { return keyOf(l) == key }); i >= 0 {
		return p.labels[i : i+1]
	}
	return nil
}

// proxyOf returns a Pod's proxy, which is among the init containers if it is a native sidecar.
func proxyOf(p *corev1.Pod) *corev1.Container {
	for _, containers := range [][]corev1.Container{p.Spec.Containers, p.Spec.InitContainers} {
		for i := range containers {
			if name := containers[i].Name; name == "istio-proxy" || name == "agentgateway" {
				return &containers[i]
			}
		}
	}
	return nil
}

// troubleOf returns the first cause that keeps a Pod from serving. It uses reasons and
// exit codes but no messages, which change with every restart.
func troubleOf(p *corev1.Pod, proxy *corev1.Container) string {
	if p.DeletionTimestamp != nil {
		return "is terminating"
	}
	if proxy == nil {
		return "has no istio-proxy container"
	}
	containers := slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
	proxyReady := slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.Name == proxy.Name && c.Ready })
	if proxyReady && conditionOf(p, corev1.PodReady).Status == corev1.ConditionTrue {
		if len(p.Status.PodIPs) == 0 {
			return "has no IP address"
		}
		return ""
	}
	if scheduled := conditionOf(p, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		return "is not scheduled (" + cmp.Or(scheduled.Reason, "no reason given") + ")"
	}
	for i := range containers {
		if fault := faultOf(&containers[i], i < len(p.Status.InitContainerStatuses) && containers[i].Name != proxy.Name); fault != "" {
			return "has container " + containers[i].Name + " " + fault
		}
	}
	if !proxyReady {
		return "has container " + proxy.Name + " not ready"
	}
	return "is not Ready"
}

func faultOf(c *corev1.ContainerStatus, mayFinish bool) string {
	waiting, ended, last := c.State.Waiting, c.State.Terminated, c.LastTerminationState.Terminated
	switch {
	case waiting != nil && last != nil:
		return fmt.Sprintf("waiting (%s) after exit code %d", cmp.Or(waiting.Reason, "no reason given"), last.ExitCode)
	case waiting != nil:
		return fmt.Sprintf("waiting (%s)", cmp.Or(waiting.Reason, "no reason given"))
	case ended != nil && (ended.ExitCode != 0 || !mayFinish):
		return fmt.Sprintf("terminated (%s) with exit code %d", cmp.Or(ended.Reason, "no reason given"), ended.ExitCode)
	default:
		return ""
	}
}

func conditionOf(p *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, c := range p.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return corev1.PodCondition{}
}
