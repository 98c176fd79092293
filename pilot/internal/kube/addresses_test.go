package kube

import (
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestNodesAndOtherNamespacesAreForeign(t *testing.T) {
	a := &Addresses{owners: map[netip.Prefix][]string{}}
	pod := func(namespace, ip string, hostNetwork bool) []claim {
		return trimPod(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace},
			Spec:       corev1.PodSpec{HostNetwork: hostNetwork},
			Status:     corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: ip}}, HostIPs: []corev1.HostIP{{IP: "192.0.2.2"}}},
		}).claims
	}
	service := func(namespace, balancer string, external []string, ips ...string) []claim {
		return serviceClaims(trimService(&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace},
			Spec:       corev1.ServiceSpec{ClusterIPs: ips, ExternalIPs: external},
			Status:     corev1.ServiceStatus{LoadBalancer: corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{IP: balancer}}}},
		}))
	}
	expect := func(foreign bool, ips ...string) {
		t.Helper()
		for _, ip := range ips {
			if a.Foreign("shop", netip.MustParseAddr(ip)) != foreign {
				t.Errorf("%s: want foreign to be %t", ip, foreign)
			}
		}
	}
	for _, claims := range [][]claim{
		nodeClaims(&corev1.Node{
			Spec:   corev1.NodeSpec{PodCIDRs: []string{"10.1.0.0/24", "fd00:1::/64"}},
			Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: "node"}, {Address: "192.0.2.1"}}},
		}),
		pod("shop", "10.1.0.5", false), pod("shop", "192.0.2.3", true), pod("pay", "10.2.0.6", false),
		service("pay", "192.0.2.4", nil, "10.96.0.1", "fd00:96::1"),
		service("shop", "192.0.2.5", []string{"10.96.0.1"}, "10.96.0.2"),
	} {
		a.replace(nil, claims)
	}
	expect(true, "192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.4", "10.1.0.1", "10.1.0.9", "fd00:1::9", "10.2.0.6", "10.96.0.1", "fd00:96::1")
	expect(false, "10.1.0.5", "10.96.0.2", "192.0.2.5", "192.0.2.6", "10.1.1.1", "fd00:2::1")

	a.replace(pod("pay", "10.2.0.6", false), nil)
	expect(false, "10.2.0.6")
	expect(true, "192.0.2.2")
}
