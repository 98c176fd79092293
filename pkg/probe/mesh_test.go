package probe

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	meshGet     = "httpGet: {port: app}\n"
	meshConnect = "tcpSocket: {port: app}\n"
	meshRedis   = "redis: {port: app}\n"
)

func (ca *identity) workload(t *testing.T, path string, life time.Duration) *identity {
	t.Helper()
	return ca.sign(t, &x509.Certificate{URIs: []*url.URL{{Scheme: "spiffe", Host: "cluster.local", Path: path}}, NotAfter: time.Now().Add(life)})
}

func (ca *identity) pool() *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AddCert(ca.cert)
	return roots
}

// meshProber has a certificate from ca, and counts how often it is asked for. With a nil ca, istiod is down.
func meshProber(t *testing.T, ca *identity) (*Prober, *atomic.Int64) {
	t.Helper()
	asked := &atomic.Int64{}
	var own *tls.Certificate
	if ca != nil {
		own = &presenting(ca.workload(t, "/ns/istio-system/sa/pilot-status", time.Hour)).Certificates[0]
	}
	return New(Options{Policy: loopback(), Identity: func(context.Context) (*tls.Certificate, *x509.CertPool, error) {
		asked.Inc()
		if ca == nil {
			return nil, nil, errors.New("istiod is down")
		}
		return own, ca.pool(), nil
	}}), asked
}

func aimAtSidecar(t *testing.T, text string, server netip.AddrPort, httpPorts ...uint32) *Check {
	t.Helper()
	return mustBind(t, patient+text, Endpoint{
		Address: server.Addr().String(), Ports: map[string]uint32{"app": uint32(server.Port())}, Namespace: "shop",
		Workload: Workload{Sidecar: true, Account: "pay", HTTPPorts: httpPorts},
	})
}

// peeked is a connection of which the start has been looked at.
type peeked struct {
	net.Conn
	reader *bufio.Reader
}

func (c peeked) Read(p []byte) (int, error) { return c.reader.Read(p) }

// sidecar ends mesh TLS in front of app. A permissive one lets plaintext through, and ends only TLS that offers Istio's protocols.
func sidecar(id, clients *identity, strict bool, app func(net.Conn)) func(net.Conn) {
	config := presenting(id)
	config.ClientAuth = tls.RequireAndVerifyClientCert
	config.ClientCAs = clients.pool()
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if !strict && !slices.Contains(hello.SupportedProtos, "istio") {
			return nil, errors.New("no filter chain matches")
		}
		return nil, nil
	}
	return func(raw net.Conn) {
		conn := peeked{raw, bufio.NewReader(raw)}
		first, err := conn.reader.Peek(1)
		switch {
		case err != nil:
		case first[0] == 0x16:
			secured := tls.Server(conn, config)
			if secured.Handshake() == nil {
				app(secured)
			} else {
				silent(conn) // A reset could overtake the alert.
			}
		case !strict:
			app(conn)
		}
	}
}

// replies answers each HTTP request, and hangs up on anything else.
func replies(status int, body string) func(net.Conn) {
	return func(conn net.Conn) {
		for request := make([]byte, 4096); ; {
			n, _ := conn.Read(request)
			if !strings.Contains(string(request[:n]), " HTTP/1.1\r\n") {
				return
			}
			_, _ = fmt.Fprintf(conn, "HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s", status, len(body), body)
			if strings.Contains(string(request[:n]), "Connection: close") {
				return
			}
		}
	}
}

