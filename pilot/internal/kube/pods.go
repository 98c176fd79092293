package kube

import (
	"cmp"
	"fmt"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// Pod is what is kept of a Pod. Its labels are in LabelSet, not in its metadata.
type Pod struct {
	metav1.ObjectMeta
	LabelSet []Label
	// Ready is set if it gets the traffic of a ServiceEntry that selects it.
	Ready bool
	// ProxyIPs has the primary IP first, and is empty for a Pod without a proxy.
	ProxyIPs   []string
	ProxyPorts []unique.Handle[NamedPort]
	// Trouble says why its proxy cannot serve, and is empty if Kubernetes knows of nothing.
	Trouble unique.Handle[string]

	claims []claim
}

// NamedPort is a container's port.
type NamedPort struct {
	Name   string
	Number int32
}

// Label is a key and its value. Pods share most of their labels, so each is kept once.
type Label = unique.Handle[[2]string]

// NewLabel returns a Label that equals every other with this key and value.
func NewLabel(key, value string) Label { return unique.Make([2]string{key, value}) }

// KeyOf returns a Label's key.
func KeyOf(l Label) string { return l.Value()[0] }

// RouterLabel marks the Pods whose proxy runs as a gateway. No real label has an empty key.
func RouterLabel() Label { return NewLabel("", "router") }

// Pods returns the cache of Pods. It leaves out those that have ended for good, which
// serve nothing and have given their addresses up.
func (c *Cluster) Pods() *Cache[*Pod] {
	return Watch(c, Source[*corev1.Pod, *Pod]{
		Resource:      corev1.SchemeGroupVersion.WithResource("pods"),
		FieldSelector: "status.phase!=Succeeded,status.phase!=Failed",
		Trim:          trimPod,
	})
}

func trimPod(from *corev1.Pod) *Pod {
	proxy := proxyOf(from)
	p := &Pod{
		ObjectMeta: Identity(from),
		LabelSet:   make([]Label, 0, len(from.Labels)),
		Ready:      mesh.IsReadyPod(from),
		Trouble:    unique.Make(troubleOf(from, proxy)),
		claims:     podClaims(from),
	}
	p.Namespace = unique.Make(p.Namespace).Value()
	for key, value := range from.Labels {
		p.LabelSet = append(p.LabelSet, NewLabel(key, value))
	}
	if proxy == nil {
		return p
	}
	if slices.Contains(proxy.Args, "router") {
		p.LabelSet = append(p.LabelSet, RouterLabel())
	}
	for _, port := range proxy.Ports {
		if port.Name != "" {
			p.ProxyPorts = append(p.ProxyPorts, unique.Make(NamedPort{port.Name, port.ContainerPort}))
		}
	}
	for _, ip := range from.Status.PodIPs {
		p.ProxyIPs = append(p.ProxyIPs, ip.IP)
	}
	return p
}

// Carries reports whether the Pod has all the labels.
func (p *Pod) Carries(labels ...Label) bool {
	return !slices.ContainsFunc(labels, func(l Label) bool { return !slices.Contains(p.LabelSet, l) })
}

// Labelled returns the Pod's label with a key, if it has one, as the keys of an Index.
func (p *Pod) Labelled(key string) []Label {
	if i := slices.IndexFunc(p.LabelSet, func(l Label) bool { return KeyOf(l) == key }); i >= 0 {
		return p.LabelSet[i : i+1]
	}
	return nil
}

// Lookup returns the value of one of the Pod's labels.
func (p *Pod) Lookup(key string) (value string, found bool) {
	if labels := p.Labelled(key); labels != nil {
		return labels[0].Value()[1], true
	}
	return "", false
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
