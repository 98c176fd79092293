package grpcserver

import (
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
)

func TestABadRequestEndsOnlyItsStream(t *testing.T) {
	for name, c := range map[string]struct {
		send func(*peer)
		want string
	}{
		"no gRPC":      {func(p *peer) { p.open(1, ":method", "GET") }, "status 3"},
		"not POST":     {func(p *peer) { p.open(1, ":method", "PUT", "content-type", "application/grpc") }, "status 13"},
		"a bad header": {func(p *peer) { p.open(1, "Upper", "case") }, "reset PROTOCOL_ERROR"},
		"long headers": {func(p *peer) { p.open(1, "a", strings.Repeat("a", 3000), "b", strings.Repeat("a", 3000)) }, "status 8"},
		"half a message": {func(p *peer) {
			p.open(1)
			must(p.t, p.WriteData(1, true, []byte{0, 0, 0, 0, 2, 7}))
		}, "status 13"},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, echo, func(_ *testing.T, port *port) {
				p := port.peer()
				c.send(p)
				p.want(c.want)
				p.works(3)
			})
		})
	}
}

func TestAFrameThatCannotBeTakenEndsTheConnection(t *testing.T) {
	for name, c := range map[string]struct {
		send func(*peer)
		want string
	}{
		"an even stream": {func(p *peer) { p.open(2) }, "PROTOCOL_ERROR"},
		"a large frame":  {func(p *peer) { _ = p.WriteData(1, false, make([]byte, frameBytes+1)) }, "FRAME_SIZE_ERROR"},
		"a bad setting":  {func(p *peer) { _ = p.WriteSettings(http2.Setting{ID: http2.SettingEnablePush, Val: 2}) }, "PROTOCOL_ERROR"},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, echo, func(_ *testing.T, port *port) {
				p := port.peer()
				c.send(p)
				p.want("away " + c.want)
				p.want("closed")
				port.peer().works(1)
			})
		})
	}
}

func TestAPeerThatSendsTooQuicklyIsSlowedDown(t *testing.T) {
	inBubble(t, echo, func(t *testing.T, port *port) {
		p, start := port.peer(), time.Now()
		for range readRate {
			must(t, p.WriteWindowUpdate(0, 1))
		}
		if p.works(1); time.Since(start).Round(time.Second) != time.Second {
			t.Errorf("twice the reads of a second took %v", time.Since(start))
		}
		start = time.Now()
		for i := range uint32(1000) {
			p.works(3 + 2*i)
		}
		if time.Since(start).Round(time.Second) != 2*time.Second {
			t.Errorf("a thousand streams took %v", time.Since(start))
		}
	})
}

// This test has no bubble, since time in one stands still while a goroutine waits for a lock.
func TestHandlersThatWaitToWriteKeepTheirPlaces(t *testing.T) {
	listener, handled := newPipes(), make(chan struct{}, 4)
	serve(t, listener, nil, time.Hour, func(*Stream) error {
		handled <- struct{}{}
		return nil
	})
	p := listener.peer(t)
	// Nothing is read from here on. One stream writes its status, and three more fill the places.
	p.open(1)
	<-handled
	_, err := p.conn.Read(make([]byte, 1))
	must(t, err)
	for _, id := range []uint32{3, 5, 7} {
		p.open(id)
		<-handled
	}
	p.open(9)
	select {
	case <-handled:
		t.Error("a fourth handler began while three waited")
	case <-time.After(100 * time.Millisecond):
	}
}

func TestAHandlerKeepsItsPlaceAfterAReset(t *testing.T) {
	slowEcho := func(s *Stream) error {
		time.Sleep(time.Second)
		return echo(s)
	}
	inBubble(t, slowEcho, func(t *testing.T, port *port) {
		p := port.peer()
		for _, id := range []uint32{1, 3, 5} {
			p.open(id)
			must(t, p.WriteRSTStream(id, http2.ErrCodeCancel))
		}
		p.open(7)
		p.want("reset REFUSED_STREAM")
		time.Sleep(2 * time.Second)
		p.works(9)
	})
}

func TestAStreamHoldsOneWindowUntilItsHandlerListens(t *testing.T) {
	deaf := func(s *Stream) error {
		<-s.Context().Done()
		return nil
	}
	inBubble(t, deaf, func(t *testing.T, port *port) {
		p := port.peer()
		p.open(1)
		for range 4 {
			must(t, p.WriteData(1, false, make([]byte, frameBytes)))
		}
		p.want("reset FLOW_CONTROL_ERROR")
	})
}

func TestEveryStreamMayFillItsWindowAtOnce(t *testing.T) {
	inBubble(t, echo, func(t *testing.T, port *port) {
		p := port.peer()
		must(t, p.WritePing(false, [8]byte{}))
		var streams, window uint32 = 0, windowBytes
		for answered := false; !answered; {
			frame, err := p.ReadFrame()
			must(t, err)
			switch frame := frame.(type) {
			case *http2.SettingsFrame:
				limit, _ := frame.Value(http2.SettingMaxConcurrentStreams)
				streams = max(streams, limit)
			case *http2.WindowUpdateFrame:
				window += frame.Increment
			case *http2.PingFrame:
				answered = true
			}
		}
		if window < streams*(windowBytes+maxMessageBytes) {
			t.Errorf("%d streams share a window of %d bytes", streams, window)
		}
	})
}

