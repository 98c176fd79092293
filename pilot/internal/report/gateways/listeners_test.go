package gateways

import (
	"testing"

	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func TestNeitherAPIHasItsListenerOnThePortOfMySQLChecked(t *testing.T) {
	istio := &istiov1.Gateway{}
	gateway := &gatewayv1.Gateway{}
	for _, port := range []uint32{mySQLPort, 15443} {
		istio.Spec.Servers = append(istio.Spec.Servers, &networking.Server{
			Port: &networking.Port{Number: port, Protocol: "TLS"},
			Tls:  &networking.ServerTLSSettings{Mode: networking.ServerTLSSettings_AUTO_PASSTHROUGH},
		})
		gateway.Spec.Listeners = append(gateway.Spec.Listeners, gatewayv1.Listener{Port: gatewayv1.PortNumber(port), Protocol: gatewayv1.TLSProtocolType})
	}
	for _, found := range [][]listener{listenersOfIstio(istio), listenersOf(gateway, api.RemoteController)} {
		if len(found) != 1 || found[0].Port != 15443 {
			t.Errorf("these are checked: %+v", found)
		}
	}
}
