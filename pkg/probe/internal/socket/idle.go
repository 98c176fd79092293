package socket

import (
	"errors"
	"net"
	"syscall"
)

// Idle reports whether a connection is open and has nothing to be read. It does not wait,
// and ignores deadlines.
func Idle(conn net.Conn) (idle bool) {
	control(conn, func(fd int) {
		_, _, err := syscall.Recvfrom(fd, make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		idle = errors.Is(err, syscall.EAGAIN)
	})
	return idle
}

// KeepAlive has the kernel end a quiet connection whose peer has gone.
func KeepAlive(conn net.Conn, times net.KeepAliveConfig) {
	control(conn, func(fd int) {
		// Without these options the connection only lasts longer.
		_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_KEEPALIVE, 1)
		shortenKeepAlive(fd, times)
	})
}

func control(conn net.Conn, do func(fd int)) {
	switch conn := conn.(type) {
	case *tiedConn:
		control(conn.Conn, do)
	case interface{ NetConn() net.Conn }:
		control(conn.NetConn(), do)
	case syscall.Conn:
		if raw, err := conn.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { do(int(fd)) })
		}
	}
}
