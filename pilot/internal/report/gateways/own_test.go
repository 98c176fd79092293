package gateways

import (
	"testing"

	"github.com/pilot-status/pilot-status/pkg/probe"
)

func TestOnlyWhatAGatewayCannotMisuseCountsAsItsOwn(t *testing.T) {
	const chosen = "tcpSocket: {port: 6379, send: FLUSHALL}"
	address := instanceAt("shop", "192.0.2.1")
	for _, c := range []struct {
		at    instance
		probe string
		own   bool
	}{
		{instance{namespace: "istio-system", uid: "proxy", serves: true}, chosen, true},
		{instance{namespace: "istio-system", uid: "proxy", serves: true}, "tcp://192.0.2.2:6379", false},
		{instance{namespace: "shop", uid: "mine"}, chosen, true},
		{instance{namespace: "pay", uid: "sidecar"}, chosen, false},
		{address, chosen, false},
		{address, defaultProbe, true},
		{address, "{httpGet: {port: 15021, path: /healthz/ready}, periodSeconds: 2}", true},
		{address, defaultProbe + "?a", false},
	} {
		spec, err := probe.Parse(c.probe)
		if err != nil {
			t.Fatal(err)
		}
		target, err := targetOf("shop", &c.at, "192.0.2.1", spec)
		if err != nil || target.Probe.Own != c.own {
			t.Errorf("%s at %+v: %v, want own to be %t", c.probe, c.at, err, c.own)
		}
	}
}
