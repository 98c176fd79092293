package kube

import (
	"cmp"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Services returns the cache of Kubernetes Services. It holds what decides which entries
// a Service selects, on which ports, and how they are checked, and its addresses.
func (c *Cluster) Services() *Cache[*corev1.Service] {
	return Watch(c, Source[*corev1.Service, *corev1.Service]{
		Resource: api.KindService.Info().Resource,
		Trim:     trimService,
		Status:   func(service *corev1.Service) ([]byte, error) { return json.Marshal(service.Status) },
	})
}

func trimService(service *corev1.Service) *corev1.Service {
	trimmed := &corev1.Service{
		ObjectMeta: Identity(service),
		Spec:       corev1.ServiceSpec{Type: service.Spec.Type, ClusterIP: service.Spec.ClusterIP, Selector: service.Spec.Selector, Ports: service.Spec.Ports},
		Status:     corev1.ServiceStatus{Conditions: service.Status.Conditions},
	}
	// The write queue compares these with what a host program wants.
	trimmed.Labels = service.Labels
	trimmed.Annotations = service.Annotations
	trimmed.Spec.ClusterIPs = service.Spec.ClusterIPs
	// A load balancer's addresses and host names are kept here too, since the status is only what we write.
	trimmed.Spec.ExternalIPs = service.Spec.ExternalIPs
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		trimmed.Spec.ExternalIPs = append(trimmed.Spec.ExternalIPs, cmp.Or(ingress.IP, ingress.Hostname))
	}
	return trimmed
}
