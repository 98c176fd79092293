package dial

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/meshcert"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

// IdentityFunc returns the prober's certificate and the mesh's roots. It is called only once a
// sidecar has answered, and may wait a little. The text of its error is stored, so it must be stable.
type IdentityFunc func(context.Context) (*tls.Certificate, *x509.CertPool, error)

// errBlocked ends a handshake whose route holds the cause.
var errBlocked = errors.New("mesh TLS is not possible")

func meshHold(cause string) Finding {
	return Finding{Outcome: health.Barred, Reason: health.InvalidProbe, Detail: "the sidecar wants mesh TLS, and " + cause}
}

func certificateRefused() Finding { return meshHold("refuses the prober's certificate") }

// meshConfig leaves verification to its caller, since a mesh certificate holds no host name.
func meshConfig(offers []string, verify func(tls.ConnectionState) error) *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true,
		VerifyConnection:   verify,
		NextProtos:         offers,
		CurvePreferences:   []tls.CurveID{tls.X25519, tls.CurveP256},
	}
}

// meshOffers are the application protocols by which a permissive sidecar knows mesh TLS.
func (a *Attempt) meshOffers() []string {
	if a.Spec.TLS.Enabled || a.Spec.MeshOffers == nil {
		return []string{"istio"}
	}
	return a.Spec.MeshOffers
}

// meshHandshake starts mesh TLS on conn. The prober shows its certificate only to the check's own peer.
func (a *Attempt) meshHandshake(ctx context.Context, conn net.Conn) (net.Conn, error) {
	defer a.Spent(&a.Timings.TLS, a.StepStart())
	r := a.route
	var own *tls.Certificate
	config := meshConfig(a.meshOffers(), func(state tls.ConnectionState) error {
		if meshcert.TrustDomain(state.PeerCertificates[0]) == "" {
			return errBlocked
		}
		r.sidecar = true
		own, r.obstacle = a.trust(ctx, state.PeerCertificates)
		if own == nil {
			return errBlocked
		}
		return conn.SetDeadline(a.Deadline)
	})
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own, nil }
	secured := tls.Client(conn, config)
	err := secured.Handshake()
	switch {
	case err == nil:
		r.last = &meshConn{SecuredConn: SecuredConn{secured}}
		return r.last, nil
	case r.blocked():
	case IsTimeout(err):
		r.obstacle = a.TimedOut("no mesh TLS handshake")
	case own != nil && IsTLSAlert(err):
		r.obstacle = certificateRefused()
	default:
		r.obstacle = Failed(health.TLSError, "no sidecar completes a mesh TLS handshake")
	}
	return nil, HandshakeError{err}
}

// trust returns the certificate to show to a sidecar, or else why it gets none.
func (a *Attempt) trust(ctx context.Context, chain []*x509.Certificate) (*tls.Certificate, Finding) {
	if a.Identity == nil {
		return nil, meshHold("this prober has no mesh certificate")
	}
	asked := time.Now()
	own, roots, err := a.Identity(ctx)
	a.Deadline = a.Deadline.Add(time.Since(asked)) // The wait is not the target's.
	if err != nil {
		return nil, meshHold("the prober has no mesh certificate: " + err.Error())
	}
	err = meshcert.Verify(chain, x509.VerifyOptions{Roots: roots})
	_, otherCA := errors.AsType[x509.UnknownAuthorityError](err)
	switch {
	case otherCA:
		return nil, meshHold("its certificate is from another CA than the prober's")
	case err != nil:
		return nil, Failed(health.TLSError, "the sidecar's certificate has expired, or is not valid")
	case !a.Peer.Is(chain[0].URIs[0].Path):
		return nil, Failed(health.TLSError, "the sidecar's certificate is not that of "+a.Peer.String())
	default:
		return own, Finding{}
	}
}

// isStrict reports whether a sidecar takes nothing but mesh TLS. Only then does it show its
// certificate to a client that offers none of Istio's protocols.
func (a *Attempt) isStrict(ctx context.Context, to netip.AddrPort) (strict bool) {
	a.restart()
	conn, err := a.Dial(ctx, to, a.Deadline, nil)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = tls.Client(conn, meshConfig(nil, func(state tls.ConnectionState) error {
		strict = meshcert.TrustDomain(state.PeerCertificates[0]) != ""
		return errBlocked
	})).Handshake() // It always fails.
	return strict
}

// meshConn remembers how a connection ended before its first byte, which protocols do not tell.
type meshConn struct {
	SecuredConn
	heard, hungUp, alerted atomic.Bool
}

func (c *meshConn) Read(p []byte) (int, error) {
	n, err := c.SecuredConn.Read(p)
	if n > 0 {
		c.heard.Store(true)
	}
	if err != nil && !c.heard.Load() {
		c.hungUp.Store(wire.IsHangUp(err))
		c.alerted.Store(IsTLSAlert(err))
	}
	return n, err
}
