package probe

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestASecretGoesOverTLSOnlyToAServerThatVerifies(t *testing.T) {
	t.Parallel()
	var sent atomic.Bool
	dir, ca := t.TempDir(), newAuthority(t)
	write(t, dir, "ca.pem", ca.certPEM)
	secure := serveHTTPS(t, ca.serverConfig(t, "pay.test"), func(_ http.ResponseWriter, r *http.Request) {
		sent.Store(sent.Load() || r.Header.Get("X-Token") != "")
	})
	redirecting := serveHTTP(t, anyPort, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "https://"+secure.String(), http.StatusFound)
	})
	p := New(Options{Policy: loopback(), TLSDir: dir, Secrets: func(_, _, _ string) ([]byte, error) { return []byte(secret), nil }})
	for _, c := range []struct {
		server netip.AddrPort
		fields string
		reason health.Reason
		text   string
	}{
		{secure, "tls: true", health.InvalidProbe, "the secret was not sent"},
		{secure, "tls: {serverName: pay.test}", health.InvalidProbe, "unknown authority"},
		{redirecting, "", health.InvalidProbe, "the secret was not sent"},
		{secure, "tls: {serverName: other.test, caFile: ca.pem}", health.TLSError, "not valid for the server name"},
		{secure, "tls: {serverName: pay.test, caFile: ca.pem}", health.ProbeSucceeded, ""},
		{secure, unverified, health.ProbeSucceeded, ""},
	} {
		sent.Store(false)
		expect(t, p.Probe(t.Context(), aim(t, getWithSecret+c.fields, c.server)), c.reason, c.text)
		if sent.Load() != (c.reason == health.ProbeSucceeded) {
			t.Errorf("with %q, whether the secret was sent is %t", c.fields, sent.Load())
		}
	}
	if aim(t, getWithSecret+"tls: true", secure).Equal(aim(t, getWithSecret+unverified, secure)) {
		t.Error("adding verify: false is no edit")
	}
}

func TestADatabaseGetsACleartextPasswordOnlyWhereAllowed(t *testing.T) {
	t.Parallel()
	p, _ := proberWithSecret(secret)
	for protocol, serve := range map[string]func(chan<- string) func(net.Conn){
		"mysql": func(received chan<- string) func(net.Conn) {
			return mysqlScript(received, "\xfemysql_clear_password\x00", "\xff\x15\x04")
		},
		"postgres": func(received chan<- string) func(net.Conn) {
			return func(conn net.Conn) {
				_, _ = io.WriteString(conn, postgresAsks("\x00\x00\x00\x03")+"E\x00\x00\x00\x0cC28P01\x00\x00")
				all, _ := io.ReadAll(conn)
				received <- string(all)
			}
		},
	} {
		for allowed, text := range map[bool]string{false: "allowCleartext", true: "refused the login"} {
			received := make(chan string, 2) // the login, and the attempt without it
			probe := fmt.Sprintf("%s%s: {port: app, %s, allowCleartext: %t}", patient, protocol, passwordFrom, allowed)
			expect(t, p.Probe(t.Context(), aim(t, probe, serveTCP(t, anyPort, serve(received)))), health.InvalidProbe, text)
			if got := <-received + <-received; strings.Contains(got, secret) != allowed {
				t.Errorf("%s sent %q", probe, got)
			}
		}
	}
}

func TestOnlyASecretInTheClearIsWarnedOf(t *testing.T) {
	redis := "redis: {" + passwordFrom + "}\n"
	web := "httpGet: {port: 1, httpHeaders: [{name: a, valueFrom: " + fromSecret + "}]}\n"
	for text, want := range map[string]bool{redis: true, web: true, redis + "tls: true": false, web + "tls: true": false, "redis://": false} {
		if got := mustBind(t, text, entry()).Warnings(); strings.Contains(fmt.Sprint(got), "without TLS") != want {
			t.Errorf("%s gives the warnings %q", text, got)
		}
	}
}

