package mesh

import (
	"cmp"
	"slices"
	"strconv"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// A network's gateway listens for sidecars on mutualTLSPort, unless gatewayPortLabel names
	// another, and for ztunnel on hbonePort.
	mutualTLSPort    = "15443"
	hbonePort        = "15008"
	gatewayPortLabel = "networking.istio.io/gatewayPort"
)

// NetworkOf returns the network that an entry names, or "".
func NetworkOf(entry *istiov1.WorkloadEntry) string {
	network, _ := sidecarLabel(entry, NetworkLabel)
	return network
}

// NetworkGateway is a way into a network. The zero value is that of an object which is none.
type NetworkGateway struct {
	Network string
	// Status is Undecided unless pilot-status checks the gateway and can judge it.
	Status health.Status
}

// NetworkGatewayOf reads a Gateway, which may be nil. It goes by stored health, which is the same on every replica.
func NetworkGatewayOf(gateway *gatewayv1.Gateway) NetworkGateway {
	if gateway == nil || gateway.Labels[NetworkLabel] == "" || len(gateway.Spec.Addresses)+len(gateway.Status.Addresses) == 0 {
		return NetworkGateway{}
	}
	found := NetworkGateway{Network: gateway.Labels[NetworkLabel]}
	stored := api.ReadGateway(gateway.Status.Conditions)
	judged := !stored.Health.Reason.IsHold() && !stored.Hold.BarsProbe() && stored.Hold.Cause() != api.PeerPasses
	if judged || stored.Health.Reason == health.Drained {
		found.Status = stored.Health.Status
	}
	return found
}

// NetworkGatewayOfService reads a cached Service, which may be nil. One that istiod has made for a
// Gateway is left to that Gateway.
func NetworkGatewayOfService(service *corev1.Service) NetworkGateway {
	if service == nil || service.Labels[NetworkLabel] == "" || service.Labels[gatewayv1.GatewayNameLabelKey] != "" {
		return NetworkGateway{}
	}
	exposed := len(service.Spec.ExternalIPs) > 0 || service.Spec.Type == corev1.ServiceTypeNodePort
	listens := slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		number := strconv.Itoa(int(port.Port))
		return number == hbonePort || number == cmp.Or(service.Labels[gatewayPortLabel], mutualTLSPort)
	})
	if !exposed || !listens {
		return NetworkGateway{}
	}
	return NetworkGateway{Network: service.Labels[NetworkLabel]}
}