func TestALargeMessageGetsItsWholeWindowOnceItHasBegun(t *testing.T) {
	inBubble(t, echo, func(t *testing.T, port *port) {
		p, data := port.peer(), make([]byte, frameBytes)
		p.open(1)
		binary.BigEndian.PutUint32(data[1:], maxMessageBytes)
		must(t, p.WriteData(1, false, data))
		for window := uint32(windowBytes); window < prefixBytes+maxMessageBytes; {
			frame, err := p.ReadFrame()
			must(t, err)
			if update, ok := frame.(*http2.WindowUpdateFrame); ok && update.StreamID == 1 {
				window += update.Increment
			}
		}
	})
}

func TestPaddingIsAcknowledged(t *testing.T) {
	inBubble(t, echo, func(t *testing.T, port *port) {
		p := port.peer()
		p.open(1)
		synctest.Wait()
		for range 1000 {
			must(t, p.WriteDataPadded(1, false, []byte{0, 0, 0, 0, 0}, make([]byte, 250)))
		}
		given := map[uint32]int{0: windowBytes - connectionWindowBytes, 1: -maxMessageBytes}
		for given[0] < 1000*256-windowBytes || given[1] < 1000*256-windowBytes {
			frame, err := p.ReadFrame()
			must(t, err)
			if update, ok := frame.(*http2.WindowUpdateFrame); ok {
				given[update.StreamID] += int(update.Increment)
			}
		}
	})
}

func TestAnAnswerWaitsForItsWindowButNotForever(t *testing.T) {
	inBubble(t, func(s *Stream) error { return s.Send(make([]byte, 95)) }, func(t *testing.T, port *port) {
		p := port.peer(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 10})
		p.open(1)
		synctest.Wait()
		must(t, errors.Join(p.WriteWindowUpdate(1, 20), p.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 50})))
		start, received := time.Now(), 0
		for ended := false; !ended; {
			frame, err := p.ReadFrame()
			must(t, err)
			switch frame := frame.(type) {
			case *http2.DataFrame:
				received += len(frame.Data())
			case *http2.PingFrame:
				must(t, p.WritePing(true, frame.Data))
			case *http2.MetaHeadersFrame:
				ended = frame.StreamEnded()
			}
		}
		if received != 70 || time.Since(start) != patience {
			t.Errorf("%d bytes came, and the end after %v", received, time.Since(start))
		}
	})
}

func TestAPeerThatDoesNothingIsDropped(t *testing.T) {
	for name, c := range map[string]struct {
		act   func(*port) io.Reader
		after time.Duration
	}{
		"no preface": {func(port *port) io.Reader {
			conn, _ := port.listener.Dial()
			return conn
		}, patience},
		"another protocol": {func(port *port) io.Reader {
			conn, _ := port.listener.Dial()
			_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: pilot-status\r\n\r\n")
			return conn
		}, 0},
		"silence in a frame": {func(port *port) io.Reader {
			p := port.peer()
			p.open(1)
			_, _ = p.conn.Write([]byte{0, 0})
			return p.conn
		}, 2 * keepalive},
		"pings after its last stream": {func(port *port) io.Reader {
			p := port.peer()
			p.works(1)
			go func() {
				for p.WritePing(false, [8]byte{}) == nil {
					select {
					case <-time.After(7 * time.Second):
					case <-port.t.Context().Done():
						return
					}
				}
			}()
			return p.conn
		}, patience},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, echo, func(t *testing.T, port *port) {
				start := time.Now()
				if _, _ = io.Copy(io.Discard, c.act(port)); time.Since(start) != c.after {
					t.Errorf("dropped after %v, want %v", time.Since(start), c.after)
				}
			})
		})
	}
}

func TestAPeerThatStopsReadingIsDropped(t *testing.T) {
	var failedAt time.Time
	inBubble(t, func(s *Stream) error {
		if s.Send(make([]byte, 4<<20)) == nil {
			t.Error("a message that nobody read was sent")
		}
		failedAt = time.Now()
		return nil
	}, func(t *testing.T, port *port) {
		p, start := port.peer(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 30}), time.Now()
		must(t, p.WriteWindowUpdate(0, 1<<30))
		p.open(1)
		time.Sleep(patience)
		if synctest.Wait(); failedAt.Sub(start) != keepalive {
			t.Errorf("sending failed after %v", failedAt.Sub(start))
		}
	})
}

func TestTheLongestStatusFitsTheBufferOfAProxy(t *testing.T) {
	inBubble(t, func(*Stream) error { return errors.New(strings.Repeat("»", frameBytes)) }, func(_ *testing.T, port *port) {
		p := port.peer()
		p.SetMaxReadFrameSize(4<<10 - 256) // nginx has 4 KiB, also for the frames that come before.
		p.open(1)
		p.want("status 2")
	})
}
