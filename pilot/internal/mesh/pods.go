package mesh

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Pods are the ready pods of a service: the zone of each, if it is known, by its name. An
// endpoint that is no pod goes by its address.
type Pods map[string]string

// ReadyPods returns the service's ready pods. A Kubernetes Service has them in its EndpointSlices,
// and a ServiceEntry selects them by their labels. Objects of other services are passed over.
func (s *Service) ReadyPods(endpointSlices []*discoveryv1.EndpointSlice, pods []*corev1.Pod) Pods {
	ready := Pods{}
	for _, slice := range endpointSlices {
		if s.Key != (api.Key{Kind: api.KindService, Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}) {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if len(endpoint.Addresses) == 0 || !IsReadyEndpoint(endpoint) {
				continue
			}
			// A pod with two address families is in two slices.
			name := endpoint.Addresses[0]
			if endpoint.TargetRef != nil {
				name = endpoint.TargetRef.Name
			}
			ready[name] = ptr.Deref(endpoint.Zone, "")
		}
	}
	for _, pod := range pods {
		if pod.Namespace == s.Key.Namespace && IsReadyPod(pod) && s.SelectsPod(labels.Set(pod.Labels).Lookup) {
			ready[pod.Name] = pod.Labels[corev1.LabelTopologyZone]
		}
	}
	return ready
}

// SelectsPod reports whether the service is a ServiceEntry that selects a pod of its namespace, given its labels.
func (s *Service) SelectsPod(label func(key string) (value string, found bool)) bool {
	role, _ := label(api.RoleLabel)
	if s.Key.Kind != api.KindServiceEntry || s.Selector == nil || s.Role != "" && role != s.Role {
		return false
	}
	for key, want := range s.Selector {
		value, found := label(key)
		if key != clusterLabel && (!found || value != want) {
			return false
		}
	}
	draining, _ := label(DrainingLabel)
	return draining == ""
}

// IsReadyEndpoint reports whether an endpoint of an EndpointSlice gets traffic. An absent condition means ready.
func IsReadyEndpoint(endpoint discoveryv1.Endpoint) bool {
	return ptr.Deref(endpoint.Conditions.Ready, true) && !ptr.Deref(endpoint.Conditions.Terminating, false)
}

// IsReadyPod reports whether a pod gets the traffic of a ServiceEntry that selects it.
func IsReadyPod(pod *corev1.Pod) bool {
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	return ready && pod.Status.PodIP != "" && pod.DeletionTimestamp == nil
}
