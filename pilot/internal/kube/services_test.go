package kube

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestALoadBalancersAddressesAndHostNamesAreKept(t *testing.T) {
	service := &corev1.Service{}
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.1", Hostname: "a.example"}, {Hostname: "b.example"}}
	if got := trimService(service).Spec.ExternalIPs; !slices.Equal(got, []string{"192.0.2.1", "b.example"}) {
		t.Errorf("got %v", got)
	}
}
