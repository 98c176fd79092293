package topology

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// service is a api.Service with its ports. It is never modified.
type service struct {
	api.Service
	ports []servicePort
}

// servicePort says where istiod sends the traffic of one port of a service.
type servicePort struct {
	// name is the key of an entry's spec.ports that overrides number.
	name string
	// number is zero if only an entry that has the name gets the traffic.
	number uint32
	// tcp is unset for UDP and SCTP, where a connect would fail.
	tcp bool
}

func fromServiceEntry(object *istiov1.ServiceEntry) *service {
	s := &service{Service: api.Service{Key: api.KeyOf(api.KindServiceEntry, object), Object: object, Stored: api.ReadIstio(object.Status.GetConditions())}}
	if selector := object.Spec.GetWorkloadSelector(); selector != nil {
		s.Role = selector.GetLabels()[api.RoleLabel]
		if s.Selector = anyRole(selector.GetLabels()); s.Selector == nil {
			s.Selector = map[string]string{}
		}
	}
	for _, port := range object.Spec.GetPorts() {
		s.ports = append(s.ports, servicePort{port.GetName(), cmp.Or(port.GetTargetPort(), port.GetNumber()), !isUDP(port.GetName(), port.GetProtocol())})
	}
	return s
}

func fromService(object *corev1.Service) *service {
	s := &service{Service: api.Service{Key: api.KeyOf(api.KindService, object), Object: object, Stored: api.ReadGateway(object.Status.Conditions)}}
	// istiod gives entries only to a Service that it balances.
	if spec := &object.Spec; len(spec.Selector) > 0 && spec.ClusterIP != corev1.ClusterIPNone && spec.Type != corev1.ServiceTypeExternalName {
		s.Role = spec.Selector[api.RoleLabel]
		s.Selector = anyRole(spec.Selector)
	}
	for _, port := range object.Spec.Ports {
		p := servicePort{name: port.TargetPort.StrVal, tcp: cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP}
		if port.TargetPort.Type == intstr.Int {
			p.name, p.number = port.Name, uint32(max(0, cmp.Or(port.TargetPort.IntVal, port.Port)))
		}
		s.ports = append(s.ports, p)
	}
	return s
}

func fromGroup(object *istiov1.WorkloadGroup) *service {
	s := &service{Service: api.Service{Key: api.KeyOf(api.KindGroup, object), Object: object, Stored: api.ReadIstio(object.Status.GetConditions())}}
	if labels := overlay(object.Spec.GetTemplate().GetLabels(), object.Spec.GetMetadata().GetLabels()); len(labels) > 0 {
		s.Selector = anyRole(labels)
	}
	return s
}

// anyRole takes the role out of a selector that has other labels. A standby is a member of
// the service that selects the primary, or nothing would check it until it had the role.
func anyRole(selector map[string]string) map[string]string {
	if _, ok := selector[api.RoleLabel]; ok && len(selector) > 1 {
		selector = maps.Clone(selector)
		delete(selector, api.RoleLabel)
	}
	return selector
}

// isUDP goes by a port's protocol, else by its name.
func isUDP(name, protocol string) bool {
	prefix, _, _ := strings.Cut(name, "-")
	return strings.EqualFold(cmp.Or(protocol, prefix), "udp")
}

func (s *service) String() string { return string(s.Key.Kind) + " " + s.Key.Name }

func (s *service) annotation(name string) (string, bool) {
	value, ok := s.Object.GetAnnotations()[name]
	return value, ok
}

// hasFloor leaves groups out, since their floors do not overlap.
func (s *service) hasFloor() bool {
	if s == nil || s.Key.Kind == api.KindGroup {
		return false
	}
	_, ok := s.annotation(api.MinHealthy)
	return ok
}

// takesAnyPrimary reports whether the role is all that the service selects by.
func (s *service) takesAnyPrimary() bool {
	return s != nil && s.Role == string(health.Primary) && s.Selector[api.RoleLabel] != ""
}

func (s *service) selects(entry *istiov1.WorkloadEntry) bool {
	if s.Selector == nil || !carries(entry, s.Selector) {
		return false
	}
	if s.Key.Kind != api.KindService || entry.Spec.GetAddress() == "" {
		return true
	}
	_, err := netip.ParseAddr(entry.Spec.GetAddress())
	return err == nil // A Kubernetes Service takes no host names or Unix sockets.
}

// sameAs reports whether two versions of a service give their members the same Targets.
// A Kubernetes Service has no generation.
func (s *service) sameAs(other *service) bool {
	return s != nil && other != nil && sameIntent(s.Object, other.Object) && s.Role == other.Role &&
		(s.Selector == nil) == (other.Selector == nil) && maps.Equal(s.Selector, other.Selector) && slices.Equal(s.ports, other.ports)
}

// sameIntent reports whether a change left an object's generation and annotations alone.
func sameIntent(old, current metav1.Object) bool {
	return old.GetGeneration() == current.GetGeneration() && maps.Equal(old.GetAnnotations(), current.GetAnnotations())
}

// on returns the port of an entry that gets the traffic, or zero if none does.
func (p servicePort) on(entryPorts map[string]uint32) uint32 {
	if p.name == "" {
		return p.number
	}
	return cmp.Or(entryPorts[p.name], p.number)
}
