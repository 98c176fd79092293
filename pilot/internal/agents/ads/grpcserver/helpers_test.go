package grpcserver

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

const (
	patience  = 30 * time.Second
	keepalive = 10 * time.Second

	maxMessageBytes = 256 << 10
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// port is a server in memory. A bubble fails if a goroutine outlives it.
type port struct {
	t        *testing.T
	listener *bufconn.Listener
}

func inBubble(t *testing.T, handle func(*Stream) error, test func(*testing.T, *port)) {
	faketime.Test(t, func(t *testing.T) {
		p := &port{t, bufconn.Listen(1 << 20)}
		serve(t, p.listener, nil, keepalive, handle)
		test(t, p)
	})
}

func serve(t *testing.T, listener net.Listener, config *tls.Config, keepalive time.Duration, handle func(*Stream) error) {
	served := make(chan error)
	go func() {
		served <- Serve(t.Context(), listener, Options{
			TLS: config, Handle: handle, StreamsPerConnection: 3, MaxMessageBytes: maxMessageBytes, MaxHeaderBytes: 4 << 10, Patience: patience, Keepalive: keepalive,
			Log: slog.New(slog.DiscardHandler),
		})
	}()
	t.Cleanup(func() { must(t, <-served) })
}

// pipes is a listener whose connections have no buffer, and time out as sockets do.
type pipes struct {
	net.Listener
	dialled chan net.Conn
}

func newPipes() pipes { return pipes{dialled: make(chan net.Conn)} }

func (p pipes) dial() net.Conn {
	near, far := net.Pipe()
	p.dialled <- far
	return near
}

// peer has read the server's settings and window, and has sent its preface.
func (p pipes) peer(t *testing.T) *peer {
	conn := p.dial()
	frames := http2.NewFramer(conn, conn)
	for range 2 {
		_, err := frames.ReadFrame()
		must(t, err)
	}
	_, err := io.WriteString(conn, http2.ClientPreface)
	must(t, err)
	return &peer{frames, t, conn}
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p.dialled; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error {
	close(p.dialled)
	return nil
}

// client is grpc-go's.
func (p *port) client() *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return p.listener.DialContext(ctx) }))
	must(p.t, err)
	p.t.Cleanup(func() { conn.Close() })
	return conn
}

func call(ctx context.Context, t *testing.T, conn *grpc.ClientConn, options ...grpc.CallOption) grpc.ClientStream {
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, "/test/Call", options...)
	must(t, err)
	return stream
}

// collector is a Listener that keeps everything.
type collector struct {
	messages [][]byte
	ended    chan error
}

func (c *collector) Message(data []byte) error {
	c.messages = append(c.messages, bytes.Clone(data))
	return nil
}

func (c *collector) End(err error) { c.ended <- err }

// echo sends every message back, once the caller has sent its last.
func echo(s *Stream) error {
	c := &collector{ended: make(chan error, 1)}
	s.Listen(c)
	err := <-c.ended
	for _, message := range c.messages {
		if err == nil {
			err = s.Send(message)
		}
	}
	return err
}

// peer is a caller that writes frames by hand. It answers nothing by itself.
type peer struct {
	*http2.Framer
	t    *testing.T
	conn net.Conn
}

func (p *port) peer(settings ...http2.Setting) *peer {
	conn, err := p.listener.Dial()
	must(p.t, err)
	p.t.Cleanup(func() { conn.Close() })
	frames := http2.NewFramer(conn, conn)
	frames.ReadMetaHeaders = hpack.NewDecoder(headerTableBytes, nil)
	_, err = io.WriteString(conn, http2.ClientPreface)
	must(p.t, errors.Join(err, frames.WriteSettings(settings...)))
	return &peer{frames, p.t, conn}
}

// open begins a stream, with the headers of a call unless others are given as names and values.
func (p *peer) open(id uint32, headers ...string) {
	if headers == nil {
		headers = []string{":method", "POST", "content-type", "application/grpc+proto"}
	}
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for headers = append([]string{":path", "/test/Call"}, headers...); len(headers) > 0; headers = headers[2:] {
		must(p.t, encoder.WriteField(hpack.HeaderField{Name: headers[0], Value: headers[1], Sensitive: true}))
	}
	must(p.t, p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndHeaders: true}))
}

// next reads up to the next frame that ends a stream or the connection, and returns it in words.
func (p *peer) next() string {
	for {
		frame, err := p.ReadFrame()
		if err != nil {
			return "closed"
		}
		switch frame := frame.(type) {
		case *http2.MetaHeadersFrame:
			if frame.StreamEnded() {
				return "status " + valuesOf(frame, "grpc-status")[0]
			}
		case *http2.RSTStreamFrame:
			if frame.ErrCode != http2.ErrCodeNo {
				return "reset " + frame.ErrCode.String()
			}
		case *http2.GoAwayFrame:
			return "away " + frame.ErrCode.String()
		}
	}
}

func (p *peer) want(end string) {
	p.t.Helper()
	if got := p.next(); got != end {
		p.t.Fatalf("got %q, want %q", got, end)
	}
}

// works checks that the connection still serves a call to echo.
func (p *peer) works(id uint32) {
	p.t.Helper()
	p.open(id)
	must(p.t, p.WriteData(id, true, []byte{0, 0, 0, 0, 1, 7}))
	p.want("status 0")
}
