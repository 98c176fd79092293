package mesh

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Service is a ServiceEntry, a Kubernetes Service or a WorkloadGroup, as istiod reads it. It is never modified.
type Service struct {
	api.Service
	Ports []Port
	// Resolution is STATIC for a Kubernetes Service, and means nothing for a group.
	Resolution networking.ServiceEntry_Resolution
	// Deleted is set on a service that is gone, and still counts for a while.
	Deleted bool
}

// Port says where istiod sends the traffic of one port of a service.
type Port struct {
	// Name is the key of an entry's spec.ports that overrides Number.
	Name string
	// Number is zero if only an entry that has the name gets the traffic.
	Number uint32
	// TCP is unset for UDP and SCTP.
	TCP bool
	// HTTP is set if the port is declared as HTTP or gRPC.
	HTTP bool
}

// On returns the port of an entry that gets the traffic, or zero if none does.
func (p Port) On(entryPorts map[string]uint32) uint32 {
	if p.Name == "" {
		return p.Number
	}
	return cmp.Or(entryPorts[p.Name], p.Number)
}

// IsUDP goes by a port's protocol, else by its name.
func IsUDP(name, protocol string) bool {
	prefix, _, _ := strings.Cut(name, "-")
	return strings.EqualFold(cmp.Or(protocol, prefix), "udp")
}

func isHTTP(protocol string) bool {
	return slices.Contains([]string{"http", "http2", "grpc", "grpc-web", "kubernetes.io/h2c"}, strings.ToLower(protocol))
}

// FromServiceEntry reads a ServiceEntry.
func FromServiceEntry(object *istiov1.ServiceEntry) *Service {
	s := &Service{
		Service:    api.Service{Key: api.KeyOf(api.KindServiceEntry, object), Object: object, Stored: api.ReadIstio(object.Status.GetConditions())},
		Resolution: object.Spec.GetResolution(),
	}
	if selector := object.Spec.GetWorkloadSelector(); selector != nil {
		s.Role = selector.GetLabels()[api.RoleLabel]
		s.Selector = anyRole(selector.GetLabels())
	}
	for _, port := range object.Spec.GetPorts() {
		s.Ports = append(s.Ports, Port{
			Name: port.GetName(), Number: cmp.Or(port.GetTargetPort(), port.GetNumber()),
			TCP: !IsUDP(port.GetName(), port.GetProtocol()), HTTP: isHTTP(port.GetProtocol()),
		})
	}
	return s
}

// FromService reads a Kubernetes Service.
func FromService(object *corev1.Service) *Service {
	spec := &object.Spec
	s := &Service{
		Service:    api.Service{Key: api.KeyOf(api.KindService, object), Object: object, Stored: api.ReadGateway(object.Status.Conditions)},
		Resolution: networking.ServiceEntry_STATIC,
	}
	s.Headless = spec.ClusterIP == corev1.ClusterIPNone
	if len(spec.Selector) > 0 && spec.Type != corev1.ServiceTypeExternalName {
		s.Role = spec.Selector[api.RoleLabel]
		s.Selector = anyRole(spec.Selector)
	}
	for _, port := range spec.Ports {
		p := Port{Name: port.TargetPort.StrVal, TCP: cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP}
		prefix, _, _ := strings.Cut(port.Name, "-")
		p.HTTP = isHTTP(ptr.Deref(port.AppProtocol, prefix))
		if port.TargetPort.Type == intstr.Int {
			p.Name = port.Name
			p.Number = uint32(max(0, cmp.Or(port.TargetPort.IntVal, port.Port)))
		}
		s.Ports = append(s.Ports, p)
	}
	return s
}

// FromGroup reads a WorkloadGroup.
func FromGroup(object *istiov1.WorkloadGroup) *Service {
	s := &Service{Service: api.Service{Key: api.KeyOf(api.KindGroup, object), Object: object, Stored: api.ReadIstio(object.Status.GetConditions())}}
	if labels := Overlay(object.Spec.GetTemplate().GetLabels(), object.Spec.GetMetadata().GetLabels()); len(labels) > 0 {
		s.Selector = anyRole(labels)
	}
	return s
}

