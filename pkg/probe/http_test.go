package probe

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/health"
)

const getApp = patient + "httpGet: {port: app}\n"

// afterRequest reads a request, so that closing later is not a reset.
func afterRequest(then func(net.Conn)) func(net.Conn) {
	return func(conn net.Conn) {
		if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			then(conn)
		}
	}
}

func TestHTTPRepliesAreJudgedByStatusAndBody(t *testing.T) {
	const okHead = "HTTP/1.1 200 OK\r\n"
	eachDialer(t, func(t *testing.T, p *Prober) {
		for _, c := range []struct {
			reply, fields string
			reason        health.Reason
			text          string
		}{
			{okHead + "Content-Length: 2\r\n\r\nok", "", health.ProbeSucceeded, "/ succeeded"},
			{"HTTP/1.0 204\n\n", "", health.ProbeSucceeded, ""},
			{"HTTP/1.1 399 Odd\r\n\r\n", "", health.ProbeSucceeded, ""},
			{"HTTP/1.1 302 Found\r\n\r\n", "", health.ProbeSucceeded, ""},
			{"HTTP/1.1 103 Early Hints\r\nLink: a\r\n\r\n" + okHead + "\r\n", "", health.ProbeSucceeded, ""},
			{okHead + "Set-Cookie: " + strings.Repeat("a", 20000) + "\r\n\r\n", "", health.ProbeSucceeded, ""},
			{"HTTP/1.1 400 " + secret + "\r\n\r\n", "", health.BadStatus, "status 400"},
			{"HTTP/1.1 503 Busy\r\n\r\n" + secret, "", health.BadStatus, "status 503"},
			{"HTTP/1.1 101 Switching Protocols\r\n\r\n", "", health.BadStatus, "status 101"},
			{"HTTP/1.1 401 No\r\n\r\n", "expect: {status: [2xx, 401-403]}", health.ProbeSucceeded, ""},
			{"HTTP/1.1 204 None\r\n\r\n", "expect: {status: 200.0}", health.BadStatus, "status 204"},
			{okHead + "\r\n" + `{"state":"ok"}`, `expect: {body: '"ok"'}`, health.ProbeSucceeded, ""},
			{okHead + "transfer-encoding: Chunked\r\n\r\n3\r\nrea\r\n2\r\ndy\r\n0\r\n\r\n", "expect: {body: ready}", health.ProbeSucceeded, ""},
			{okHead + "X: ready\r\n\r\n" + secret, "expect: {body: ready}", health.BadResponse, "lacks the expected text"},
			{okHead + "Content-Length: 2\r\n\r\nready", "expect: {body: ready}", health.BadResponse, "lacks"},
			{okHead + "\r\n" + strings.Repeat(" ", 256<<10) + "ready", "expect: {body: ready}", health.BadResponse, "lacks"},
			{"SSH-2.0-" + secret, "", health.BadResponse, "not HTTP"},
			{okHead + "Cut: of", "", health.BadResponse, "closed before a complete reply"},
			{"", "", health.BadResponse, "closed before a complete reply"},
		} {
			server := serveTCP(t, anyPort, afterRequest(func(conn net.Conn) { _, _ = io.WriteString(conn, c.reply) }))
			expect(t, p.Probe(t.Context(), aim(t, getApp+c.fields, server)), c.reason, c.text)
		}
		expect(t, p.Probe(t.Context(), aim(t, getApp, closedPort(t))), health.ConnectionRefused, "connection refused")
	})
}

func TestTheRequestIsKubeletsOnBothIPFamilies(t *testing.T) {
	type seen struct {
		Host, URI string
		Header    http.Header
	}
	eachDialer(t, func(t *testing.T, p *Prober) {
		for _, address := range []string{anyPort, "[::1]:0"} {
			requests := make(chan seen, 1)
			server := serveHTTP(t, address, func(_ http.ResponseWriter, r *http.Request) { requests <- seen{r.Host, r.RequestURI, r.Header} })
			for fields, want := range map[string]seen{
				"path: 'a?b=c d'": {server.String(), "/a?b=c%20d", http.Header{"User-Agent": {"pilot-status"}, "Accept": {"*/*"}, "Connection": {"close"}}},
				"httpHeaders: [{name: hOsT, value: pay}, {name: accept}, {name: user-agent, value: me}, {name: x, value: 1}, {name: X, value: 2}]": {
					"pay", "/", http.Header{"User-Agent": {"me"}, "X": {"1", "2"}, "Connection": {"close"}},
				},
			} {
				expect(t, p.Probe(t.Context(), aim(t, patient+"httpGet: {port: app, "+fields+"}", server)), health.ProbeSucceeded, "")
				if diff := cmp.Diff(want, <-requests); diff != "" {
					t.Error(diff)
				}
			}
		}
	})
}

