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
	"google.golang.org/grpc/peer"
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

// budgeted is the local address of a connection, with its budget of new streams. That is how a
// stream can find it without a stats handler, which gRPC would also call for every message.
type budgeted struct {
	net.Addr
	streams *rate.Limiter
}

// withinBudget never waits, since a stream that waited would hold its window of data outside every limit.
func withinBudget(ctx context.Context) bool {
	connection, _ := peer.FromContext(ctx)
	return connection.LocalAddr.(budgeted).streams.Allow()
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
	local := budgeted{conn.LocalAddr(), rate.NewLimiter(streamRate, streamsPerConnection)}
	return boundConn{conn, local, context.AfterFunc(l.ctx, func() { _ = conn.Close() })}, nil
}

type boundConn struct {
	net.Conn
	local  net.Addr
	unbind func() bool
}

func (c boundConn) LocalAddr() net.Addr { return c.local }

func (c boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}
