package api

import (
	"crypto/sha256"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// The names of Istio's Gateway API controllers.
const (
	IngressController  = "istio.io/gateway-controller"
	WaypointController = "istio.io/mesh-controller"
	EastWestController = "istio.io/eastwest-controller"
	RemoteController   = "istio.io/unmanaged-gateway"
)

// IstioControllers returns the names of Istio's Gateway API controllers.
func IstioControllers() []string {
	return []string{IngressController, WaypointController, EastWestController, RemoteController}
}

// ControllerOf returns the controller of a Gateway, or "" if it has none. The class is
// nil if no GatewayClass has the name; istiod serves its own class names even then.
func ControllerOf(gateway *gatewayv1.Gateway, class *gatewayv1.GatewayClass) string {
	if class != nil {
		return string(class.Spec.ControllerName)
	}
	switch gateway.Spec.GatewayClassName {
	case "istio":
		return IngressController
	case "istio-waypoint":
		return WaypointController
	case "istio-east-west":
		return EastWestController
	case "istio-remote":
		return RemoteController
	default:
		return ""
	}
}

// Managed reports whether istiod deploys a Gateway's pods and Service itself. It does
// unless the addresses are more than one IP address to ask the load balancer for.
func Managed(gateway *gatewayv1.Gateway) bool {
	addresses := gateway.Spec.Addresses
	return len(addresses) == 0 || len(addresses) == 1 && (addresses[0].Type == nil || *addresses[0].Type == gatewayv1.IPAddressType)
}

// ServiceOf returns the Service that a host name stands for, if it has the form of one.
// A name without a dot is in the given namespace.
func ServiceOf(host, namespace, clusterDomain string) (types.NamespacedName, bool) {
	if !strings.Contains(host, ".") {
		return types.NamespacedName{Namespace: namespace, Name: host}, true
	}
	rest, inCluster := strings.CutSuffix(host, ".svc."+clusterDomain)
	name, namespace, qualified := strings.Cut(rest, ".")
	return types.NamespacedName{Namespace: namespace, Name: name}, inCluster && qualified && !strings.Contains(namespace, ".")
}

// CopiesAnnotations reports whether istiod may copy a Gateway's annotations to its pods'
// template, so that changing one restarts them. A class of another name may be Istio's too.
func CopiesAnnotations(gateway *gatewayv1.Gateway) bool {
	infrastructure := gateway.Spec.Infrastructure
	return Managed(gateway) && ControllerOf(gateway, nil) != RemoteController && (infrastructure == nil || infrastructure.Annotations == nil)
}

// GatewayMark returns the text that ends the message of a Gateway's health, and says which probe
// gave it: annotations do not move the generation. The default probe has none.
func GatewayMark(gateway metav1.Object) string {
	text := strings.TrimSpace(gateway.GetAnnotations()[Probe])
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s%x]", markPrefix, sum[:3])
}

// HasGatewayMark reports whether a stored message is of a Gateway's present probe.
func HasGatewayMark(gateway metav1.Object, message string) bool {
	mark := GatewayMark(gateway)
	return strings.HasSuffix(message, mark) && (mark != "" || !strings.Contains(message, markPrefix))
}
