package probe

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

// overHTTP2 makes one request on a TLS connection whose server chose HTTP/2, and closes or keeps the connection.
func (a *attempt) overHTTP2(ctx context.Context, conn net.Conn, h *hop) answer {
	l := &http2Link{loan: lend(conn), hop: *h}
	transport := &http.Transport{
		DialContext:            func(ctx context.Context, _, address string) (net.Conn, error) { return l.take(ctx, address) },
		Protocols:              &http.Protocols{},
		DisableCompression:     true,
		MaxResponseHeaderBytes: wire.MaxHead,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10, MaxReadFrameSize: 16 << 10},
	}
	transport.Protocols.SetUnencryptedHTTP2(true) // TLS is up already
	var err error
	if l.client, err = transport.NewClientConn(context.WithoutCancel(ctx), "http", h.to.String()); err != nil {
		_ = conn.Close()
		return answer{finding: a.judge("", err)}
	}
	ans := l.exchange(ctx, a, h)
	if !ans.worthKeeping(h) || !a.keep(l) {
		l.close()
	}
	return ans
}

// http2Link is an HTTP/2 client on one connection.
type http2Link struct {
	*loan
	client *http.ClientConn
	hop    hop
}

func (l *http2Link) probe(ctx context.Context, a *attempt) (f finding, again bool) {
	h := l.hop
	return a.withRole(ctx, l.hop, l.exchange(ctx, a, &h).finding), true
}

func (l *http2Link) close() {
	_ = l.client.Close()
	_ = l.Close()
}

func (l *http2Link) exchange(ctx context.Context, a *attempt, h *hop) answer {
	defer a.spent(&a.timings.Reply, a.now())
	ctx, cancel := context.WithDeadline(ctx, a.deadline)
	defer cancel()
	l.read.Store(0)
	request, err := http.NewRequestWithContext(ctx, h.method, "https://"+h.to.String()+h.target, strings.NewReader(h.body))
	if err != nil {
		return answer{finding: failed(health.BadResponse, "the path cannot be sent over HTTP/2")}
	}
	request.Host = string(a.appendHost(nil, h))
	request.Header["User-Agent"] = nil // no default of the library's
	for name, value := range h.sent() {
		if name != "Connection" && name != "Upgrade" {
			request.Header.Add(name, value)
		}
	}
	reply, err := l.client.RoundTrip(request)
	if err != nil {
		if cause := l.readErr.Load(); cause != nil && !isTimeout(err) {
			err = cause
		}
		return answer{finding: a.judge("", err)}
	}
	defer reply.Body.Close()
	ans := a.judgeHead(h, reply.StatusCode, reply.Header.Get("Location"))
	a.readBody(&ans, reply.Body, reply.Header.Get("Content-Encoding"), func() { time.AfterFunc(drainTime, cancel) })
	if ans.reusable = true; a.inspected {
		var head strings.Builder
		_, _ = io.WriteString(&head, "HTTP/2 "+reply.Status+"\r\n")
		_ = reply.Header.Write(&head)
		ans.reply = head.String() + "\r\n" + ans.reply
	}
	return ans
}
