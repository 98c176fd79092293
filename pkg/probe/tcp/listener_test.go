package tcp_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

func expiringAt(t *testing.T, end time.Time) []tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{NotBefore: end.Add(-48 * time.Hour), NotAfter: end}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	return []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}
}

func TestAListenerFailsOnlyForWhatCanBeJudged(t *testing.T) {
	tomorrow := time.Now().Add(24 * time.Hour).Truncate(time.Second)
	yesterday := tomorrow.Add(-48 * time.Hour)
	serves := func(config *tls.Config) func(net.Conn) {
		return func(conn net.Conn) { _ = tls.Server(conn, config).HandshakeContext(t.Context()) }
	}
	behindPROXY := func(serve func(net.Conn)) func(net.Conn) {
		return func(conn net.Conn) {
			const header = "PROXY UNKNOWN\r\n"
			got := make([]byte, len(header))
			if _, err := io.ReadFull(conn, got); err == nil && string(got) == header {
				serve(conn)
			}
		}
	}
	valid := serves(&tls.Config{Certificates: expiringAt(t, tomorrow)})
	expired := serves(&tls.Config{Certificates: expiringAt(t, yesterday)})
	mutual := serves(&tls.Config{Certificates: expiringAt(t, tomorrow), ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12})
	hangsUp := func(net.Conn) {}

	for name, test := range map[string]struct {
		host    string
		serve   func(net.Conn)
		want    health.Reason
		expires time.Time
	}{
		"a valid certificate":          {"shop.example", valid, health.ProbeSucceeded, tomorrow},
		"an expired one":               {"shop.example", expired, health.TLSError, yesterday},
		"no certificate":               {"shop.example", hangsUp, health.TLSError, time.Time{}},
		"client certificates":          {"shop.example", mutual, health.ProbeSucceeded, tomorrow},
		"the PROXY protocol":           {"shop.example", behindPROXY(valid), health.ProbeSucceeded, tomorrow},
		"an expired one behind PROXY":  {"shop.example", behindPROXY(expired), health.TLSError, yesterday},
		"a wildcard that refuses us":   {"*.example", hangsUp, health.ProbeSucceeded, time.Time{}},
		"a wildcard that has expired":  {"*.example", expired, health.TLSError, yesterday},
		"any host, on a port not open": {"*", nil, health.ConnectionRefused, time.Time{}},
	} {
		t.Run(name, func(t *testing.T) {
			rules := health.DefaultRules()
			rules.Timeout = time.Minute
			spec, err := probe.Listener{Port: listen(t, test.serve), TLS: true, Host: test.host}.Spec(rules)
			if err != nil {
				t.Fatal(err)
			}
			check, err := spec.Bind(probe.Endpoint{Address: "127.0.0.1"})
			if err != nil {
				t.Fatal(err)
			}
			prober := probe.New(probe.Options{Policy: probe.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}})
			if got := prober.Probe(t.Context(), check); got.Reason != test.want || !got.Certificate.Expires.Equal(test.expires) {
				t.Errorf("got %+v, want %s and a certificate that expires at %v", got, test.want, test.expires)
			}
		})
	}
}

// listen returns the port of a server, which is closed already if serve is nil.
func listen(t *testing.T, serve func(net.Conn)) uint32 {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	if serve == nil {
		_ = listener.Close()
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serve(conn)
			_ = conn.Close()
		}
	}()
	return uint32(netip.MustParseAddrPort(listener.Addr().String()).Port())
}