func TestRedirectsAreFollowedOnlyOnTheSameHost(t *testing.T) {
	eachDialer(t, func(t *testing.T, p *Prober) {
		var contacted atomic.Bool
		other := serveTCP(t, anyPort, func(net.Conn) { contacted.Store(true) })
		secure := serveHTTPS(t, newAuthority(t).serverConfig(t, "a"), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
		server := serveHTTP(t, anyPort, func(w http.ResponseWriter, r *http.Request) {
			if left, err := strconv.Atoi(r.URL.Path[1:]); err == nil && left > 0 {
				http.Redirect(w, r, strconv.Itoa(left-1), http.StatusTemporaryRedirect)
			} else if to := r.URL.Query().Get("to"); to != "" {
				w.Header().Set("Location", to)
				w.WriteHeader(http.StatusFound)
			}
		})
		p.Policy = Policy{Allow: prefixes("127.0.0.1/32")}
		elsewhere := fmt.Sprintf("?to=http://localhost:%d/%s", other.Port(), secret)
		for _, c := range []struct {
			path, fields string
			reason       health.Reason
			text         string
		}{
			{"9", "expect: {status: 200}", health.ProbeSucceeded, ""},
			{"10", "", health.BadResponse, "more than 9 redirects"},
			{"10", "expect: {status: 307}", health.ProbeSucceeded, ""},
			{"?to=https://" + secure.String(), "", health.BadStatus, "status 418"},
			{elsewhere, "", health.ProbeSucceeded, "a redirect to another host was not followed"},
			{elsewhere, "expect: {status: 2xx}", health.BadStatus, "status 302 (a redirect to another host was not followed)"},
			{fmt.Sprintf("?to=http://127.0.0.2:%d/", other.Port()), "", health.AddressNotAllowed, "a redirect leads to"},
			{"?to=ftp://127.0.0.1/", "", health.BadResponse, "malformed location"},
			{"?to=http://127.0.0.1:99999/", "", health.BadResponse, "malformed location"},
		} {
			expect(t, p.Probe(t.Context(), aim(t, patient+"httpGet: {port: app, path: '"+c.path+"'}\n"+c.fields, server)), c.reason, c.text)
		}
		if contacted.Load() {
			t.Error("the other host was contacted")
		}
	})
}

// endless sends start, and then piece for ever.
func endless(start, piece string, pause time.Duration) func(net.Conn) {
	return func(conn net.Conn) {
		for _, err := io.WriteString(conn, start); err == nil; _, err = io.WriteString(conn, piece) {
			time.Sleep(pause)
		}
	}
}

func TestATargetThatNeverStopsCostsBoundedTime(t *testing.T) {
	const (
		status = "HTTP/1.1 200 OK\r\n"
		drip   = 50 * time.Millisecond
		hasty  = "httpGet: {port: app}\n"
	)
	block := strings.Repeat("a", 4096)
	eachDialer(t, func(t *testing.T, p *Prober) {
		var running sync.WaitGroup
		for _, c := range []struct {
			probe  string
			server func(net.Conn)
			reason health.Reason
			text   string
		}{
			{getApp, endless(status, "A: "+block+"\r\n", 0), health.BadResponse, "longer than 300 KiB"},
			{getApp, endless(status+"A: ", block, 0), health.BadResponse, "longer than 300 KiB"},
			{getApp, endless("", strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 100), 0), health.BadResponse, "longer than 300 KiB"},
			{getApp, endless(status+"\r\n", block, 0), health.ProbeSucceeded, ""},
			{getApp + "expect: {body: b}", endless(status+"\r\n", block, 0), health.BadResponse, "lacks"},
			{getApp, endless(status+"\r\n", "a", drip), health.ProbeSucceeded, ""},
			{hasty, endless(status, "a", drip), health.Timeout, "within 1s"},
			{hasty, silent, health.Timeout, "within 1s"},
			{hasty + "tls: true", silent, health.Timeout, "within 1s"},
			{"grpc://:app", silent, health.Timeout, "within 1s"},
			{"postgres://:app", endless("N\x00\x00\x10\x00", "a", drip), health.Timeout, "within 1s"},
			{"mysql://:app", endless("\x00\x10\x00\x00", "a", drip), health.Timeout, "within 1s"},
			{"redis://:app", endless("+", "a", drip), health.Timeout, "within 1s"},
			{patient + "grpc: {port: app}", endless("", block, 0), health.BadResponse, ""},
			{patient + "postgres: {port: app}", endless("", "N\x00\x00\x00\x04", 0), health.BadResponse, ""},
			{patient + "mysql: {port: app}", endless("", block, 0), health.BadResponse, ""},
			{patient + "redis: {port: app}", endless("", block, 0), health.BadResponse, ""},
			{patient + "tcpSocket: {port: app, expect: b}", endless("", block, 0), health.BadResponse, ""},
		} {
			check := aim(t, c.probe, serveTCP(t, anyPort, c.server))
			running.Go(func() {
				result := p.Probe(t.Context(), check)
				if expect(t, result, c.reason, c.text); result.Latency > 20*time.Second {
					t.Errorf("%s took %s", check, result.Latency)
				}
			})
		}
		running.Wait()
	})
}

