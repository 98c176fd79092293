package grpcserver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"

	"golang.org/x/net/http2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// prefixBytes come before each message: one that says whether it is compressed, and its length.
const prefixBytes = 5

var errGone = status.Error(codes.Canceled, "the caller has gone")

// Stream is one call. Only its handler may use it.
type Stream struct {
	// Method is the request's path, and Authorization has the values of that header.
	Method        string
	Authorization []string

	conn   *conn
	id     uint32
	ctx    context.Context
	cancel context.CancelFunc
	// sendBalance is what has been added to the stream's initial send window, less what has been sent.
	sendBalance int64
	// answered is set once the response has begun.
	answered bool

	mu       sync.Mutex
	listener Listener
	// unread holds what the listener has not been given.
	unread []byte
	// unacknowledged counts the bytes that the peer may not send again yet.
	unacknowledged uint32
	// complete is set once the peer has sent its last, and over once the listener is to get no more.
	complete, over bool
	// widened is set once the peer may send the largest message without waiting.
	widened bool
}

// Listener takes what a caller sends. Its methods are called one at a time, and must not block.
type Listener interface {
	// Message must not keep its argument. After an error, End is called with that.
	Message([]byte) error
	// End is called last, with nil if the caller has closed its side.
	End(error)
}

func newStream(c *conn, request *http2.MetaHeadersFrame) *Stream {
	s := &Stream{Method: request.PseudoValue("path"), Authorization: valuesOf(request, "authorization"), conn: c, id: request.StreamID}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Context ends when the caller has gone.
func (s *Stream) Context() context.Context { return s.ctx }

// Peer returns the caller's address.
func (s *Stream) Peer() net.Addr { return s.conn.socket.RemoteAddr() }

// Certificates returns the chain that the caller presented, if any.
func (s *Stream) Certificates() []*x509.Certificate {
	if secured, ok := s.conn.link.(*tls.Conn); ok {
		return secured.ConnectionState().PeerCertificates
	}
	return nil
}

// Listen hands over the messages that have come, and later the others, until the handler returns. Call it once.
func (s *Stream) Listen(listener Listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.over {
		listener.End(errGone)
		return
	}
	s.listener = listener
	s.deliverLocked()
}

// Send sends one message. It waits while the caller's window is closed.
func (s *Stream) Send(message []byte) error {
	if s.ctx.Err() != nil {
		return errGone
	}
	if !s.answered {
		s.answered = true
		s.conn.write(func() error { return s.conn.writeHeadersLocked(s.id, opening(http.StatusOK), false) })
	}
	data := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	for len(data) > 0 {
		n, err := s.conn.reserve(s, min(len(data), frameBytes))
		if err != nil {
			return err
		}
		if !s.conn.write(func() error { return s.conn.frames.WriteData(s.id, false, data[:n]) }) {
			return errGone
		}
		data = data[n:]
	}
	return nil
}

// receive takes the data of a frame whose length, with padding, is given.
func (s *Stream) receive(data []byte, length uint32, last bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.complete:
		return http2.StreamError{StreamID: s.id, Code: http2.ErrCodeStreamClosed}
	case s.over:
		return nil
	case s.unacknowledged+length > windowBytes:
		return http2.StreamError{StreamID: s.id, Code: http2.ErrCodeFlowControl}
	}
	s.unread, s.unacknowledged, s.complete = append(s.unread, data...), s.unacknowledged+length, last
	if s.listener != nil {
		s.deliverLocked()
	}
	return nil
}

func (s *Stream) deliverLocked() {
	err := s.deliverOneLocked()
	for err == nil {
		err = s.deliverOneLocked()
	}
	switch {
	case !errors.Is(err, io.ErrShortBuffer):
		s.endLocked(err)
	case !s.complete:
		// A stream that has a listener holds one message at most, whatever its window. HAProxy can stall on a narrow one.
		if !s.widened && s.unacknowledged >= windowBytes/4 {
			s.widened, s.unacknowledged = true, s.unacknowledged+s.conn.server.MaxMessageBytes
		}
		if s.unacknowledged = s.conn.acknowledge(s.id, s.unacknowledged); len(s.unread) == 0 {
			s.unread = nil
		}
	case len(s.unread) > 0:
		s.endLocked(status.Error(codes.Internal, "the last message is cut short"))
	default:
		s.endLocked(nil)
	}
}

// deliverOneLocked returns io.ErrShortBuffer if no whole message is unread.
func (s *Stream) deliverOneLocked() error {
	if len(s.unread) < prefixBytes {
		return io.ErrShortBuffer
	}
	size, rest := binary.BigEndian.Uint32(s.unread[1:]), s.unread[prefixBytes:]
	switch limit := s.conn.server.MaxMessageBytes; {
	case s.unread[0] != 0:
		return status.Error(codes.Unimplemented, "messages cannot be compressed")
	case size > limit:
		return status.Errorf(codes.ResourceExhausted, "received message larger than max (%d vs. %d)", size, limit)
	case len(rest) < int(size):
		return io.ErrShortBuffer
	}
	s.unread = rest[size:]
	return s.listener.Message(rest[:size])
}

func (s *Stream) endLocked(err error) {
	if s.listener != nil {
		s.listener.End(err)
	}
	s.listener, s.unread, s.over = nil, nil, true
}

// abort ends a stream that was reset, or whose connection is gone.
func (s *Stream) abort() {
	s.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endLocked(errGone)
}

// finish sends the status, once the handler has returned.
func (s *Stream) finish(err error) {
	defer s.cancel()
	s.mu.Lock()
	complete := s.complete
	s.listener, s.unread, s.over = nil, nil, true
	s.mu.Unlock()
	fields := closing(err)
	if !s.answered {
		fields = append(opening(http.StatusOK), fields...)
	}
	s.conn.write(func() error {
		// The stream counts for as long as it waits to write, but the peer may open another once it has the status.
		if s.conn.remove(s); s.ctx.Err() != nil {
			return nil
		}
		return s.conn.writeEndLocked(s.id, fields, complete)
	})
}
