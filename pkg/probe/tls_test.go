package probe

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// identity is a certificate with its key.
type identity struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

func newAuthority(t testing.TB) *identity {
	t.Helper()
	return (*identity)(nil).sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour),
	})
}

func (ca *identity) issue(t testing.TB, name string, life time.Duration) *identity {
	t.Helper()
	return ca.sign(t, &x509.Certificate{DNSNames: []string{name, secret}, NotAfter: time.Now().Add(life)})
}

// sign makes a self-signed certificate if ca is nil.
func (ca *identity) sign(t testing.TB, template *x509.Certificate) *identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	if ca == nil {
		ca = &identity{cert: template, key: key}
	}
	template.NotBefore = time.Now().Add(-2 * time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return &identity{cert, key, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})}
}

func presenting(id *identity) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{id.cert.Raw}, PrivateKey: id.key}}}
}

func (ca *identity) serverConfig(t testing.TB, name string) *tls.Config {
	t.Helper()
	return presenting(ca.issue(t, name, time.Hour))
}

// mutualConfig is that of a server which demands a client certificate from ca.
func (ca *identity) mutualConfig(t *testing.T, name string) *tls.Config {
	t.Helper()
	config := ca.serverConfig(t, name)
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	config.ClientCAs.AddCert(ca.cert)
	return config
}

func serveHTTPS(t *testing.T, config *tls.Config, handler http.HandlerFunc) netip.AddrPort {
	t.Helper()
	listener, at := listen(t, anyPort)
	server := &http.Server{Handler: handler, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	go func() { _ = server.Serve(tls.NewListener(listener, config)) }()
	t.Cleanup(func() { _ = server.Close() })
	return at
}

func write(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestTLSIsVerifiedOnlyWhenAsked(t *testing.T) {
	eachDialer(t, func(t *testing.T, plain *Prober) {
		ca := newAuthority(t)
		client := ca.issue(t, "prober", time.Hour)
		dir := t.TempDir()
		p := New(Options{Policy: loopback(), TLSDir: dir, ClientCertNamespaces: map[string][]string{"client": {"shop"}}})
		p.Dial = plain.Dial
		write(t, dir, "ca.pem", ca.certPEM)
		write(t, dir, "other.pem", newAuthority(t).certPEM)
		write(t, dir, "client/tls.crt", client.certPEM)
		write(t, dir, "client/tls.key", client.keyPEM)

		good := serveHTTPS(t, ca.serverConfig(t, "pay.test"), ok)
		expired := serveHTTPS(t, presenting(ca.issue(t, "pay.test", -time.Hour)), ok)
		mutual := serveHTTPS(t, ca.mutualConfig(t, "pay.test"), ok)
		config := ca.serverConfig(t, "pay.test")
		needsName := serveHTTPS(t, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if hello.ServerName != "pay.test" {
				return nil, errors.New("no such name")
			}
			return config, nil
		}}, ok)
		for _, c := range []struct {
			server netip.AddrPort
			probe  string
			reason health.Reason
			text   string
		}{
			{expired, patient + "httpGet: {port: app, scheme: HTTPS}", health.ProbeSucceeded, "GET https://"},
			{good, getApp + "tls: {serverName: pay.test, caFile: ca.pem}", health.ProbeSucceeded, ""},
			{good, connectApp + "tls: {serverName: pay.test, caFile: ca.pem}", health.ProbeSucceeded, "over TLS"},
			{good, getApp + "tls: {serverName: pay.test, verify: true}", health.TLSError, "the certificate is"},
			{good, getApp + "tls: {serverName: pay.test, caFile: other.pem}", health.TLSError, "unknown authority"},
			{good, getApp + "tls: {serverName: shop.test, caFile: ca.pem}", health.TLSError, "not valid for the server name"},
			{good, getApp + "tls: {caFile: ca.pem}", health.TLSError, "not valid for the server name"},
			{expired, getApp + "tls: {serverName: pay.test, caFile: ca.pem}", health.TLSError, "expired"},
			{needsName, getApp + "tls: true", health.TLSError, "refused the handshake"},
			{needsName, getApp + "tls: {serverName: pay.test}", health.ProbeSucceeded, ""},
			{needsName, patient + "httpGet: {port: app, scheme: HTTPS, httpHeaders: [{name: Host, value: 'pay.test:443'}]}", health.ProbeSucceeded, ""},
			{mutual, getApp + "tls: true", health.TLSError, "certificate required"},
			{mutual, getApp + "tls: {certFile: client/tls.crt, keyFile: client/tls.key}", health.ProbeSucceeded, ""},
			{serveTCP(t, anyPort, says("HTTP/1.1 400 "+secret)), getApp + "tls: true", health.TLSError, "does not speak TLS"},
		} {
			expect(t, p.Probe(t.Context(), aim(t, c.probe, c.server)), c.reason, c.text)
		}
	})
}

