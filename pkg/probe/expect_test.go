package probe

import (
	"compress/gzip"
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
)

func TestJSONAndPatternsJudgeTheBody(t *testing.T) {
	t.Parallel()
	const (
		down   = `{"status":"DOWN","components":{"db":{"status":"UP"},"mq":{"status":"` + secret + `"}}}`
		pretty = "\ufeff{\n  \"status\" : \"UP\",\n  \"a.b\": [{\"n\": 1.0, \"ok\": true}, null], \"id\": 9007199254740993\n}\n"
	)
	p := New(Options{Policy: loopback()})
	for _, c := range []struct{ body, expected, fault string }{
		{down, "json: {status: UP}", `another value at "status"`},
		{down, "json: {components.db.status: UP, $.status: DOWN}", ""},
		{down, "json: {components: {db: {status: UP}, mq.status: UP}}", `another value at "components.mq.status"`},
		{down, "json: {components.cache.status: UP}", `nothing at "components.cache.status"`},
		{down, "json: {components: UP}", "another value"},
		{down, "json: {status: null}", "another value"},
		{pretty, "json: {status: UP, error: null}", ""},
		{pretty, "json: {status: up}", "another value"},
		{pretty, `json: {'["a.b"][0].n': 1, '["a.b"].0.ok': True, '["a.b"][1]': null}`, ""},
		{pretty, `json: {'["a.b"][2].n': 1}`, "nothing at"},
		{pretty, "json: {id: 9007199254740992}", "another value"},
		{`[{"up":1}]`, "json: {'[0].up': '1'}", ""},
		{`{"status":"UP"`, "json: {status: UP}", "not JSON"},
		{"", "json: {status: UP}", "not JSON"},
		{strings.Repeat(" ", 256<<10) + "{}", "json: {status: UP}", "longer than the 256 KiB"},
		{pretty, `regex: '"status"\s*:\s*"UP"'`, ""},
		{"db: ok\nmq: down\n", "regex: '^db: ok$'", ""},
		{"db: ok\nmq: down\n", "regex: '^mq: ok$'", "no match for the pattern"},
		{"db: ok\nmq: down\n", "regex: db, body: cache", "lacks the expected text"},
		{strings.Repeat(" ", 256<<10) + "ok", "regex: ok", "in its first 256 KiB"},
	} {
		server := serveHTTP(t, anyPort, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, c.body) })
		reason := health.BadResponse
		if c.fault == "" {
			reason = health.ProbeSucceeded
		}
		expect(t, p.Probe(t.Context(), aim(t, getApp+"expect: {"+c.expected+"}", server)), reason, c.fault)
	}
	mail := serveTCP(t, anyPort, func(conn net.Conn) { _, _ = io.WriteString(conn, "220 mail\r\n") })
	expect(t, p.Probe(t.Context(), aim(t, connectApp+`expect: {regex: '^2\d\d '}`, mail)), health.ProbeSucceeded, "TCP exchange")
	expect(t, p.Probe(t.Context(), aim(t, connectApp+`expect: {regex: '^4\d\d '}`, mail)), health.BadResponse, "no match")
	expect(t, p.Probe(t.Context(), aim(t, connectApp+"expect: {json: {status: UP}}", serveTCP(t, anyPort, says(document)))), health.ProbeSucceeded, "")
}

func TestCostlyRepliesAndPatternsAreCutShort(t *testing.T) {
	t.Parallel()
	bomb := serveTCP(t, anyPort, afterRequest(says("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n"+compressed(gzip.NewWriter, strings.Repeat("a", 4<<20)))))
	expect(t, New(Options{Policy: loopback()}).Probe(t.Context(), aim(t, getApp+"expect: {body: b}", bomb)), health.BadResponse, "in its first 256 KiB")

	e := mustParse(t, getApp+"expect: {regex: b}").Expect
	if err := e.JudgeContent([]byte(strings.Repeat("a", 4096)+"b"), time.Now().Add(-time.Second)); !dial.IsTimeout(err) {
		t.Errorf("matching went on past the deadline, and gave %v", err)
	}
}

