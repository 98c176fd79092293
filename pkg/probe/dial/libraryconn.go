package dial

import (
	"context"
	"net"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

// LibraryConn is a connection that an HTTP/2 library may take once, so that the policy, the
// timings and the reasons are those of every other protocol. It keeps the read error,
// which the library would flatten to text, and bounds what a server can make it read.
type LibraryConn struct {
	net.Conn
	taken     atomic.Bool
	ReadErr   atomic.Error
	BytesRead atomic.Int64 // since the attempt began
	lifetime  context.Context
	End       context.CancelFunc // ends the lifetime
}

// NewLibraryConn prepares a connection that is up.
func NewLibraryConn(conn net.Conn) *LibraryConn {
	l := &LibraryConn{Conn: conn}
	l.lifetime, l.End = context.WithCancel(context.Background())
	return l
}

// Take is the library's dial function.
func (l *LibraryConn) Take(context.Context, string) (net.Conn, error) {
	if l.taken.Swap(true) {
		return nil, net.ErrClosed
	}
	return l, nil
}

// Lifetime implements ReadingLink.
func (l *LibraryConn) Lifetime() context.Context { return l.lifetime }

func (l *LibraryConn) Read(p []byte) (n int, err error) {
	err = net.ErrClosed
	if l.BytesRead.Load() <= 2*(wire.MaxHead+wire.MaxContent) {
		n, err = l.Conn.Read(p)
	}
	l.BytesRead.Add(int64(n))
	if err != nil {
		l.ReadErr.Store(err)
		l.End()
	}
	return n, err
}
