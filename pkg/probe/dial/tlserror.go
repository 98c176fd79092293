package dial

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

// IsTLSAlert reports whether the server sent an alert. In TLS 1.3 the one for a
// bad client certificate comes after the handshake, at the first read.
func IsTLSAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

// isTLSError reports whether an error from after the handshake came from TLS.
func isTLSError(err error) bool {
	return IsTLSAlert(err) || strings.HasPrefix(strings.TrimPrefix(err.Error(), "local error: "), "tls: ")
}

// judgeTLS names the cause of a TLS failure. It leaves out the names and dates that
// crypto/x509 quotes, and any other text that the server could choose.
func (a *Attempt) judgeTLS(err error) Finding {
	if cause := certificateFault(err); cause != "" {
		if a.Spec.TLS.GuardsSecret {
			return LoginRefused(cause + ", so the secret was not sent: set tls.caFile and tls.serverName, or tls.verify: false")
		}
		f := Failed(health.TLSError, cause)
		f.BadCertificate = true
		return f
	}
	// crypto/tls tells most causes apart only by their text.
	has := func(text string) bool { return strings.Contains(err.Error(), text) }
	if has("failed to parse certificate") || has("unsupported type of public key") || has("keys are insecure") {
		const cause = "the prober cannot use the server's certificate, which is malformed or has a weak or rare kind of key"
		if !a.Spec.TLS.Verify {
			// Other clients may take it, so this says nothing about the server's health.
			return Finding{Outcome: health.Barred, Reason: health.InvalidProbe, Detail: cause}
		}
		return Failed(health.TLSError, cause)
	}
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch op, _ := errors.AsType[*net.OpError](err); {
	case notTLS:
		return Failed(health.TLSError, "the server does not speak TLS")
	case IsTLSAlert(err):
		// An alert is one byte, and this text is crypto/tls's name for it.
		return Failed(health.TLSError, "the server refused the handshake ("+op.Err.Error()+")"+alertMeaning(op.Err.Error()))
	case wire.IsHangUp(err):
		return Failed(health.TLSError, "the connection was closed during the TLS handshake")
	case has("protocol version"):
		return Failed(health.TLSError, "the server has only a TLS version that is too old")
	case has("cipher suite"), has("unsupported curve"), has("unsupported group"):
		return Failed(health.TLSError, "the server chose a cipher suite or curve that was not offered")
	case has("signature"):
		return Failed(health.TLSError, "the server's signature does not fit its certificate, or is of a kind that is not supported")
	case has("ALPN"):
		return Failed(health.TLSError, "the server chose an application protocol that was not offered")
	case has("renegotiation"):
		return Failed(health.TLSError, "the server's TLS renegotiation failed")
	case has("bad record MAC"):
		return Failed(health.TLSError, "the server's TLS data could not be decrypted")
	default:
		return Failed(health.TLSError, "the server broke the TLS protocol")
	}
}

// certificateFault says why verification failed, if it did.
func certificateFault(err error) string {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "the certificate is not valid for the server name"
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "the certificate is signed by an unknown authority"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "the certificate has expired or is not yet valid"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the certificate is not valid"
	}
	return ""
}

// alertMeaning explains the alerts whose names do not.
func alertMeaning(alert string) string {
	switch alert {
	case "tls: handshake failure", "tls: insufficient security level":
		return ": it shares no cipher suite or curve with the prober, or wants a client certificate or a server name"
	case "tls: internal error", "tls: unrecognized name":
		return ": it may have no certificate for the server name"
	default:
		return ""
	}
}
