package kube

import (
	"net"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

const (
	// A connection that has been silent for pingAfter is pinged, and closed unless it answers
	// within pingTimeout. client-go takes 45 s, and sends every retry down the same connection.
	pingAfter   = 5 * time.Second
	pingTimeout = 5 * time.Second
	dialTimeout = 5 * time.Second
)

// withPings makes the clients of a config notice soon that a connection leads nowhere.
func withPings(config *rest.Config) {
	if config.Transport != nil {
		return // It is the host program's, and not ours to change.
	}
	if config.Dial == nil {
		// client-go shares a transport between equal configs, unless they have a dialer.
		config.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	config.WrapTransport = transport.Wrappers(func(outer http.RoundTripper) http.RoundTripper {
		inner := outer
		for wrapper, ok := inner.(utilnet.RoundTripperWrapper); ok; wrapper, ok = inner.(utilnet.RoundTripperWrapper) {
			inner = wrapper.WrappedRoundTripper()
		}
		if own, ok := inner.(*http.Transport); ok {
			own.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}
		}
		return outer
	}, config.WrapTransport)
}
