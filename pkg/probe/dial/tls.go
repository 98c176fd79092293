package dial

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"slices"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

// HandshakeError is an error from the TLS handshake.
type HandshakeError struct{ error }

func (e HandshakeError) Unwrap() error { return e.error }

// TLSConfig returns a configuration for the attempt, which the caller may change.
func (a *Attempt) TLSConfig() *tls.Config {
	config := &tls.Config{}
	if a.keys != nil {
		config = a.keys.Clone()
	}
	t := &a.Spec.TLS
	config.ServerName = a.ServerName()
	config.InsecureSkipVerify = !a.Verifies() // kubelet's default
	config.NextProtos = t.Offers
	config.Renegotiation = tls.RenegotiateFreelyAsClient
	if !t.Verify {
		// Refusing an old server would take it out, and the probe has not asked for that.
		config.MinVersion = tls.VersionTLS10
		config.CipherSuites = a.everySuite
	}
	return config
}

// Verifies reports whether the attempt checks the server's certificate.
func (a *Attempt) Verifies() bool {
	if a.Anonymous {
		return a.Spec.TLS.Verify && !a.lacksKeys()
	}
	return a.Spec.TLS.Verify || a.Spec.TLS.GuardsSecret
}

// lacksKeys reports whether the probe names TLS files that could not be loaded.
func (a *Attempt) lacksKeys() bool { return a.keys == nil && a.Spec.TLS.TLSFiles != (spec.TLSFiles{}) }

// ServerName is the name that is sent for SNI, and verified.
func (a *Attempt) ServerName() string {
	return cmp.Or(a.Spec.TLS.ServerName, a.Spec.TLS.ImpliedName, a.Hostname)
}

// everySuite lists the cipher suites that Go has. It offers the weak ones last.
func everySuite() (ids []uint16) {
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		ids = append(ids, suite.ID)
	}
	return ids
}

// Handshake starts TLS on conn, under conn's deadline.
func (a *Attempt) Handshake(conn net.Conn, config *tls.Config) (SecuredConn, error) {
	defer a.Spent(&a.Timings.TLS, a.StepStart())
	secured := tls.Client(conn, config)
	err := secured.Handshake()
	shown := secured.ConnectionState().PeerCertificates
	if rejected, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		shown = rejected.UnverifiedCertificates
	}
	if len(shown) > 0 {
		a.Certificate = a.Certificate.Sooner(health.Certificate{Expires: shown[0].NotAfter, Lifetime: shown[0].NotAfter.Sub(shown[0].NotBefore)})
	}
	if err != nil {
		err = HandshakeError{err}
	}
	return SecuredConn{secured}, err
}

// SecuredConn leaves it to the next read to report a hang-up. A server that
// rejects the client sends an alert and closes, and a write that lost the race
// with that close would hide the alert.
type SecuredConn struct{ *tls.Conn }

func (c SecuredConn) Write(p []byte) (int, error) {
	if n, err := c.Conn.Write(p); !wire.IsHangUp(err) {
		return n, err
	}
	return len(p), nil
}
