package grpcserver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func TestMessagesOfAnySizeArriveWholeInBothDirections(t *testing.T) {
	lateEcho := func(s *Stream) error {
		time.Sleep(time.Second) // The caller fills its window meanwhile.
		return echo(s)
	}
	inBubble(t, lateEcho, func(t *testing.T, p *port) {
		conn := p.client()
		var calls sync.WaitGroup
		for seed := range byte(8) { // These are more than one connection may have at once.
			calls.Go(func() {
				source := rand.NewChaCha8([32]byte{seed})
				stream := call(t.Context(), t, conn)
				var sent [][]byte
				for range 12 {
					message := make([]byte, rand.New(source).IntN(1<<rand.New(source).IntN(18)))
					_, _ = source.Read(message)
					sent = append(sent, message)
					_ = stream.SendMsg(wrapperspb.Bytes(message)) // RecvMsg tells why a send failed.
				}
				_ = stream.CloseSend()
				var got wrapperspb.BytesValue
				for _, want := range sent {
					if err := stream.RecvMsg(&got); err != nil || !bytes.Equal(got.GetValue(), want) {
						t.Errorf("seed %d: got %d bytes (%v), want %d", seed, len(got.GetValue()), err, len(want))
					}
				}
				if err := stream.RecvMsg(&got); !errors.Is(err, io.EOF) {
					t.Errorf("seed %d: the stream ended with %v", seed, err)
				}
			})
		}
		calls.Wait()
	})
}

func TestACallerGetsTheHandlersStatus(t *testing.T) {
	long := strings.Repeat("\x01", maxStatusBytes)
	for _, c := range []struct {
		returned error
		code     codes.Code
		message  string
	}{
		{status.Error(codes.Aborted, "100% sûr\r\n+ a/b"), codes.Aborted, "100% sûr\r\n+ a/b"},
		{status.Error(codes.Aborted, long+"more"), codes.Aborted, long},
		{errors.New("plain"), codes.Unknown, "plain"},
		{context.Canceled, codes.Canceled, "context canceled"},
	} {
		inBubble(t, func(*Stream) error { return c.returned }, func(t *testing.T, p *port) {
			got := status.Convert(call(t.Context(), t, p.client()).RecvMsg(&wrapperspb.BytesValue{}))
			if got.Code() != c.code || got.Message() != c.message {
				t.Errorf("got %v %.40q, want %v %.40q", got.Code(), got.Message(), c.code, c.message)
			}
		})
	}
}

func TestAHandlerKnowsTheRequestAndWhenItsCallerHasGone(t *testing.T) {
	for name, leave := range map[string]func(context.CancelFunc, *grpc.ClientConn){
		"it cancels":  func(cancel context.CancelFunc, _ *grpc.ClientConn) { cancel() },
		"it hangs up": func(_ context.CancelFunc, conn *grpc.ClientConn) { conn.Close() },
	} {
		var ended []codes.Code
		inBubble(t, func(s *Stream) error {
			if s.Method != "/test/Call" || !slices.Equal(s.Authorization, []string{"a", "b"}) {
				t.Errorf("the request is %q with %q", s.Method, s.Authorization)
			}
			err := echo(s)
			<-s.Context().Done()
			ended = []codes.Code{status.Code(err), status.Code(s.Send(nil))}
			return nil
		}, func(t *testing.T, p *port) {
			ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(t.Context(), "authorization", "a", "authorization", "b"))
			defer cancel()
			conn := p.client()
			call(ctx, t, conn)
			time.Sleep(time.Hour) // A caller that answers pings may stay.
			if ended != nil {
				t.Fatal("a quiet caller was dropped")
			}
			leave(cancel, conn)
			synctest.Wait()
			if !slices.Equal(ended, []codes.Code{codes.Canceled, codes.Canceled}) {
				t.Errorf("%s: listening and sending ended with %v", name, ended)
			}
		})
	}
}

func TestAMessageThatCannotBeTakenEndsOnlyItsStream(t *testing.T) {
	inBubble(t, echo, func(t *testing.T, p *port) {
		conn := p.client()
		bystander := call(t.Context(), t, conn)
		for want, stream := range map[codes.Code]grpc.ClientStream{
			codes.ResourceExhausted: call(t.Context(), t, conn),
			codes.Unimplemented:     call(t.Context(), t, conn, grpc.UseCompressor(gzip.Name)),
		} {
			_ = stream.SendMsg(wrapperspb.Bytes(make([]byte, 256<<10))) // RecvMsg tells why a send failed.
			if err := stream.RecvMsg(&wrapperspb.BytesValue{}); status.Code(err) != want {
				t.Errorf("got %v, want %v", err, want)
			}
		}
		must(t, errors.Join(bystander.SendMsg(wrapperspb.Bytes(nil)), bystander.CloseSend(), bystander.RecvMsg(&wrapperspb.BytesValue{})))
	})
}
