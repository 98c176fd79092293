package grpcserver

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// room is how much data the peer lets us send. It is guarded by conn.mu, as is Stream.room.
type room struct {
	connection int64
	// first is what each stream starts with. The peer may change it for running streams too.
	first int64
	// changed is closed when there may be more, and is nil while nobody waits.
	changed chan struct{}
}

func newRoom() room { return room{connection: windowBytes, first: windowBytes} }

func (r *room) announce() {
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// addRoom adds to a stream's room, or with ID 0 to the connection's.
func (c *conn) addRoom(id, bytes uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if id == 0 {
		c.room.connection += int64(bytes)
	} else if s := c.streams[id]; s != nil {
		s.room += int64(bytes)
	}
	c.room.announce()
}

func (c *conn) setFirstRoom(bytes uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.room.first = int64(bytes)
	c.room.announce()
}

// awaitRoom takes room for at least one byte of a stream, and at most for the wanted ones.
func (c *conn) awaitRoom(s *Stream, wanted int) (int, error) {
	patience := time.After(c.server.Patience)
	for s.ctx.Err() == nil {
		taken, changed := c.takeRoom(s, wanted)
		if taken > 0 {
			return taken, nil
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

func (c *conn) takeRoom(s *Stream, wanted int) (taken int, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if free := min(int64(wanted), c.room.connection, c.room.first+s.room); free > 0 {
		c.room.connection -= free
		s.room -= free
		return int(free), nil
	}
	if c.room.changed == nil {
		c.room.changed = make(chan struct{})
	}
	return 0, c.room.changed
}

// giveBack counts more bytes that a stream has taken from the peer, or with ID 0 the connection,
// and lets the peer send as many again once that is worth a frame.
func (c *conn) giveBack(id uint32, taken *uint32, more uint32) {
	if *taken += more; *taken >= windowBytes/4 {
		c.write(func() error { return c.frames.WriteWindowUpdate(id, *taken) })
		*taken = 0
	}
}
