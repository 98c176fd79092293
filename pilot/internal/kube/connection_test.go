package kube

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"go.uber.org/atomic"
	"google.golang.org/grpc/test/bufconn"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

// lossyConn loses what is written to it once lost is set.
type lossyConn struct {
	net.Conn
	lost atomic.Bool
}

func (c *lossyConn) Write(data []byte) (int, error) {
	if c.lost.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func TestAConnectionThatLeadsNowhereIsReplacedWithinTenSeconds(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		listener := bufconn.Listen(1 << 16)
		server := &httptest.Server{Listener: listener, EnableHTTP2: true, Config: &http.Server{
			Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), ReadHeaderTimeout: time.Minute,
		}}
		server.StartTLS()
		defer server.Close()
		var last atomic.Pointer[lossyConn]
		c, err := New(&rest.Config{
			Host: "https://127.0.0.1:1", TLSClientConfig: rest.TLSClientConfig{Insecure: true},
			Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
				conn, err := listener.DialContext(ctx)
				last.Store(&lossyConn{Conn: conn})
				return last.Load(), err
			},
		}, nil, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		defer utilnet.CloseIdleConnectionsFor(c.HTTP.Transport)
		ask := func() error { _, err := c.raw.Get().AbsPath("/readyz").MaxRetries(0).DoRaw(t.Context()); return err }
		if err := ask(); err != nil {
			t.Fatal(err)
		}
		last.Load().lost.Store(true)
		start := time.Now()
		if first, second := ask(), ask(); first == nil || second != nil || time.Since(start) > 10*time.Second {
			t.Errorf("got %v and then %v after %v, want a failure and a success within 10 s", first, second, time.Since(start))
		}
	})
}
