package grpcserver

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"golang.org/x/time/rate"
)

// These are HTTP/2's defaults.
const (
	windowBytes      = 1<<16 - 1
	frameBytes       = 1 << 14
	headerTableBytes = 1 << 12
)

// connectionWindowBytes is so wide that only the windows of its streams hold a peer back. Each stream
// bounds its own memory. HAProxy can stall every stream of a connection whose window it has used up.
const connectionWindowBytes = 1 << 30

const (
	// readRate is how often a connection is read each second, at most. A frame takes two reads.
	readRate = 20_000
	// readsPerStream is what a new stream counts as, since its handler authenticates it. Past
	// 500 new streams a second, the connection's other frames wait too.
	readsPerStream = 40
)

// conn is one connection. Locks are taken in this order: a Stream's, writing, mu.
type conn struct {
	server *server
	socket net.Conn
	// link is the socket, or TLS on it.
	link   net.Conn
	frames *http2.Framer
	// reads paces the reading goroutine. Only that uses lastID, the ID of the latest stream that
	// the peer has begun, and unacknowledged, which counts the bytes that it may not send again yet.
	reads                  *rate.Limiter
	lastID, unacknowledged uint32
	// untie keeps the end of the server from closing the socket again.
	untie func() bool
	// idle runs while there is no stream.
	idle *time.Timer

	// writing is held while a frame is written.
	writing sync.Mutex

	mu sync.Mutex
	// streams has those whose handlers run. It is nil once the connection is closed.
	streams map[uint32]*Stream
	// servedID is that of the latest stream that got a handler. Once dismissed is set, no other does.
	servedID  uint32
	dismissed bool
	windows   sendWindows
}

func newConn(ctx context.Context, s *server, socket net.Conn) *conn {
	c := &conn{
		server: s, socket: socket, link: socket, reads: rate.NewLimiter(readRate, readRate),
		streams: map[uint32]*Stream{}, windows: sendWindows{connection: windowBytes, initial: windowBytes},
	}
	if s.TLS != nil {
		c.link = tls.Server(socket, s.TLS)
	}
	c.frames = http2.NewFramer(c.link, c)
	c.frames.SetMaxReadFrameSize(frameBytes)
	c.frames.ReadMetaHeaders, c.frames.MaxHeaderListSize = hpack.NewDecoder(headerTableBytes, nil), s.MaxHeaderBytes
	c.untie = context.AfterFunc(ctx, c.drop)
	return c
}

// greet makes the handshakes of TLS and HTTP/2.
func (c *conn) greet() error {
	deadline := time.Now().Add(c.server.Patience)
	if err := c.socket.SetDeadline(deadline); err != nil {
		return err
	}
	if secured, ok := c.link.(*tls.Conn); ok {
		if err := secured.Handshake(); err != nil {
			return err
		}
	}
	err := c.frames.WriteSettings(
		http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: c.server.StreamsPerConnection},
		http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: c.server.MaxHeaderBytes},
		// A table of past headers would be kept for each connection.
		http2.Setting{ID: http2.SettingHeaderTableSize, Val: 0},
	)
	if err != nil {
		return err
	}
	if err := c.frames.WriteWindowUpdate(0, connectionWindowBytes-windowBytes); err != nil {
		return err
	}
	preface := make([]byte, len(http2.ClientPreface))
	if _, err := io.ReadFull(c.link, preface); err != nil {
		return err
	}
	if string(preface) != http2.ClientPreface {
		return errors.New("the peer does not speak HTTP/2")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = time.AfterFunc(time.Until(deadline), c.dismissIfIdle)
	return nil
}

func (c *conn) pace(reads int) { time.Sleep(c.reads.ReserveN(time.Now(), reads).Delay()) }

// Read reads from the peer, and pings it once if it is silent.
func (c *conn) Read(into []byte) (int, error) {
	c.pace(1)
	for pinged := false; ; pinged = true {
		_ = c.socket.SetReadDeadline(time.Now().Add(c.server.Keepalive)) // If it fails, so does the read.
		n, err := c.link.Read(into)
		if n > 0 || pinged || !os.IsTimeout(err) {
			return n, err
		}
		c.write(func() error { return c.frames.WritePing(false, [8]byte{}) })
	}
}

// write writes frames, and reports whether it could. If not, it drops the connection, which ends its streams.
func (c *conn) write(frames func() error) bool {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(c.server.Keepalive)) // If it fails, so does the write.
	if frames() != nil {
		c.drop()
		return false
	}
	return true
}

func (c *conn) reset(id uint32, code http2.ErrCode) {
	c.write(func() error { return c.frames.WriteRSTStream(id, code) })
}

// dismiss tells the peer why the connection ends, and which streams it may safely begin again.
func (c *conn) dismiss(code http2.ErrCode) {
	c.mu.Lock()
	servedID := c.servedID
	c.mu.Unlock()
	c.write(func() error { return c.frames.WriteGoAway(servedID, code, nil) })
	c.drop()
}

func (c *conn) dismissIfIdle() {
	c.mu.Lock()
	idle := len(c.streams) == 0
	c.dismissed = c.dismissed || idle
	c.mu.Unlock()
	if idle {
		c.dismiss(http2.ErrCodeNo)
	}
}

// drop ends the connection from any goroutine. Closing TLS itself could wait for the peer.
func (c *conn) drop() { _ = c.socket.Close() }

// close is the last that the reading goroutine does.
func (c *conn) close() {
	c.untie()
	c.drop()
	c.mu.Lock()
	streams := c.streams
	if c.streams = nil; c.idle != nil {
		c.idle.Stop()
	}
	c.mu.Unlock()
	for _, s := range streams {
		s.abort()
	}
}

// add reports whether a stream may get a handler.
func (c *conn) add(s *Stream) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dismissed || len(c.streams) >= int(c.server.StreamsPerConnection) {
		return false
	}
	c.streams[s.id], c.servedID = s, s.id
	c.idle.Stop()
	return true
}

func (c *conn) remove(s *Stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.streams, s.id); c.streams != nil && len(c.streams) == 0 {
		c.idle.Reset(c.server.Patience)
	}
}

func (c *conn) find(id uint32) *Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.streams[id]
}