func TestAClientKeyServesOnlyTheNamespacesNamedForIt(t *testing.T) {
	p := New(Options{TLSDir: "/tls", ClientCertNamespaces: map[string][]string{"db": {"shop"}, "one/tls.key": {"pay"}, "open": {"*"}}})
	for key, want := range map[string]string{
		"db/tls.key": "shop", "/tls/db/..data/tls.key": "shop", "open/../db/tls.key": "shop", "one/tls.key": "pay", "open/tls.key": "shop pay",
		"db2/tls.key": "", "one/other.key": "", "tls.key": "",
	} {
		for _, namespace := range []string{"shop", "pay"} {
			check := mustBind(t, "{redis: {}, tls: {certFile: open/tls.crt, keyFile: "+key+"}}", Endpoint{Address: "192.0.2.1", Namespace: namespace})
			if result, runs := p.Vet(check); runs != strings.Contains(want, namespace) {
				t.Errorf("%s in %s: %t, %s", key, namespace, runs, result.Message)
			}
		}
	}
}

func TestADeathIsNoticedWithoutTheCredential(t *testing.T) {
	t.Parallel()
	status := func(code int) netip.AddrPort {
		return serveHTTP(t, anyPort, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })
	}
	login := func(protocol string) string { return patient + protocol + ": {port: app, " + passwordFrom + "}" }
	const withKey = "tls: {certFile: a, keyFile: b}"
	dead, ca := closedPort(t), newAuthority(t)
	p, _ := proberWithSecret("")
	for _, c := range []struct {
		probe  string
		server netip.AddrPort
		reason health.Reason
		fault  health.Fault
	}{
		{getWithSecret, dead, health.ConnectionRefused, health.Refusal},
		{getWithSecret, status(503), health.BadStatus, health.SaysDown},
		{getWithSecret + "expect: {body: up}", status(200), health.InvalidProbe, 0},
		{getWithSecret, status(401), health.InvalidProbe, 0},
		{getWithSecret, status(500), health.InvalidProbe, 0},
		{getWithSecret, serveTCP(t, anyPort, func(net.Conn) {}), health.InvalidProbe, 0},
		{login("postgres"), dead, health.ConnectionRefused, health.Refusal},
		{login("postgres"), serveTCP(t, anyPort, says("E\x00\x00\x00\x0cC57P03\x00\x00")), health.NotServing, health.SaysDown},
		{login("postgres"), serveTCP(t, anyPort, says(postgresAsks("\x00\x00\x00\x03"))), health.InvalidProbe, 0},
		{login("mysql"), dead, health.ConnectionRefused, health.Refusal},
		{login("redis"), dead, health.ConnectionRefused, health.Refusal},
		{getApp + withKey, dead, health.ConnectionRefused, health.Refusal},
		{getApp + withKey, serveHTTPS(t, ca.mutualConfig(t, "a"), ok), health.InvalidProbe, 0},
		{patient + "all: [tcpSocket: {port: app}, {httpGet: {port: app}, " + withKey + "}]", status(200), health.InvalidProbe, 0},
	} {
		got := p.Probe(t.Context(), aim(t, c.probe, c.server))
		expect(t, got, c.reason, "")
		if !got.Partial || got.Fault != c.fault {
			t.Errorf("%s gives %+v", c.probe, got)
		}
	}
}

func TestADeathIsNoticedWhileARefusedLoginWaits(t *testing.T) {
	t.Parallel()
	listener, at := listen(t, "127.0.9.21:0")
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })}
	go func() { _ = server.Serve(listener) }()
	p, _ := proberWithSecret(secret)
	check := aim(t, getWithSecret, at)
	expect(t, p.Probe(t.Context(), check), health.InvalidProbe, "refused the login")
	must(t, server.Close())
	expect(t, p.Probe(t.Context(), check), health.ConnectionRefused, "")
}

func TestMySQLIsNotSentAnEmptyPasswordForAnAccountThatHasOne(t *testing.T) {
	t.Parallel()
	p, _ := proberWithSecret("")
	for _, user := range []string{"monitor", "pilot-status"} {
		received := make(chan string, 1)
		at := serveTCP(t, anyPort, mysqlScript(received, "\xff\x15\x04"))
		expect(t, p.Probe(t.Context(), aim(t, patient+"mysql: {port: app, user: "+user+", "+passwordFrom+"}", at)), health.InvalidProbe, "is empty")
		if got := <-received; got == "" || strings.Contains(got, user+"\x00") {
			t.Errorf("the server was sent %q", got)
		}
	}
}
