// Package grpcserver serves gRPC streams to a great many callers that say next to nothing.
//
// grpc-go's server needs five goroutines for such a caller, and their stacks are half of what
// it costs. Here a connection has one and a stream another. Frames and header compression are
// those of golang.org/x/net/http2. Messages cannot be compressed, and a caller's deadline is left
// for the caller to enforce.
//
// It guarantees that:
//
//  1. No message reaches a handler before it listens, and until then a stream holds at most 64 KiB.
//  2. A request that is not gRPC, or a message that cannot be taken, ends only its own stream. Frames
//     that cannot be read end the connection, and so do headers far over the limit.
//  3. The handlers of one connection are bounded, also if their streams are reset or the peer does not
//     read. A peer that sends frames too quickly is slowed down.
//  4. A peer is dropped after two keepalive periods of silence, or when a write has waited for one.
package grpcserver

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/time/rate"
)

// acceptPause is the wait after a failure to accept that may pass, such as a lack of descriptors.
const acceptPause = 100 * time.Millisecond

// Options configure Serve. All but TLS are required.
type Options struct {
	// TLS is nil for plaintext.
	TLS *tls.Config
	// Handle serves one stream, on a goroutine of its own. Its result is the stream's status.
	Handle func(*Stream) error

	StreamsPerConnection, MaxMessageBytes, MaxHeaderBytes uint32
	// Patience is how long a connection may be without a stream, its handshake included, and
	// how long a peer may keep its window closed.
	Patience time.Duration
	// Keepalive is the silence after which a peer is pinged, and the time it has to answer.
	Keepalive time.Duration
	Log       *slog.Logger
}

type server struct {
	Options
	running sync.WaitGroup
}

// Serve serves until ctx ends or the listener fails. It then drops every connection, closes
// the listener and waits for the handlers.
func Serve(ctx context.Context, listener net.Listener, options Options) error {
	s := &server{Options: options}
	if s.TLS != nil {
		s.TLS = forHTTP2(s.TLS)
	}
	defer s.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.running.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	warnings := rate.Sometimes{Interval: time.Minute}
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.running.Go(func() { s.open(ctx, socket) })
		case ctx.Err() != nil:
			return nil
		case mayPass(err):
			warnings.Do(func() { s.Log.Warn("cannot accept gRPC connections; retrying", "error", err) })
			time.Sleep(acceptPause)
		default:
			return err
		}
	}
}

// mayPass reports whether a failure to accept is the kernel's, and leaves the listener sound.
func mayPass(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && errno != syscall.EBADF && errno != syscall.EINVAL && errno != syscall.ENOTSOCK
}

func (s *server) open(ctx context.Context, socket net.Conn) {
	c := newConn(ctx, s, socket)
	if c.greet() != nil {
		c.close()
		return
	}
	// A handshake leaves a stack several times as large as reading needs.
	s.running.Go(func() {
		defer c.close()
		c.read()
	})
}

// forHTTP2 returns a configuration that offers HTTP/2, and only the cipher suites that it allows.
func forHTTP2(config *tls.Config) *tls.Config {
	config = config.Clone()
	config.NextProtos, config.CipherSuites = []string{http2.NextProtoTLS}, nil
	for _, suite := range tls.CipherSuites() {
		if !strings.Contains(suite.Name, "_CBC_") {
			config.CipherSuites = append(config.CipherSuites, suite.ID)
		}
	}
	return config
}
