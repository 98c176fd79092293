package kube

import (
	"net/netip"
	"slices"
	"sync"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Addresses knows whose the cluster's own IP addresses are, as far as this process may read.
type Addresses struct {
	mu sync.RWMutex
	// owners has a namespace, or ofNode, for each claim. A claim on a whole range is a node's range for pods.
	owners map[netip.Prefix][]string
	// rangeBits has the length of every such range that was ever claimed.
	rangeBits []int
}

// ofNode stands in for the namespace of a node's address.
const ofNode = "/node"

// node is what is kept of a Node.
type node struct {
	metav1.ObjectMeta
	claims []claim
}

type claim struct {
	prefix netip.Prefix
	owner  string
}

// Addresses watches Pods, Services and, if all namespaces are watched, Nodes.
func (c *Cluster) Addresses() *Addresses {
	a := &Addresses{owners: map[netip.Prefix][]string{}}
	followClaims(a, c.Services(), serviceClaims)
	followClaims(a, c.Pods(), func(pod *Pod) []claim { return pod.claims })
	if c.Watches(metav1.NamespaceAll) {
		followClaims(a, Watch(c, Source[*corev1.Node, *node]{
			Resource:      corev1.SchemeGroupVersion.WithResource("nodes"),
			ClusterScoped: true,
			Trim:          func(from *corev1.Node) *node { return &node{Identity(from), nodeClaims(from)} },
		}), func(n *node) []claim { return n.claims })
	}
	return a
}

func followClaims[T Object](a *Addresses, cache *Cache[T], claimsOf func(T) []claim) {
	cache.OnChange(func(old, current T) {
		var none T
		var before, after []claim
		if old != none {
			before = claimsOf(old)
		}
		if current != none {
			after = claimsOf(current)
		}
		a.replace(before, after)
	})
}

func serviceClaims(service *corev1.Service) (claims []claim) {
	for _, ip := range slices.Concat(service.Spec.ClusterIPs, service.Spec.ExternalIPs) {
		claims = appendClaim(claims, service.Namespace, ip)
	}
	return claims
}

// podClaims has the pod's node too, for where Nodes cannot be read.
func podClaims(pod *corev1.Pod) (claims []claim) {
	owner := unique.Make(pod.Namespace).Value()
	if pod.Spec.HostNetwork {
		owner = ofNode
	}
	for _, address := range pod.Status.PodIPs {
		claims = appendClaim(claims, owner, address.IP)
	}
	for _, address := range pod.Status.HostIPs {
		claims = appendClaim(claims, ofNode, address.IP)
	}
	return claims
}

// nodeClaims has the node's range for pods too. That holds its bridge, and pods that no status shows yet.
func nodeClaims(node *corev1.Node) (claims []claim) {
	for _, address := range node.Status.Addresses {
		claims = appendClaim(claims, ofNode, address.Address)
	}
	for _, text := range node.Spec.PodCIDRs {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			claims = append(claims, claim{prefix.Masked(), ofNode})
		}
	}
	return claims
}

// appendClaim leaves out what is no IP address, such as a host name or "None".
func appendClaim(claims []claim, owner, text string) []claim {
	ip, err := netip.ParseAddr(text)
	if err != nil {
		return claims
	}
	ip = ip.Unmap()
	return append(claims, claim{netip.PrefixFrom(ip, ip.BitLen()), owner})
}

func (a *Addresses) replace(before, after []claim) {
	if slices.Equal(before, after) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range after {
		a.owners[c.prefix] = append(a.owners[c.prefix], c.owner)
		if !c.prefix.IsSingleIP() && !slices.Contains(a.rangeBits, c.prefix.Bits()) {
			a.rangeBits = append(a.rangeBits, c.prefix.Bits())
		}
	}
	for _, c := range before {
		i := slices.Index(a.owners[c.prefix], c.owner)
		a.owners[c.prefix] = slices.Delete(a.owners[c.prefix], i, i+1)
		if len(a.owners[c.prefix]) == 0 {
			delete(a.owners, c.prefix)
		}
	}
}

// Foreign reports whether an address is a node's, or that of a Pod or Service outside a namespace.
// Another's claim wins over the namespace's own, since a Service can claim any external IP.
func (a *Addresses) Foreign(namespace string, addr netip.Addr) bool {
	a.mu.RLock()
	defer a.mu.RUnlock()
	if owners := a.owners[netip.PrefixFrom(addr, addr.BitLen())]; owners != nil {
		return slices.ContainsFunc(owners, func(owner string) bool { return owner != namespace })
	}
	return slices.ContainsFunc(a.rangeBits, func(bits int) bool {
		return a.owners[netip.PrefixFrom(addr, bits).Masked()] != nil
	})
}
