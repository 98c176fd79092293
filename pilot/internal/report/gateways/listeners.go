package gateways

import (
	"slices"
	"strconv"
	"strings"

	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// mySQLPort gets no connects. The gateway passes them on, and MySQL blocks a client that keeps hanging up.
const mySQLPort = 3306

// listener is one of a Gateway's listeners that can be judged without a back end.
type listener struct {
	name string
	probe.Listener
}

// listenersOf leaves out TCP and TLS listeners that have no route, since Istio does not open those.
func listenersOf(gateway *gatewayv1.Gateway, controller string) (found []listener) {
	for _, given := range gateway.Spec.Listeners {
		l := listener{string(given.Name), probe.Listener{Port: uint32(given.Port), Host: string(ptr.Deref(given.Hostname, ""))}}
		l.TLS = given.TLS != nil && ptr.Deref(given.TLS.Mode, gatewayv1.TLSModeTerminate) == gatewayv1.TLSModeTerminate
		var open bool
		switch given.Protocol {
		case gatewayv1.HTTPProtocolType, gatewayv1.HTTPSProtocolType:
			open = true
		case "HBONE":
			open = true
			l.TLS = false // Only the mesh may shake hands.
		case gatewayv1.TLSProtocolType, gatewayv1.TCPProtocolType:
			open = controller == api.RemoteController || hasRoutes(gateway, given.Name)
		default:
		}
		if open && l.Port != mySQLPort {
			found = append(found, l)
		}
	}
	return found
}

func hasRoutes(gateway *gatewayv1.Gateway, name gatewayv1.SectionName) bool {
	return slices.ContainsFunc(gateway.Status.Listeners, func(l gatewayv1.ListenerStatus) bool { return l.Name == name && l.AttachedRoutes > 0 })
}

// listenersOfIstio leaves out the servers that Istio opens only for a VirtualService, and those
// that are bound to one address.
func listenersOfIstio(gateway *istiov1.Gateway) (found []listener) {
	for _, server := range gateway.Spec.GetServers() {
		port := server.GetPort()
		l := listener{port.GetName(), probe.Listener{Port: port.GetNumber(), Host: hostOf(server)}}
		if l.name == "" {
			l.name = strconv.Itoa(int(l.Port))
		}
		protocol := strings.ToUpper(port.GetProtocol())
		mode := server.GetTls().GetMode()
		l.TLS = protocol == "HTTPS" && mode != networking.ServerTLSSettings_PASSTHROUGH && mode != networking.ServerTLSSettings_AUTO_PASSTHROUGH
		plain := slices.Contains([]string{"HTTP", "HTTP2", "GRPC", "GRPC-WEB"}, protocol)
		if server.GetBind() == "" && l.Port != mySQLPort && (l.TLS || plain || mode == networking.ServerTLSSettings_AUTO_PASSTHROUGH) {
			found = append(found, l)
		}
	}
	return found
}

// hostOf returns a server's first host that is no wildcard, or else its last. They share one certificate.
func hostOf(server *networking.Server) (host string) {
	for _, given := range server.GetHosts() {
		host = given[strings.Index(given, "/")+1:]
		if !strings.HasPrefix(host, "*") {
			break
		}
	}
	return host
}

// listenersOn returns the listeners with the ports that they have on an instance. It leaves out
// those whose port cannot be told.
func (f *finder) listenersOn(one *instance, listeners []listener) (found []listener) {
	if one.samePorts {
		return listeners
	}
	for _, l := range listeners {
		l.Port = f.targetPort(one, l.Port)
		if l.Port != 0 {
			found = append(found, l)
		}
	}
	return found
}

// targetPort returns the pod's port behind a port of the Services that select it, or 0 unless there is exactly one.
func (f *finder) targetPort(one *instance, port uint32) uint32 {
	if one.pod == nil {
		return 0
	}
	targets := map[uint32]bool{}
	var target uint32
	for _, service := range f.servicesOf(one.pod) {
		for _, exposed := range service.Spec.Ports {
			if uint32(exposed.Port) != port {
				continue
			}
			target = uint32(exposed.TargetPort.IntVal)
			if exposed.TargetPort.Type == intstr.String {
				target = one.namedPorts()[exposed.TargetPort.StrVal]
			}
			targets[target] = true
		}
	}
	if len(targets) != 1 {
		return 0
	}
	return target
}