func TestCancellingIsPromptAndNoEvidence(t *testing.T) {
	eachDialer(t, func(t *testing.T, p *Prober) {
		for _, method := range []string{"httpGet", "grpc", "postgres", "mysql", "redis", "tls: true\ntcpSocket"} {
			ctx, cancel := context.WithCancel(t.Context())
			check := aim(t, "timeoutSeconds: 3600\n"+method+": {port: app}", serveTCP(t, anyPort, func(conn net.Conn) {
				cancel()
				silent(conn)
			}))
			expect(t, p.Probe(ctx, check), health.ProberOverloaded, "cancelled")
			expect(t, p.Probe(ctx, check), health.ProberOverloaded, "cancelled")
			cancel()
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		expect(t, p.Probe(ctx, aim(t, patient+"grpc: {port: app}", serveTCP(t, anyPort, silent))), health.ProberOverloaded, "cancelled")
	})
}

func TestConcurrentProbesGetTheirOwnReplies(t *testing.T) {
	eachDialer(t, func(t *testing.T, p *Prober) {
		server := serveHTTP(t, anyPort, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) })
		var running sync.WaitGroup
		for i := range 50 {
			check := aim(t, fmt.Sprintf("%shttpGet: {port: app, path: /%[2]d/}\nexpect: {body: /%[2]d/}", patient, i), server)
			running.Go(func() {
				for range 4 {
					expect(t, p.Probe(t.Context(), check), health.ProbeSucceeded, "")
				}
			})
		}
		running.Wait()
	})
}

// The fast dialer reuses sockets, so each probe here inherits one that another has
// left in some state: unread, reset, refused, cut short or cancelled.
func TestAProbeInheritsNothingFromTheOneBefore(t *testing.T) {
	eachDialer(t, func(t *testing.T, p *Prober) {
		reply := func(text string, linger int) *Check {
			return aim(t, getApp, serveTCP(t, anyPort, afterRequest(func(conn net.Conn) {
				_, _ = io.WriteString(conn, text)
				_ = conn.(*net.TCPConn).SetLinger(linger)
			})))
		}
		good := reply("HTTP/1.1 204 None\r\n\r\n", -1)
		others := []struct {
			check  *Check
			reason health.Reason
		}{
			{reply("HTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\n"+strings.Repeat("unread", 5000), -1), health.BadStatus},
			{reply("", 0), health.BadResponse},
			{reply("HTTP/1.1 2", -1), health.BadResponse},
			{aim(t, getApp, closedPort(t)), health.ConnectionRefused},
			{aim(t, getApp, serveTCP(t, anyPort, afterRequest(says("HTTP/1.1 204 None\r\n\r\n")))), health.ProbeSucceeded},
		}
		var running sync.WaitGroup
		for _, other := range others {
			running.Go(func() {
				for i := range 40 {
					expect(t, p.Probe(t.Context(), other.check), other.reason, "")
					expect(t, p.Probe(t.Context(), good), health.ProbeSucceeded, "")
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*20*time.Microsecond)
					if result := p.Probe(ctx, good); result.Outcome == health.Failed {
						t.Errorf("cancelling gave %s", result.Message)
					}
					cancel()
				}
			})
		}
		running.Wait()
	})
}

func TestTraceTimesEachStep(t *testing.T) {
	const delay = 30 * time.Millisecond
	server := serveHTTPS(t, newAuthority(t).serverConfig(t, "a"), func(http.ResponseWriter, *http.Request) { time.Sleep(delay) })
	p := New(Options{Policy: loopback(), Resolver: serveDNS(t, zone{"app.test.": "127.0.0.1"})})
	result, took, _ := p.Inspect(t.Context(), aim(t, patient+"httpGet: {host: app.test., port: app, scheme: https}", server))
	expect(t, result, health.ProbeSucceeded, "")
	if took.DNS <= 0 || took.Connect <= 0 || took.TLS <= 0 || took.Reply <= 0 || took.TLS+took.Reply < delay ||
		took.DNS+took.Connect+took.TLS+took.Reply > result.Latency {
		t.Errorf("the steps %+v do not make up %s", took, result.Latency)
	}
	if _, took, _ = p.Inspect(t.Context(), aim(t, patient+"tcpSocket: {port: app}", server)); took != (Timings{Connect: took.Connect}) || took.Connect <= 0 {
		t.Errorf("a connect to a literal address took %+v", took)
	}
}
