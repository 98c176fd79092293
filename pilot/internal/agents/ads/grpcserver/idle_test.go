package grpcserver

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

const delay = time.Millisecond

// distant is a connection on which what is read comes late.
type distant struct{ net.Conn }

func (d distant) Read(into []byte) (int, error) {
	defer time.Sleep(delay)
	return d.Conn.Read(into)
}

func TestACallThatCrossesTheIdleDismissalIsServedOnce(t *testing.T) {
	for _, offset := range []time.Duration{-delay / 2, 0, delay / 2, 2 * delay} {
		t.Run(offset.String(), func(t *testing.T) {
			handled := make(chan struct{}, 2)
			inBubble(t, func(s *Stream) error {
				handled <- struct{}{}
				return echo(s)
			}, func(t *testing.T, port *port) {
				conn, err := grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
					grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
						conn, err := port.listener.DialContext(ctx)
						return distant{conn}, err
					}))
				must(t, err)
				defer time.Sleep(time.Second) // The last read has to end within the bubble.
				defer conn.Close()
				conn.Connect()
				time.Sleep(patience + offset)
				must(t, conn.Invoke(t.Context(), "/test/Call", wrapperspb.Bytes(nil), &wrapperspb.BytesValue{}))
				if len(handled) != 1 {
					t.Errorf("the call was served %d times", len(handled))
				}
			})
		})
	}
}

func TestAStreamThatComesWhileTheDismissalIsWrittenMayBeBegunAgain(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		listener := newPipes()
		serve(t, listener, nil, time.Hour, func(*Stream) error {
			t.Error("a stream that the peer will begin again got a handler")
			return nil
		})
		p := listener.peer(t)
		// A pipe holds the dismissal up until it is read.
		time.Sleep(patience)
		synctest.Wait()
		p.open(1)
		frame, err := p.ReadFrame()
		must(t, err)
		if away, ok := frame.(*http2.GoAwayFrame); !ok || away.ErrCode != http2.ErrCodeNo || away.LastStreamID != 0 {
			t.Errorf("got %v, want a GOAWAY that names no stream as served", frame)
		}
	})
}
