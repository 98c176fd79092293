//go:build !386

package socket

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/pilot-status/pilot-status/pkg/internal/sockets"
)

// maxIdle bounds the unconnected sockets that are kept, for each IP family. It is as many as start together.
const maxIdle = 512

// New returns the cheapest DialFunc that this system has.
//
// Every connection that it makes is new, from a new port. What it reuses is the
// socket: making one, adding it to the poller and destroying it is a good part of
// what a probe costs. Idle sockets are closed when the DialFunc is collected.
func New() DialFunc {
	// Attempts may take half of the descriptors, and kept connections a quarter.
	idle := min(maxIdle, DescriptorLimit()/16)
	d := &dialer{idle4: make(chan *conn, idle), idle6: make(chan *conn, idle)}
	return d.dial
}

type dialer struct{ idle4, idle6 chan *conn }

func (d *dialer) dial(ctx context.Context, to netip.AddrPort, deadline time.Time, first []byte) (net.Conn, error) {
	c, err := d.take(to.Addr().Is6(), len(first) > 0)
	if err != nil {
		return nil, err
	}
	if c.SetDeadline(deadline) != nil {
		// The poller did not take the socket, for lack of memory or of watches.
		_ = c.File.Close()
		return nil, syscall.ENOMEM
	}
	if c.keepAlive.Enable && time.Until(deadline) > c.keepAlive.Idle {
		// The setting is an earlier connection's, and two lost packets would end this one before its deadline.
		off := c.keepAlive
		off.Enable = false
		_ = c.SetKeepAliveConfig(off) // If it is closed, the write says so.
	}
	c.to = to
	c.connecting = false
	c.untie = nil
	if ctx.Done() != nil {
		c.untie = sockets.AfterFunc(ctx, c.abort)
	}
	// The first send is also the test of whether the connection is up.
	if _, err := c.Write(first); err != nil {
		c.release()
		return nil, err
	}
	return c, nil
}

// take returns an unconnected socket. Only request-and-reply exchanges share
// sockets, for the reason given in Read.
func (d *dialer) take(ipv6, shared bool) (*conn, error) {
	var idle chan *conn // a nil channel neither gives nor takes
	switch {
	case shared && ipv6:
		idle = d.idle6
	case shared:
		idle = d.idle4
	}
	select {
	case c := <-idle:
		return c, nil
	default:
	}
	fd, errno := newSocket(ipv6)
	if errno != 0 {
		return nil, errno
	}
	skipTimeWait(fd)
	setOption(fd, syscall.IPPROTO_TCP, syscall.TCP_NODELAY, 1)
	// Letting the request carry the handshake's last ACK would save a packet, but behind a SYN proxy it costs 200 ms.
	c := &conn{File: os.NewFile(fd, "probe"), idle: idle}
	c.raw, _ = c.SyscallConn() // fails only for a nil File
	c.read.step = c.tryRead
	c.write.step = c.tryWrite
	c.disconnect = c.tryDisconnect
	c.abort = func() { _ = c.File.Close() }
	return c, nil
}

// conn leaves waiting, deadlines and the descriptor's lifetime to os.File.
type conn struct {
	*os.File
	raw  syscall.RawConn
	idle chan<- *conn

	// Callbacks are made once for each socket, so that a probe allocates none.
	read, write transfer
	disconnect  func(fd uintptr)
	abort       func()

	to         netip.AddrPort
	connecting bool                // connect has been called
	clean      bool                // the last disconnect worked
	keepAlive  net.KeepAliveConfig // as last set: it outlasts a connection

	// tie guards untie once dial has returned. A library closes its connection from a goroutine of its own.
	tie   sync.Mutex
	untie func() bool
}

// transfer is a read or a write in progress.
type transfer struct {
	step  func(fd uintptr) (done bool)
	data  []byte
	moved int
	errno syscall.Errno
}

