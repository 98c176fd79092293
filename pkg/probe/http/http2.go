package http

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

// overHTTP2 makes one request on a TLS connection whose server chose HTTP/2, and closes or keeps the connection.
func (a attempt) overHTTP2(ctx context.Context, conn net.Conn, h *hop) answer {
	l := &http2Link{LibraryConn: dial.NewLibraryConn(conn), hop: *h}
	transport := &http.Transport{
		DialContext:            func(ctx context.Context, _, address string) (net.Conn, error) { return l.Take(ctx, address) },
		Protocols:              &http.Protocols{},
		DisableCompression:     true,
		MaxResponseHeaderBytes: wire.MaxHead,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10, MaxReadFrameSize: 16 << 10},
	}
	transport.Protocols.SetUnencryptedHTTP2(true) // TLS is up already
	var err error
	l.client, err = transport.NewClientConn(context.WithoutCancel(ctx), "http", h.to.String())
	if err != nil {
		_ = conn.Close()
		return answer{Finding: a.Judge(err)}
	}
	ans := l.exchange(ctx, a, h)
	if !ans.worthKeeping(h) || !a.KeepLink(l) {
		l.Release()
	}
	return ans
}

// http2Link is an HTTP/2 client on one connection.
type http2Link struct {
	*dial.LibraryConn
	client *http.ClientConn
	hop    hop
}

func (l *http2Link) Probe(ctx context.Context, base *dial.Attempt) (f dial.Finding, again bool) {
	a := attempt{base}
	h := l.hop
	return a.withRole(ctx, l.hop, l.exchange(ctx, a, &h).Finding), true
}

func (l *http2Link) Release() {
	_ = l.client.Close()
	_ = l.Close()
}

func (l *http2Link) exchange(ctx context.Context, a attempt, h *hop) answer {
	defer a.Spent(&a.Timings.Reply, a.StepStart())
	ctx, cancel := context.WithDeadline(ctx, a.Deadline)
	defer cancel()
	l.BytesRead.Store(0)
	request, err := http.NewRequestWithContext(ctx, h.method, "https://"+h.to.String()+h.target, strings.NewReader(h.body))
	if err != nil {
		return answer{Finding: dial.Failed(health.BadResponse, "the path cannot be sent over HTTP/2")}
	}
	request.Host = string(a.appendHost(nil, h))
	request.Header["User-Agent"] = nil // no default of the library's
	for _, sent := range h.headers {
		if sent.name != "Connection" && sent.name != "Upgrade" {
			request.Header.Add(sent.name, sent.value)
		}
	}
	reply, err := l.client.RoundTrip(request)
	if err != nil {
		if cause := l.ReadErr.Load(); cause != nil && !dial.IsTimeout(err) {
			err = cause
		}
		return answer{Finding: a.Judge(err)}
	}
	defer reply.Body.Close()
	ans := a.judgeHead(h, reply.StatusCode, reply.Header.Get("Location"))
	a.readBody(&ans, reply.Body, reply.Header.Get("Content-Encoding"), func() { time.AfterFunc(drainTime, cancel) })
	ans.reusable = true
	if a.Inspected {
		var head strings.Builder
		_, _ = io.WriteString(&head, "HTTP/2 "+reply.Status+"\r\n")
		_ = reply.Header.Write(&head)
		ans.Reply = head.String() + "\r\n" + ans.Reply
	}
	return ans
}