func TestProbesThroughASidecar(t *testing.T) {
	t.Parallel()
	ca, otherCA := newAuthority(t), newAuthority(t)
	pay := ca.workload(t, "/ns/shop/sa/pay", time.Hour)
	foreign := otherCA.workload(t, "/ns/shop/sa/pay", time.Hour)
	strict := func(app func(net.Conn)) func(net.Conn) { return sidecar(pay, ca, true, app) }
	permissive := func(app func(net.Conn)) func(net.Conn) { return sidecar(pay, ca, false, app) }
	works, dead := replies(200, "ok"), func(net.Conn) {}
	denies := replies(403, "RBAC: access denied")
	dropsAtFirstByte := func(conn net.Conn) { _, _ = conn.Read(make([]byte, 4096)) }
	noUpstream := replies(503, "upstream connect error or disconnect/reset before headers. reset reason: remote connection failure")
	unreached := func(net.Conn) { t.Error("the prober finished a handshake with a peer that is not the entry") }
	ownTLS := func(conn net.Conn) { works(tls.Server(conn, ca.serverConfig(t, "pay.test"))) }
	const (
		passes = health.ProbeSucceeded
		held   = health.InvalidProbe
		noted  = "(over mesh TLS)"
	)
	for name, c := range map[string]struct {
		probe            string
		server           func(net.Conn)
		noCert, httpPort bool
		reason           health.Reason
		text             string
		fault            health.Fault
	}{
		"strict":                     {probe: meshGet, server: strict(works), reason: passes, text: noted},
		"permissive":                 {probe: meshGet, server: permissive(works), reason: passes, text: noted},
		"TLS inside":                 {probe: meshGet + "tls: true", server: strict(ownTLS), reason: passes, text: noted},
		"a list":                     {probe: "all: [{httpGet: {port: app}}, {tcpSocket: {port: app}}]", server: strict(works), reason: passes, text: noted},
		"a banner":                   {probe: "tcpSocket: {port: app, expect: hi}", server: strict(says("hi")), reason: passes, text: noted},
		"a connect":                  {probe: meshConnect, server: strict(silent), reason: passes, text: noted},
		"a connect, HTTP":            {probe: meshConnect, server: strict(replies(503, "busy")), httpPort: true, reason: passes, text: noted},
		"dead, a connect":            {probe: meshConnect, server: strict(dead), reason: health.ConnectionRefused, fault: health.Refusal},
		"dead, permissive":           {probe: meshConnect, server: permissive(dead), reason: health.ConnectionRefused, fault: health.Refusal},
		"dead, a connect, HTTP":      {probe: meshConnect, server: strict(noUpstream), httpPort: true, reason: health.ConnectionRefused, fault: health.Refusal},
		"dead, Redis":                {probe: meshRedis, server: strict(dead), reason: health.ConnectionRefused, fault: health.Refusal},
		"sick":                       {probe: meshGet, server: strict(replies(500, "")), reason: health.BadStatus, fault: health.SaysDown},
		"the application's 403":      {probe: meshGet, server: strict(replies(403, "no")), reason: health.BadStatus, fault: health.ClientError},
		"denied":                     {probe: meshGet, server: strict(denies), reason: held, text: "AuthorizationPolicy"},
		"denied, permissive":         {probe: meshGet, server: permissive(denies), reason: held, text: "AuthorizationPolicy"},
		"denied, a connect":          {probe: meshConnect, server: strict(denies), httpPort: true, reason: held, text: "AuthorizationPolicy"},
		"denied, Redis":              {probe: meshRedis, server: strict(dropsAtFirstByte), reason: held, text: "AuthorizationPolicy"},
		"no sidecar":                 {probe: meshGet, server: works, reason: passes},
		"no sidecar, a connect":      {probe: meshConnect, server: works, reason: passes},
		"no sidecar, TLS":            {probe: meshGet + "tls: true", server: ownTLS, reason: passes},
		"no sidecar, sick":           {probe: meshGet, server: replies(500, ""), noCert: true, reason: health.BadStatus, fault: health.SaysDown},
		"no certificate":             {probe: meshGet, server: strict(works), noCert: true, reason: held, text: "istiod is down"},
		"no certificate, a connect":  {probe: meshConnect, server: strict(silent), noCert: true, reason: held, text: "istiod is down"},
		"no certificate, permissive": {probe: meshGet, server: permissive(works), noCert: true, reason: passes},
		"no certificate, dead":       {probe: meshGet, server: permissive(dead), noCert: true, reason: health.BadResponse},
		"another CA":                 {probe: meshGet, server: sidecar(foreign, otherCA, true, unreached), reason: held, text: "another CA"},
		"another CA, permissive":     {probe: meshGet, server: sidecar(foreign, otherCA, false, works), reason: passes},
		"another CA, a connect":      {probe: meshConnect, server: sidecar(foreign, otherCA, false, silent), reason: passes},
		"our certificate is refused": {probe: meshGet, server: sidecar(pay, otherCA, true, unreached), reason: held, text: "refuses the prober's"},
		"another account":            {probe: meshGet, server: sidecar(ca.workload(t, "/ns/shop/sa/cart", time.Hour), ca, true, unreached), reason: health.TLSError, text: "shop/pay"},
		"another namespace":          {probe: meshGet, server: sidecar(ca.workload(t, "/ns/bank/sa/pay", time.Hour), ca, true, unreached), reason: health.TLSError, text: "shop/pay"},
		"expired":                    {probe: meshGet, server: sidecar(ca.workload(t, "/ns/shop/sa/pay", -time.Hour), ca, true, unreached), reason: health.TLSError, text: "expired"},
		"mesh: true":                 {probe: meshGet + "mesh: true", server: works, reason: health.TLSError, text: "no sidecar"},
		"mesh: false":                {probe: meshGet + "mesh: false", server: strict(works), reason: health.BadResponse},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			issuer := ca
			if c.noCert {
				issuer = nil
			}
			p, _ := meshProber(t, issuer)
			server := serveTCP(t, anyPort, c.server)
			var httpPorts []uint32
			if c.httpPort {
				httpPorts = []uint32{uint32(server.Port())}
			}
			check := aimAtSidecar(t, c.probe, server, httpPorts...)
			// The second attempt goes by what the first has learned.
			for range 2 {
				got := p.Probe(t.Context(), check)
				expect(t, got, c.reason, c.text)
				if got.Fault != c.fault || strings.HasSuffix(got.Message, noted) != (c.text == noted) {
					t.Errorf("the fault is %d, want %d, in %q", got.Fault, c.fault, got.Message)
				}
			}
		})
	}
}

