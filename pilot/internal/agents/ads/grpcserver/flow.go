package grpcserver

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// sendWindows say how much data the peer lets us send. They are guarded by conn.mu, as is Stream.sendBalance.
type sendWindows struct {
	connection int64
	// initial is what each stream starts with. The peer may change it for running streams too.
	initial int64
	// changed is closed when a window changes, and is nil while nobody waits.
	changed chan struct{}
}

func (w *sendWindows) announce() {
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// widen adds to a stream's send window, or with ID 0 to the connection's.
func (c *conn) widen(id, bytes uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if id == 0 {
		c.windows.connection += int64(bytes)
	} else if s := c.streams[id]; s != nil {
		s.sendBalance += int64(bytes)
	}
	c.windows.announce()
}

func (c *conn) setInitialWindow(bytes uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.windows.initial = int64(bytes)
	c.windows.announce()
}

// reserve waits until a stream may send, and returns how many of the wanted bytes.
func (c *conn) reserve(s *Stream, wanted int) (int, error) {
	patience := time.After(c.server.Patience)
	for s.ctx.Err() == nil {
		reserved, changed := c.reserveNow(s, wanted)
		if reserved > 0 {
			return reserved, nil
		}
		select {
		case <-changed:
		case <-s.ctx.Done():
		case <-patience:
			return 0, status.Errorf(codes.DeadlineExceeded, "the caller read nothing for %v", c.server.Patience)
		}
	}
	return 0, errGone
}

func (c *conn) reserveNow(s *Stream, wanted int) (reserved int, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if free := min(int64(wanted), c.windows.connection, c.windows.initial+s.sendBalance); free > 0 {
		c.windows.connection -= free
		s.sendBalance -= free
		return int(free), nil
	}
	if c.windows.changed == nil {
		c.windows.changed = make(chan struct{})
	}
	return 0, c.windows.changed
}

// acknowledge lets the peer send as many bytes again on a stream, or with ID 0 on the connection,
// once that is worth a frame. It returns how many are still unacknowledged.
func (c *conn) acknowledge(id, bytes uint32) uint32 {
	if bytes < windowBytes/4 {
		return bytes
	}
	c.write(func() error { return c.frames.WriteWindowUpdate(id, bytes) })
	return 0
}
