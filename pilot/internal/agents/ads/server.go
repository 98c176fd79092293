// Package ads serves Envoy's Aggregated Discovery Service, which Istio's agents and
// istioctl speak, in plaintext and over TLS. It serves no configuration.
//
// It guarantees that:
//
//  1. Every caller on a TLS port is authenticated before its first request is read.
//  2. Bad input ends only the stream that sent it, with a status that names the cause.
//  3. Connections, message size and message rate are bounded, and so are the streams of
//     each account, of each namespace and in all.
//  4. A peer that goes silent is noticed within two keepalive periods.
//  5. Certificates are reloaded without a restart, and a broken file keeps the last good one in use.
package ads

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/atomic"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/pilot-status/pilot-status/pilot/internal/agents"
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// A stream may send messageRate messages a second, after a burst of messageBurst.
	messageRate  = 100
	messageBurst = 200
	// spareStreams lets callers past the stream limit in far enough to be told so.
	spareStreams = 1000
	// openingTimeout is how long a caller may take over its handshake or its first request.
	openingTimeout = 30 * time.Second
	// refusalTimeout is how long a refusal waits to learn which entry it is about.
	refusalTimeout = 2 * time.Second
)

// Options configure a Server.
type Options struct {
	agents.Settings
	Review Review
	// Agent serves one agent, and returns what to end its stream with. listen reads the
	// reports until the stream ends, as it does when Agent returns.
	Agent func(caller api.Caller, node *corev3.Node, listen func(report func(health.Verdict)) error) error
	// Refused is told of an agent that is known to be the caller, and is turned away for
	// the dates of its credential or for a limit. It does not block.
	Refused func(caller api.Caller, node *corev3.Node, cause string)
	Debug   api.Debugger

	Log        *slog.Logger
	Registerer prometheus.Registerer
}

// port is how one listener treats its callers.
type port struct{ secure, byLabel bool }

// Server is all of the listeners.
type Server struct {
	options Options
	keys    *keys // nil without a certificate
	tokens  *tokens
	quotas  *quotas
	streams atomic.Int64
	ended   *prometheus.CounterVec
	// complaints keeps a fleet of misconfigured agents from flooding the log.
	complaints *rate.Limiter
}

// New returns a Server. It fails if the certificates cannot be used.
func New(options Options) (*Server, error) {
	switch {
	case options.MaxStreams < 1:
		return nil, fmt.Errorf("the stream limit must be at least 1, not %d", options.MaxStreams)
	case options.MaxStreamsPerNamespace < 0 || options.MaxStreamsPerAccount < 0:
		return nil, errors.New("the stream limit of a namespace or an account cannot be negative")
	case options.Keepalive < time.Second:
		return nil, fmt.Errorf("the agent keepalive must be at least 1s, not %v", options.Keepalive)
	}
	s := &Server{
		options: options,
		tokens:  newTokens(options.Review, options.TokenAudiences, options.Log),
		quotas:  newQuotas(options.Settings),
		ended: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "pilot_status_grpc_streams_ended_total",
			Help: "Streams that have ended, by gRPC status code.",
		}, []string{"code"}),
		complaints: rate.NewLimiter(1, 20),
	}
	var err error
	s.keys, err = loadKeys(options)
	if err != nil {
		return nil, err
	}
	options.Registerer.MustRegister(s.ended, s.tokens.reviews, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "pilot_status_grpc_streams",
		Help: "Open streams, of agents and of istioctl.",
	}, func() float64 { return float64(s.streams.Load()) }))
	if s.keys != nil {
		options.Registerer.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "pilot_status_tls_certificate_expiry_timestamp_seconds",
			Help: "When the TLS port's certificate expires, or 0 while there is none.",
		}, func() float64 { return float64(max(s.keys.expiry().Unix(), 0)) }))
	}
	return s, nil
}

// LacksCertificate reports that agents cannot connect, since the TLS port's certificate
// has expired or the CA has yet to issue one.
func (s *Server) LacksCertificate() bool { return s.keys != nil && time.Now().After(s.keys.expiry()) }

// Run serves until ctx ends. It then drops every stream, so that agents move on at once.
func (s *Server) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	addrs := map[port]string{{}: s.options.GRPCAddr}
	if s.keys != nil {
		addrs[port{secure: true}] = s.options.SecureGRPCAddr
		addrs[port{secure: true, byLabel: true}] = s.options.IstioctlAddr
	}
	if s.keys != nil && s.keys.issued != nil {
		group.Go(func() error {
			s.keys.issued.Run(ctx)
			return nil
		})
	}
	for at, addr := range addrs {
		if addr != "" {
			group.Go(func() error { return s.listen(ctx, addr, at) })
		}
	}
	<-ctx.Done()
	return group.Wait()
}

func (s *Server) listen(ctx context.Context, addr string, at port) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return fmt.Errorf("listen for gRPC: %w", err)
	}
	s.options.Log.Info("serving ADS", "addr", listener.Addr().String(), "tls", at.secure, "agents", !at.byLabel && (at.secure || s.options.Insecure))
	return s.serve(ctx, listener, at)
}