func TestAServerWithNoSidecarGetsOneHandshakeUntilItHasOne(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	p, asked := meshProber(t, ca)
	strict := sidecar(ca.workload(t, "/ns/shop/sa/pay", time.Hour), ca, true, replies(200, "ok"))
	var connections atomic.Int64
	var installed atomic.Bool
	check := aimAtSidecar(t, meshGet, serveTCP(t, anyPort, func(conn net.Conn) {
		connections.Inc()
		if installed.Load() {
			strict(conn)
		} else {
			replies(200, "ok")(conn)
		}
	}))
	for range 5 {
		expect(t, p.Probe(t.Context(), check), health.ProbeSucceeded, "")
	}
	if connections.Load() != 6 || asked.Load() != 0 {
		t.Errorf("5 attempts made %d connections, and asked for the certificate %d times", connections.Load(), asked.Load())
	}
	installed.Store(true)
	expect(t, p.Probe(t.Context(), check), health.ProbeSucceeded, "over mesh TLS")
}

func TestEachPortOfAConnectFindsItsOwnWay(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	p, _ := meshProber(t, ca)
	var dead atomic.Bool
	captured := serveTCP(t, anyPort, sidecar(ca.workload(t, "/ns/shop/sa/pay", time.Hour), ca, true, func(conn net.Conn) {
		if !dead.Load() {
			_, _ = io.WriteString(conn, "hi")
		}
	}))
	spec, err := Connect(uint32(captured.Port()), uint32(serveTCP(t, anyPort, says("hello")).Port()))
	must(t, err)
	check, err := spec.Bind(Endpoint{Address: "127.0.0.1", Namespace: "shop", Workload: Workload{Sidecar: true}})
	must(t, err)
	expect(t, p.Probe(t.Context(), check), health.ProbeSucceeded, "")
	dead.Store(true)
	expect(t, p.Probe(t.Context(), check), health.ConnectionRefused, fmt.Sprint("port ", captured.Port()))
}

func TestASidecarIsFoundAgainAfterItWasAwayForOneAttempt(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	pay, works := ca.workload(t, "/ns/shop/sa/pay", time.Hour), replies(200, "ok")
	strict := sidecar(pay, ca, true, works)
	admitsOnlyUs := sidecar(pay, ca, false, func(conn net.Conn) {
		if _, secured := conn.(*tls.Conn); secured {
			works(conn)
		} else {
			replies(403, "RBAC: access denied")(conn)
		}
	})
	for name, servers := range map[string][]func(net.Conn){
		"it starts after the application": {works, admitsOnlyUs},
		"it breaks one handshake":         {strict, func(net.Conn) {}, strict},
	} {
		t.Run(name, func(t *testing.T) {
			var step atomic.Int64
			p, _ := meshProber(t, ca)
			check := aimAtSidecar(t, meshGet, serveTCP(t, anyPort, func(conn net.Conn) { servers[step.Load()](conn) }))
			for range servers[1:] {
				p.Probe(t.Context(), check)
				step.Inc()
			}
			expect(t, p.Probe(t.Context(), check), health.ProbeSucceeded, "(over mesh TLS)")
		})
	}
}

func TestAStrictSidecarOfAnotherAccountGetsNoRequestInTheClear(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	stranger := sidecar(ca.workload(t, "/ns/shop/sa/cart", time.Hour), ca, true, silent)
	p, _ := meshProber(t, ca)
	server := serveTCP(t, anyPort, func(raw net.Conn) {
		conn := peeked{raw, bufio.NewReader(raw)}
		if first, err := conn.reader.Peek(1); err == nil && first[0] != 0x16 {
			t.Error("it was sent plaintext")
		}
		stranger(conn)
	})
	expect(t, p.Probe(t.Context(), aimAtSidecar(t, meshGet, server)), health.TLSError, "shop/pay")
}

func TestAMeshConnectionIsKept(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	p, _ := meshProber(t, ca)
	server := serveTCP(t, anyPort, sidecar(ca.workload(t, "/ns/shop/sa/pay", time.Hour), ca, true, replies(200, "ok")))
	k := keepCheck(t, p, patient+meshGet+"mesh: true", server)
	k.gives(health.ProbeSucceeded, 1)
	k.gives(health.ProbeSucceeded, 0)
	expect(t, k.Probe(t.Context()), health.ProbeSucceeded, "(over mesh TLS)")
}

func TestASidecarLeavesAStoredPassThatOfTheSameProbe(t *testing.T) {
	t.Parallel()
	server := netip.MustParseAddrPort("127.0.0.1:80")
	before, now := aim(t, patient+meshGet, server), aimAtSidecar(t, meshGet, server)
	if before.PassMessage() != now.PassMessage() || before.Fingerprint() != now.Fingerprint() || before.Equal(now) {
		t.Errorf("%q [%s] became %q [%s]", before, before.Fingerprint(), now, now.Fingerprint())
	}
	if elsewhere := aimAtSidecar(t, "httpGet: {host: 127.0.0.2, port: 80}", server); elsewhere.Peer != nil {
		t.Errorf("a probe of another host connects %s", elsewhere.Transport())
	}
}
