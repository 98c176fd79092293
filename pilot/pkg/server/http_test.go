package server

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

func TestARequestThatStallsIsClosedAndAnAnswerThatStreamsIsNot(t *testing.T) {
	const streamFor = time.Hour
	for name, c := range map[string]struct {
		request string
		lasts   time.Duration
	}{
		"stalled headers": {"GET / HTTP/1.1\r\n", httpReadTimeout},
		"stalled body":    {"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\nshort", httpReadTimeout},
		"stream":          {"GET /stream HTTP/1.0\r\n\r\n", streamFor},
	} {
		t.Run(name, func(t *testing.T) {
			faketime.Test(t, func(t *testing.T) {
				handler := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/stream" {
						ctx, cancel := context.WithTimeout(r.Context(), streamFor)
						defer cancel()
						<-ctx.Done()
					}
				})
				listener := bufconn.Listen(1 << 10)
				go func() { _ = serveUntilDone(t.Context(), listener, handler, slog.New(slog.DiscardHandler)) }()
				conn, err := listener.Dial()
				if err != nil {
					t.Fatal(err)
				}
				started := time.Now()
				_, _ = io.Copy(conn, strings.NewReader(c.request))
				_, _ = io.Copy(io.Discard, conn)
				if lasted := time.Since(started).Truncate(time.Second); lasted != c.lasts {
					t.Errorf("the connection lasted %v, want %v", lasted, c.lasts)
				}
			})
		})
	}
}
