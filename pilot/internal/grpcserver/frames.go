package grpcserver

import (
	"errors"

	"golang.org/x/net/http2"
	"golang.org/x/time/rate"
)

// A connection may send frameRate frames a second that are neither data nor room for data, after
// a burst of frameBurst. That lets a proxy reset and reopen a thousand streams at once.
const (
	frameRate  = 1000
	frameBurst = 4000
)

// reader is the state that only a connection's reading goroutine uses.
type reader struct {
	*conn
	allowance *rate.Limiter
	// taken counts the bytes of data that the peer has not been given back yet.
	taken uint32
}

// read acts on frames until the connection fails.
func (c *conn) read() {
	r := reader{conn: c, allowance: rate.NewLimiter(frameRate, frameBurst)}
	for {
		frame, err := c.frames.ReadFrame()
		if !isFlow(frame) && !r.allowance.Allow() {
			err = http2.ConnectionError(http2.ErrCodeEnhanceYourCalm)
		}
		if err == nil {
			err = r.take(frame)
		}
		if err != nil && !r.survives(err) {
			return
		}
	}
}

// isFlow reports whether a frame, which may be nil, is paced by flow control or needs no work.
func isFlow(frame http2.Frame) bool {
	switch frame := frame.(type) {
	case *http2.DataFrame:
		return len(frame.Data()) > 0
	case *http2.WindowUpdateFrame:
		return true
	default:
		return false
	}
}

// survives tells the peer of an error that is its doing, and reports whether the connection can go on.
func (r *reader) survives(err error) bool {
	if broken, ok := errors.AsType[http2.StreamError](err); ok {
		r.isNew(broken.StreamID)
		r.abort(broken.StreamID)
		r.reset(broken.StreamID, broken.Code)
		return true
	}
	if code, ok := errors.AsType[http2.ConnectionError](err); ok {
		r.dismiss(http2.ErrCode(code))
	} else if errors.Is(err, http2.ErrFrameTooLarge) {
		r.dismiss(http2.ErrCodeFrameSize)
	}
	return false
}

// take ignores frames for streams that have ended, since they may have been on their way.
func (r *reader) take(frame http2.Frame) error {
	switch frame := frame.(type) {
	case *http2.MetaHeadersFrame:
		return r.takeHeaders(frame)
	case *http2.DataFrame:
		return r.takeData(frame)
	case *http2.RSTStreamFrame:
		r.abort(frame.StreamID)
	case *http2.WindowUpdateFrame:
		r.addRoom(frame.StreamID, frame.Increment)
	case *http2.SettingsFrame:
		return r.takeSettings(frame)
	case *http2.PingFrame:
		if !frame.IsAck() {
			r.write(func() error { return r.frames.WritePing(true, frame.Data) })
		}
	case *http2.PushPromiseFrame:
		return http2.ConnectionError(http2.ErrCodeProtocol)
	}
	return nil
}

func (r *reader) takeHeaders(frame *http2.MetaHeadersFrame) error {
	id := frame.StreamID
	if id%2 == 0 {
		return http2.ConnectionError(http2.ErrCodeProtocol)
	}
	if r.isNew(id) {
		if httpStatus, err := vet(frame); err != nil {
			r.writeHeaders(id, true, append(opening(httpStatus), closing(err)...))
			r.reset(id, http2.ErrCodeNo)
			return nil
		}
		s := newStream(r.conn, frame)
		if !r.add(s) {
			return http2.StreamError{StreamID: id, Code: http2.ErrCodeRefusedStream}
		}
		server := r.server
		server.running.Go(func() { s.finish(server.Handle(s)) })
	}
	if s := r.find(id); s != nil && frame.StreamEnded() {
		return s.receive(nil, 0, true)
	}
	return nil
}

func (r *reader) takeData(frame *http2.DataFrame) error {
	// Each stream has a limit of its own, so one that is full must not hold up the others.
	r.giveBack(0, &r.taken, frame.Length)
	if s := r.find(frame.StreamID); s != nil {
		return s.receive(frame.Data(), frame.Length, frame.StreamEnded())
	}
	return nil
}

func (r *reader) takeSettings(frame *http2.SettingsFrame) error {
	if frame.IsAck() {
		return nil
	}
	err := frame.ForeachSetting(func(setting http2.Setting) error {
		if setting.ID == http2.SettingInitialWindowSize {
			r.setFirstRoom(setting.Val)
		}
		return setting.Valid()
	})
	if err == nil {
		r.write(r.frames.WriteSettingsAck)
	}
	return err
}

func (r *reader) abort(id uint32) {
	if s := r.find(id); s != nil {
		s.abort()
	}
}
