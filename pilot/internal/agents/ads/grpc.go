package ads

import (
	"context"
	"fmt"
	"net"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/stats"
)

const (
	maxMessageBytes = 256 << 10
	maxHeaderBytes  = 32 << 10
	// streamsPerConnection leaves room for a proxy that gathers agents onto one connection.
	streamsPerConnection = 1000
	// streamRate is how many new streams of one connection are taken each second, after a burst that fills it.
	streamRate = 500
	// windowBytes is the most that a stream holds before its caller is authenticated.
	windowBytes = 64 << 10
	// bufferBytes is small because callers are many, and say next to nothing.
	bufferBytes = 512
	// minPingGap is below the ten seconds that gRPC's clients allow between their pings.
	minPingGap = 5 * time.Second
)

// serve serves one port until ctx ends. It then drops every connection and waits for the handlers.
func (s *Server) serve(ctx context.Context, listener net.Listener, at port) error {
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(streamsPerConnection),
		grpc.StaticStreamWindowSize(windowBytes),
		// A proxy can stall every stream of a connection whose window it has used up.
		grpc.StaticConnWindowSize(streamsPerConnection * windowBytes),
		grpc.ReadBufferSize(bufferBytes),
		grpc.WriteBufferSize(bufferBytes),
		grpc.HeaderTableSize(0),
		grpc.ConnectionTimeout(openingTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: s.options.Keepalive, Timeout: s.options.Keepalive, MaxConnectionIdle: openingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minPingGap, PermitWithoutStream: true}),
		grpc.StatsHandler(streamPacer{}),
		grpc.WaitForHandlers(true),
	}
	if at.secure {
		options = append(options, grpc.Creds(credentials.NewTLS(s.keys.config())))
	}
	server := grpc.NewServer(options...)
	discoveryv3.RegisterAggregatedDiscoveryServiceServer(server, service{server: s, at: at})
	defer server.Stop()
	defer context.AfterFunc(ctx, server.Stop)()
	err := server.Serve(boundListener{netutil.LimitListener(listener, s.options.MaxStreams+spareStreams), ctx})
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("serve gRPC on %s: %w", listener.Addr(), err)
}

// service is ADS on one port.
type service struct {
	discoveryv3.UnimplementedAggregatedDiscoveryServiceServer
	server *Server
	at     port
}

func (s service) StreamAggregatedResources(stream discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesServer) error {
	return s.server.handle(&call{ServerStream: stream, receive: func() (request, error) { return stream.Recv() }}, s.at)
}

func (s service) DeltaAggregatedResources(stream discoveryv3.AggregatedDiscoveryService_DeltaAggregatedResourcesServer) error {
	return s.server.handle(&call{ServerStream: stream, receive: func() (request, error) { return stream.Recv() }}, s.at)
}

// streamPacer gives each connection a budget of new streams, which their contexts inherit.
type streamPacer struct{}

func (streamPacer) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, streamPacer{}, rate.NewLimiter(streamRate, streamsPerConnection))
}

func (streamPacer) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (streamPacer) HandleConn(context.Context, stats.ConnStats)                     {}
func (streamPacer) HandleRPC(context.Context, stats.RPCStats)                       {}

// withinBudget never waits, since a stream that waited would hold its window of data outside every limit.
func withinBudget(ctx context.Context) bool {
	budget, _ := ctx.Value(streamPacer{}).(*rate.Limiter)
	return budget.Allow()
}

// boundListener closes its connections when ctx ends. gRPC's Stop would wait for those that are
// silent in their handshakes, and so put off the replica's handover.
type boundListener struct {
	net.Listener
	ctx context.Context
}

func (l boundListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return boundConn{conn, context.AfterFunc(l.ctx, func() { _ = conn.Close() })}, nil
}

type boundConn struct {
	net.Conn
	unbind func() bool
}

func (c boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}
