package http

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/socket"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

// drainTime is how long a body that decides nothing is waited for.
const drainTime = 100 * time.Millisecond

// inTheClear makes one request on a new connection without TLS.
func (a attempt) inTheClear(ctx context.Context, h *hop) answer {
	pool := dial.State[bufferPool](a.Prober)
	b := pool.get()
	defer pool.put(b)
	b.request = a.appendRequest(b.request[:0], h)
	conn, err := a.Connect(ctx, h.to, false, b.request)
	if err != nil {
		return answer{Finding: a.Judge(err)}
	}
	ans := a.receiveHTTP1(conn, h, b)
	a.keepOrRelease(conn, h, ans)
	return ans
}

// exchangeHTTP1 makes one request on a connection that is up.
func (a attempt) exchangeHTTP1(conn net.Conn, h *hop) answer {
	pool := dial.State[bufferPool](a.Prober)
	b := pool.get()
	defer pool.put(b)
	b.request = a.appendRequest(b.request[:0], h)
	if _, err := conn.Write(b.request); err != nil {
		return answer{Finding: a.Judge(err)}
	}
	return a.receiveHTTP1(conn, h, b)
}

func (a attempt) appendRequest(out []byte, h *hop) []byte {
	out = append(append(out, h.method...), ' ')
	out = append(append(out, h.target...), " HTTP/1.1\r\nHost: "...)
	out = a.appendHost(out, h)
	for _, sent := range h.headers {
		out = append(append(out, "\r\n"...), sent.name...)
		out = append(append(out, ": "...), sent.value...)
	}
	if h.needsLength() {
		out = strconv.AppendInt(append(out, "\r\nContent-Length: "...), int64(len(h.body)), 10)
	}
	switch {
	case h.states("Connection"):
	case h.keep:
		out = append(out, "\r\nConnection: keep-alive"...)
	default:
		out = append(out, "\r\nConnection: close"...)
	}
	return append(append(out, "\r\n\r\n"...), h.body...)
}

// needsLength reports whether Content-Length must be added. Servers refuse a POST without one, even if it is empty.
func (h *hop) needsLength() bool {
	return (h.body != "" || h.method == http.MethodPost || h.method == http.MethodPut || h.method == http.MethodPatch) && !h.states("Content-Length")
}

func (a attempt) receiveHTTP1(conn net.Conn, h *hop, b *buffers) answer {
	defer a.Spent(&a.Timings.Reply, a.StepStart())
	var seen *strings.Builder
	b.reply.Reset(conn)
	if a.Inspected {
		seen = &strings.Builder{}
		b.reply.Reset(io.TeeReader(conn, seen))
	}
	head, err := wire.ReadHead(b.reply, h.method)
	if err != nil {
		ans := answer{Finding: a.Judge(err)}
		if seen != nil {
			ans.Reply = seen.String()
		}
		return ans
	}
	var shown string
	if seen != nil {
		shown = seen.String()[:seen.Len()-b.reply.Buffered()]
	}
	if head.Status == http.StatusForbidden && a.ThroughSidecar() && isDenial(h.method, head, b.reply) {
		return answer{Finding: dial.Denied()}
	}
	ans := a.judgeHead(h, head.Status, head.Location)
	// The usual reply has come whole, and costs no allocation.
	if !a.Inspected && !ans.turnsOnBody && head.BodyIsBuffered(b.reply) {
		ans.reusable = head.KeepAlive && head.Length == int64(b.reply.Buffered())
		return ans
	}
	deadline := a.Deadline
	hurry := func() {
		if soon := time.Now().Add(drainTime); soon.Before(deadline) {
			_ = conn.SetReadDeadline(soon)
		}
	}
	body := head.Body(b.reply)
	a.readBody(&ans, body, head.Encoding, hurry)
	// Closing with the body unread would reset the connection, which servers log.
	hurry()
	ans.reusable = wire.Drain(body) && head.KeepAlive && b.reply.Buffered() == 0
	ans.Reply = shown + ans.Reply
	return ans
}

// isDenial reports whether a 403 is the sidecar's own. One without a body is taken to be.
func isDenial(method string, head wire.Head, reply *bufio.Reader) bool {
	if head.Length != int64(len(dial.DenialText)) {
		return method == http.MethodHead
	}
	body, _ := reply.Peek(len(dial.DenialText)) // A short one differs.
	return string(body) == dial.DenialText
}

// worthKeeping reports whether the next attempt could repeat the hop on the same connection.
func (ans *answer) worthKeeping(h *hop) bool {
	return h.keep && ans.reusable && !ans.followed && ans.Outcome == health.Passed
}

func (a attempt) keepOrRelease(conn net.Conn, h *hop, ans answer) {
	if !ans.worthKeeping(h) || !a.KeepLink(&http1Link{conn: conn, hop: *h}) {
		socket.Release(conn)
	}
}

// http1Link is an HTTP/1 connection that the server has agreed to keep.
type http1Link struct {
	conn net.Conn
	hop  hop
}

func (l *http1Link) Probe(ctx context.Context, base *dial.Attempt) (f dial.Finding, again bool) {
	a := attempt{base}
	h := l.hop
	ans := a.exchangeHTTP1(l.conn, &h)
	return a.withRole(ctx, l.hop, ans.Finding), ans.reusable
}

func (l *http1Link) Release() { socket.Release(l.conn) }

// buffers is the memory of one HTTP/1 exchange.
type buffers struct {
	request []byte
	reply   *bufio.Reader
}

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) get() *buffers {
	if b, ok := p.pool.Get().(*buffers); ok {
		return b
	}
	return &buffers{request: make([]byte, 0, 256), reply: bufio.NewReaderSize(nil, 2<<10)}
}

func (p *bufferPool) put(b *buffers) {
	b.reply.Reset(nil)
	p.pool.Put(b)
}