// anyRole takes the role out of a selector that has other labels. A standby is a member of
// the service that selects the primary, or nothing would check it until it had the role.
func anyRole(selector map[string]string) map[string]string {
	without := map[string]string{}
	maps.Copy(without, selector)
	if len(without) > 1 {
		delete(without, api.RoleLabel)
	}
	return without
}

// String names the service within its namespace, as in "ServiceEntry pay".
func (s *Service) String() string { return string(s.Key.Kind) + " " + s.Key.Name }

// Annotation returns one annotation of the service.
func (s *Service) Annotation(name string) (string, bool) {
	value, found := s.Object.GetAnnotations()[name]
	return value, found
}

// Routed reports whether callers can reach the service. A group only gives settings.
func (s *Service) Routed() bool { return s.Key.Kind != api.KindGroup }

// Passthrough reports whether sidecars connect to the address that the caller chose, whatever
// its health. That is so with resolution NONE, the default, and with DYNAMIC_DNS. Under NONE
// gateways still follow health.
func (s *Service) Passthrough() bool {
	chosenByCaller := s.Resolution == networking.ServiceEntry_NONE || s.Resolution == networking.ServiceEntry_DYNAMIC_DNS
	return s.Key.Kind == api.KindServiceEntry && chosenByCaller
}

// Selects reports whether an entry has the labels of the service, whatever its role, for sidecars or for ambient callers.
func (s *Service) Selects(entry *istiov1.WorkloadEntry) bool {
	if s.Selector == nil || s.Key.Namespace != entry.Namespace {
		return false
	}
	return carriesOwn(entry, s.Selector) || s.Routed() && carriesForSidecars(entry, s.Selector)
}

// Drops says why istiod does not take an entry that the service selects, or "" if it does.
// Such an entry counts for nothing: not as an endpoint, as a witness or towards a floor.
func (s *Service) Drops(entry *istiov1.WorkloadEntry) Why {
	switch {
	case !s.Routed():
		return ""
	case s.ofOtherRevision(entry):
		return OtherRevision
	case s.Headless:
		return Headless
	case !s.resolvesNames() && !hasIP(entry):
		return NotAnIP
	case !carriesForSidecars(entry, s.Selector):
		return DerivedLabel
	case s.missesPorts(entry):
		return NoPort
	default:
		return ""
	}
}

// HasRole reports whether an entry has the role that the service asks for, if it asks for one. A group does not.
func (s *Service) HasRole(entry *istiov1.WorkloadEntry) bool {
	role, _ := ownLabel(entry, api.RoleLabel)
	return s.Role == "" || !s.Routed() || role == s.Role
}

func (s *Service) missesPorts(entry *istiov1.WorkloadEntry) bool {
	return len(s.Ports) > 0 && !slices.ContainsFunc(s.Ports, func(p Port) bool { return p.On(entry.Spec.GetPorts()) != 0 })
}

// ofOtherRevision reports that no istiod sees both the service and the entry. Every istiod sees a Kubernetes Service.
func (s *Service) ofOtherRevision(entry *istiov1.WorkloadEntry) bool {
	ofService := s.Object.GetLabels()[RevisionLabel]
	ofEntry := entry.Labels[RevisionLabel]
	return s.Key.Kind == api.KindServiceEntry && ofService != "" && ofEntry != "" && ofService != ofEntry && !IsHidden(entry)
}

func (s *Service) resolvesNames() bool {
	return s.Resolution == networking.ServiceEntry_DNS || s.Resolution == networking.ServiceEntry_DNS_ROUND_ROBIN
}

// hasIP also holds for an entry with no address, which stands for the gateways of its network.
func hasIP(entry *istiov1.WorkloadEntry) bool {
	_, err := netip.ParseAddr(entry.Spec.GetAddress())
	return err == nil || entry.Spec.GetAddress() == ""
}