func TestTheMethodAndBodyAreSentAndRedirectedAsClientsDo(t *testing.T) {
	t.Parallel()
	echo := func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); r.URL.Path {
		case "/303":
			http.Redirect(w, r, "/", http.StatusSeeOther)
		case "/307":
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
		default:
			_, _ = io.WriteString(w, strings.Join([]string{r.Method, r.Header.Get("Content-Length"), r.Header.Get("Content-Type"), string(body), r.UserAgent()}, "|"))
		}
	}
	p := New(Options{Policy: loopback()})
	for scheme, server := range map[string]netip.AddrPort{"http": serveHTTP(t, anyPort, echo), "https": serveOnlyHTTP2(t, echo)} {
		get := patient + "httpGet: {port: app, scheme: " + scheme + ", "
		for fields, want := range map[string]string{
			"method: post, body: '{}'":            "POST|2|application/json|{}|pilot-status",
			"method: POST":                        "POST|0|||",
			"method: PUT, body: ping, path: /307": "PUT|4|text/plain; charset=utf-8|ping",
			"method: POST, body: a, path: /303":   "GET||",
			"method: POST, body: a, httpHeaders: [{name: content-type, value: b/c}]": "POST|1|b/c|a",
		} {
			expect(t, p.Probe(t.Context(), aim(t, get+fields+"}\nexpect: {body: '"+want+"'}", server)), health.ProbeSucceeded, "")
		}
		expect(t, p.Probe(t.Context(), aim(t, get+"method: HEAD}", server)), health.ProbeSucceeded, "HEAD "+scheme+"://")
	}
}

func TestTheHostHeaderLeavesOutTheSchemesOwnPort(t *testing.T) {
	t.Parallel()
	hosts := make(chan string, 1)
	record := func(_ http.ResponseWriter, r *http.Request) { hosts <- r.Host }
	plain, secure := serveHTTP(t, anyPort, record), serveHTTPS(t, newAuthority(t).serverConfig(t, "a"), record)
	for _, c := range []struct {
		url    string
		at     Endpoint
		server netip.AddrPort
		want   string
	}{
		{"https:///healthz", Endpoint{Address: "::1", ServerName: "pay.test"}, secure, "pay.test"},
		{"https://:80", Endpoint{Address: "127.0.0.1"}, secure, "127.0.0.1:80"},
		{"http://", Endpoint{Address: "::1"}, plain, "[::1]"},
		{"http://:443", Endpoint{Address: "::1"}, plain, "[::1]:443"},
	} {
		p := New(Options{Policy: loopback()})
		dial := p.Dial
		p.Dial = func(ctx context.Context, _ netip.AddrPort, _ time.Time, first []byte) (net.Conn, error) {
			return dial(ctx, c.server, time.Now().Add(time.Minute), first)
		}
		expect(t, p.Probe(t.Context(), mustBind(t, c.url, c.at)), health.ProbeSucceeded, "")
		if got := <-hosts; got != c.want {
			t.Errorf("%s sends Host %q, want %q", c.url, got, c.want)
		}
	}
}

func TestInspectShowsTheReplyThatTheResultHides(t *testing.T) {
	t.Parallel()
	busy := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(w, compressed(gzip.NewWriter, secret))
	}
	p := New(Options{Policy: loopback()})
	for check, want := range map[*Check][]string{
		aim(t, getApp, serveHTTP(t, anyPort, busy)):                                                   {"HTTP/1.1 503", "Content-Encoding: gzip", "\r\n\r\n" + secret},
		aim(t, getApp+"tls: true", serveOnlyHTTP2(t, busy)):                                           {"HTTP/2 503", "\r\n\r\n" + secret},
		aim(t, getApp, serveTCP(t, anyPort, says("SSH-"+secret))):                                     {"SSH-" + secret},
		aim(t, connectApp+"expect: {body: '220'}", serveTCP(t, anyPort, says("220 "+secret))):         {"220 " + secret},
		aim(t, patient+"all: [grpc: {port: app}, grpc: {port: app, service: a}]", serveGRPC(t, true)): {"\nSERVING\n", "\nNotFound: unknown service"},
	} {
		result, _, reply := p.Inspect(t.Context(), check)
		expect(t, result, p.Probe(t.Context(), check).Reason, "")
		for _, text := range want {
			if !strings.Contains(reply, text) {
				t.Errorf("%s: the reply %q lacks %q", check, reply, text)
			}
		}
	}
}
