// Package socket opens the short-lived TCP connections of probes.
//
// A connection fails all I/O once its deadline has passed or its context has
// ended. On Linux, closing it sends a FIN, so the peer reads a clean end of
// file, and yet leaves no socket in TIME_WAIT on our side, unless the two FINs
// happen to cross.
package socket

import (
	"context"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// DialFunc connects and sends first, which may be empty. Only if it is empty may
// one goroutine read from the connection while another writes.
type DialFunc func(ctx context.Context, to netip.AddrPort, deadline time.Time, first []byte) (net.Conn, error)

// DescriptorLimit returns how many descriptors the process may have open.
func DescriptorLimit() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // fails only for a bad argument
	return int(min(limit.Cur, 1<<22))
}

// Release is a cheaper Close, for a connection that no goroutine will touch again. A peer on
// this host that closes in answer to our FIN can be quick enough to cause TIME_WAIT.
func Release(conn net.Conn) {
	if reusable, ok := conn.(interface{ release() }); ok {
		reusable.release()
	} else {
		_ = conn.Close()
	}
}

// Untie lets a connection outlive its context. It returns false if that has ended.
func Untie(conn net.Conn) bool {
	tied, ok := conn.(interface{ loosen() bool })
	return !ok || tied.loosen()
}

// KeepAlive has the kernel end a quiet connection from a DialFunc, with or without TLS on it, if its peer has gone.
func KeepAlive(conn net.Conn, times net.KeepAliveConfig) {
	times.Enable = true
	switch c := conn.(type) {
	case interface{ NetConn() net.Conn }:
		KeepAlive(c.NetConn(), times)
	case interface {
		SetKeepAliveConfig(net.KeepAliveConfig) error
	}:
		_ = c.SetKeepAliveConfig(times) // Without it the connection only lasts longer.
	}
}

// DialPortable is a DialFunc on the standard library alone. It is what New
// returns on systems other than Linux, and on Linux the measure of what that must do.
func DialPortable(ctx context.Context, to netip.AddrPort, deadline time.Time, first []byte) (net.Conn, error) {
	dialer := net.Dialer{
		Deadline:  deadline,
		KeepAlive: -1,
		Control: func(_, _ string, raw syscall.RawConn) error {
			return raw.Control(func(fd uintptr) { skipTimeWait(fd) })
		},
	}
	conn, err := dialer.DialContext(ctx, "tcp", to.String())
	if err != nil {
		return nil, err
	}
	tied := &tiedConn{TCPConn: conn.(*net.TCPConn), untie: context.AfterFunc(ctx, func() { _ = conn.Close() })}
	err = conn.SetDeadline(deadline)
	if err == nil && len(first) > 0 {
		_, err = conn.Write(first)
	}
	if err != nil {
		_ = tied.Close()
		return nil, err
	}
	return tied, nil
}

// tiedConn is closed when its context ends.
type tiedConn struct {
	*net.TCPConn
	untie func() bool
}

func (c *tiedConn) Close() error {
	c.untie()
	return c.TCPConn.Close()
}

func (c *tiedConn) loosen() bool { return c.untie() }
