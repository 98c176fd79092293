package apiclient

import (
	"cmp"
	"fmt"
	"net"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// Unthrottled returns a copy of config without client-go's limit of five requests a second.
// Callers bound their own requests, and the API server has its own fairness.
func Unthrottled(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.RateLimiter = nil
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	return config
}

// Connect returns Clients that share neither a connection nor a rate limit with any other, so that
// no other work can starve them. Callers set their own deadlines. hangUp closes the connections.
func Connect(config *rest.Config) (clients *Clients, hangUp func(), err error) {
	config = Unthrottled(config)
	config.Timeout = 0
	config.WarningHandler = rest.NoWarnings{}
	if config.Dial == nil {
		config.Dial = new(net.Dialer).DialContext
	}
	// client-go shares a transport between equal configs, unless they have a dialer.
	dialer := connrotation.NewDialer(config.Dial)
	config.Dial = dialer.DialContext
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, nil, fmt.Errorf("create the API client: %w", err)
	}
	clients, err = New(config, connection)
	return clients, dialer.CloseAll, err
}
