package grpcserver

import (
	"errors"

	"golang.org/x/net/http2"
)

// read acts on frames until the connection fails.
func (c *conn) read() {
	for {
		frame, err := c.frames.ReadFrame()
		if err == nil {
			err = c.take(frame)
		}
		if err != nil && !c.survives(err) {
			return
		}
	}
}

// survives tells the peer of an error that is its doing, and reports whether the connection can go on.
func (c *conn) survives(err error) bool {
	if broken, ok := errors.AsType[http2.StreamError](err); ok {
		c.lastID = max(c.lastID, broken.StreamID)
		c.abort(broken.StreamID)
		c.reset(broken.StreamID, broken.Code)
		return true
	}
	if code, ok := errors.AsType[http2.ConnectionError](err); ok {
		c.dismiss(http2.ErrCode(code))
	} else if errors.Is(err, http2.ErrFrameTooLarge) {
		c.dismiss(http2.ErrCodeFrameSize)
	}
	return false
}

// take ignores frames for streams that have ended, since they may have been on their way.
func (c *conn) take(frame http2.Frame) error {
	switch frame := frame.(type) {
	case *http2.MetaHeadersFrame:
		return c.takeHeaders(frame)
	case *http2.DataFrame:
		return c.takeData(frame)
	case *http2.RSTStreamFrame:
		c.abort(frame.StreamID)
	case *http2.WindowUpdateFrame:
		c.widen(frame.StreamID, frame.Increment)
	case *http2.SettingsFrame:
		return c.takeSettings(frame)
	case *http2.PingFrame:
		if !frame.IsAck() {
			c.write(func() error { return c.frames.WritePing(true, frame.Data) })
		}
	case *http2.PushPromiseFrame:
		return http2.ConnectionError(http2.ErrCodeProtocol)
	}
	return nil
}

func (c *conn) takeHeaders(frame *http2.MetaHeadersFrame) error {
	id := frame.StreamID
	if id%2 == 0 {
		return http2.ConnectionError(http2.ErrCodeProtocol)
	}
	if id > c.lastID {
		c.lastID = id
		c.pace(readsPerStream)
		if httpStatus, err := vet(frame); err != nil {
			c.write(func() error {
				return c.writeEndLocked(id, append(opening(httpStatus), closing(err)...), frame.StreamEnded())
			})
			return nil
		}
		s := newStream(c, frame)
		if !c.add(s) {
			return http2.StreamError{StreamID: id, Code: http2.ErrCodeRefusedStream}
		}
		c.server.running.Go(func() { s.finish(c.server.Handle(s)) })
	}
	if s := c.find(id); s != nil && frame.StreamEnded() {
		return s.receive(nil, 0, true)
	}
	return nil
}

func (c *conn) takeData(frame *http2.DataFrame) error {
	// Each stream has a limit of its own, so one that is full must not hold up the others.
	c.unacknowledged = c.acknowledge(0, c.unacknowledged+frame.Length)
	if s := c.find(frame.StreamID); s != nil {
		return s.receive(frame.Data(), frame.Length, frame.StreamEnded())
	}
	return nil
}

func (c *conn) takeSettings(frame *http2.SettingsFrame) error {
	if frame.IsAck() {
		return nil
	}
	err := frame.ForeachSetting(func(setting http2.Setting) error {
		if setting.ID == http2.SettingInitialWindowSize {
			c.setInitialWindow(setting.Val)
		}
		return setting.Valid()
	})
	if err == nil {
		c.write(c.frames.WriteSettingsAck)
	}
	return err
}

func (c *conn) abort(id uint32) {
	if s := c.find(id); s != nil {
		s.abort()
	}
}