func (t *transfer) run(untilDone func(func(uintptr) bool) error, data []byte) (int, error) {
	t.data = data
	t.moved = 0
	err := untilDone(t.step)
	t.data = nil
	if err == nil && t.errno != 0 {
		err = t.errno
	}
	return t.moved, err
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.read.run(c.raw.Read, p)
	if _, fromKernel := errors.AsType[syscall.Errno](err); err != nil && !fromKernel && c.idle != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		// The runtime refuses to wait for reading after an event that was nothing but
		// an error, and such an event can be a late one from the socket's previous
		// connection. It still waits for writing, which does as well: the event for
		// arriving data also says that the socket is writable. That holds the write
		// lock, which is harmless once a request has been sent.
		n, err = c.read.run(c.raw.Write, p)
	}
	if n == 0 && err == nil && len(p) > 0 {
		err = io.EOF
	}
	return n, err
}

func (c *conn) tryRead(fd uintptr) (done bool) {
	c.read.moved, c.read.errno = receive(fd, c.read.data)
	return c.read.errno != syscall.EAGAIN
}

func (c *conn) Write(p []byte) (int, error) { return c.write.run(c.raw.Write, p) }

func (c *conn) tryWrite(fd uintptr) (done bool) {
	w := &c.write
	if !c.connecting {
		c.connecting = true
		w.errno = connect(fd, c.to)
		if w.errno != 0 && w.errno != syscall.EINPROGRESS {
			return true
		}
	}
	for {
		var n int
		n, w.errno = send(fd, w.data[w.moved:])
		w.moved += n
		if w.errno != 0 || w.moved == len(w.data) {
			return w.errno != syscall.EAGAIN
		}
	}
}

func (c *conn) Close() error {
	c.tie.Lock()
	if c.untie != nil {
		c.untie()
	}
	c.tie.Unlock()
	return c.File.Close()
}

func (c *conn) loosen() bool {
	c.tie.Lock()
	defer c.tie.Unlock()
	if c.untie != nil && c.untie() {
		c.untie = nil
	}
	return c.untie == nil
}

// release keeps the socket if it is certain to be as good as new.
func (c *conn) release() {
	// If untie comes too late, abort is running and will close the socket.
	if c.loosen() && c.raw.Control(c.disconnect) == nil && c.clean {
		select {
		case c.idle <- c:
			return
		default:
		}
	}
	_ = c.File.Close()
}

// tryDisconnect ends the connection as Close would: a FIN, and then a reset if the
// peer has not closed yet. The kernel leaves an error pending after that reset,
// which must not reach the next connection.
func (c *conn) tryDisconnect(fd uintptr) {
	sendFIN(fd)
	c.clean = connect(fd, netip.AddrPort{}) == 0 && clearError(fd) == 0
}

// SetKeepAliveConfig sets only what differs from the socket's last setting. Every time must be given.
func (c *conn) SetKeepAliveConfig(config net.KeepAliveConfig) error {
	last := c.keepAlive
	if config == last {
		return nil
	}
	c.keepAlive = config
	return c.raw.Control(func(fd uintptr) {
		if config.Idle != last.Idle || config.Interval != last.Interval || config.Count != last.Count {
			setOption(fd, syscall.IPPROTO_TCP, syscall.TCP_KEEPIDLE, int32(config.Idle.Seconds()))
			setOption(fd, syscall.IPPROTO_TCP, syscall.TCP_KEEPINTVL, int32(config.Interval.Seconds()))
			setOption(fd, syscall.IPPROTO_TCP, syscall.TCP_KEEPCNT, int32(config.Count))
		}
		var on int32
		if config.Enable {
			on = 1
		}
		setOption(fd, syscall.SOL_SOCKET, syscall.SO_KEEPALIVE, on)
	})
}

// LocalAddr does not know the address, which no probe needs.
func (c *conn) LocalAddr() net.Addr { return &net.TCPAddr{} }

func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.to) }