func TestTLSFilesAreRereadWhenASecretRotates(t *testing.T) {
	t.Parallel()
	dir, ca := t.TempDir(), newAuthority(t)
	write(t, dir, "old/ca.pem", newAuthority(t).certPEM)
	write(t, dir, "new/ca.pem", ca.certPEM)
	must(t, os.Symlink("..data/ca.pem", filepath.Join(dir, "ca.pem")))
	mount := func(version string) {
		must(t, os.Symlink(version, filepath.Join(dir, "..next")))
		must(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	}
	p := New(Options{Policy: loopback(), TLSDir: dir})
	check := aim(t, getApp+"tls: {serverName: a, caFile: ca.pem}", serveHTTPS(t, ca.serverConfig(t, "a"), ok))

	expect(t, p.Probe(t.Context(), check), health.InvalidProbe, `"ca.pem" cannot be read: no such file`)
	mount("old")
	expect(t, p.Probe(t.Context(), check), health.TLSError, "unknown authority")
	mount("new")
	expect(t, p.Probe(t.Context(), check), health.ProbeSucceeded, "")
}

func TestUnusableTLSFilesBarTheProbe(t *testing.T) {
	t.Parallel()
	dir, ca := t.TempDir(), newAuthority(t)
	outside := write(t, t.TempDir(), "ca.pem", ca.certPEM)
	write(t, dir, "ca.pem", ca.certPEM)
	write(t, dir, "text", []byte(secret))
	write(t, dir, "huge", make([]byte, 1<<20+1))
	must(t, os.Symlink(outside, filepath.Join(dir, "link")))
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	p := New(Options{Policy: loopback(), TLSDir: dir, ClientCertNamespaces: map[string][]string{".": {"*"}}})
	server := serveHTTPS(t, ca.serverConfig(t, "a"), ok)
	for files, want := range map[string]string{
		"caFile: " + outside:              "outside --probe-tls-dir",
		"caFile: a/../../ca.pem":          "outside --probe-tls-dir",
		"caFile: link":                    "escapes",
		"caFile: pipe":                    "not a regular file",
		"caFile: huge":                    "1 MiB",
		"caFile: text":                    "no PEM certificate",
		"certFile: ca.pem, keyFile: text": "not a PEM certificate and its key",
	} {
		expect(t, p.Probe(t.Context(), aim(t, getApp+"tls: {"+files+"}", server)), health.InvalidProbe, want)
	}

	local := mustBind(t, getApp+"tls: {serverName: a, caFile: "+outside+"}", Endpoint{Local: true, Ports: map[string]uint32{"app": uint32(server.Port())}})
	expect(t, p.Probe(t.Context(), local), health.ProbeSucceeded, "")
}

func TestASessionIsResumedOnlyWhereNoCertificateIsChecked(t *testing.T) {
	t.Parallel()
	dir, ca := t.TempDir(), newAuthority(t)
	write(t, dir, "ca.pem", ca.certPEM)
	resumed := make(chan bool, 1)
	server := serveHTTPS(t, ca.serverConfig(t, "a"), func(_ http.ResponseWriter, r *http.Request) { resumed <- r.TLS.DidResume })
	p := New(Options{Policy: loopback(), TLSDir: dir})
	for i, c := range []struct {
		fields string
		want   bool
	}{{"", false}, {"", true}, {"", true}, {"caFile: ca.pem", false}, {"caFile: ca.pem", false}} {
		expect(t, p.Probe(t.Context(), aim(t, getApp+"tls: {serverName: a, "+c.fields+"}", server)), health.ProbeSucceeded, "")
		if got := <-resumed; got != c.want {
			t.Errorf("attempt %d: resumed is %t", i, got)
		}
	}
}
