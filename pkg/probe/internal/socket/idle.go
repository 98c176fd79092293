package socket

import (
	"errors"
	"net"
	"syscall"
)

// Idle reports whether a connection is open and has nothing to be read. It does not wait,
// and ignores deadlines.
func Idle(conn net.Conn) (idle bool) {
	raw, err := beneathTLS(conn).SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // fails only if it is closed
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		idle = errors.Is(err, syscall.EAGAIN)
	})
	return idle
}

// KeepAlive has the kernel end a quiet connection whose peer has gone.
func KeepAlive(conn net.Conn, times net.KeepAliveConfig) {
	times.Enable = true
	_ = beneathTLS(conn).SetKeepAliveConfig(times) // Without it the connection only lasts longer.
}

// tcpConn is what every connection from a DialFunc can do.
type tcpConn interface {
	syscall.Conn
	SetKeepAliveConfig(net.KeepAliveConfig) error
}

func beneathTLS(conn net.Conn) tcpConn {
	if secured, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return beneathTLS(secured.NetConn())
	}
	return conn.(tcpConn)
}
