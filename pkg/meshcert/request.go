package meshcert

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	security "istio.io/api/security/v1alpha1"
)

const requestTimeout = 10 * time.Second

// obtain asks with the certificate, and failing that with the token. It never shows
// both: istiod ends the handshake on a certificate that it does not take.
func (s *Source) obtain(ctx context.Context) (issued, error) {
	var causes []string
	switch current := s.Certificate(); {
	case current == nil:
	case time.Now().After(current.Leaf.NotAfter):
		causes = append(causes, "the certificate expired at "+current.Leaf.NotAfter.UTC().Format(time.RFC3339)+", so a token is needed")
	default:
		next, err := s.request(ctx, *current)
		if err == nil {
			return next, nil
		}
		causes = append(causes, "with the certificate: "+err.Error())
	}
	if s.options.TokenFile != "" {
		next, err := s.requestByToken(ctx)
		if err == nil {
			return next, nil
		}
		causes = append(causes, "with the token: "+err.Error())
	}
	return issued{}, errors.New(strings.Join(causes, "; "))
}

// hasOtherAccount reports whether there is a token that has not expired, and is of another
// account than the certificate, as when the host has been given a new one.
func (s *Source) hasOtherAccount() bool {
	token, _ := ReadToken(s.options.TokenFile) // It may have been deleted.
	claims, current := ClaimsOf(token), s.Certificate()
	name, isAccount := strings.CutPrefix(claims.Subject, AccountPrefix)
	return isAccount && (claims.Expiry == 0 || time.Now().Unix() < claims.Expiry) &&
		current != nil && current.Leaf.URIs[0].Path != "/ns/"+strings.Replace(name, ":", "/sa/", 1)
}

func (s *Source) requestByToken(ctx context.Context) (issued, error) {
	token, err := ReadToken(s.options.TokenFile)
	if err != nil {
		return issued{}, err
	}
	return s.request(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token))
}

// request has a new key signed. It dials anew, since the CA knows a caller by the
// certificate of its connection.
func (s *Source) request(ctx context.Context, shown ...tls.Certificate) (issued, error) {
	roots, err := s.Roots()
	if err != nil {
		return issued{}, err
	}
	key, csr, err := newKey()
	if err != nil {
		return issued{}, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: s.options.ServerName, RootCAs: roots, Certificates: shown}
	conn, err := grpc.NewClient("passthrough:///"+s.options.Address, grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithContextDialer(s.dial))
	if err != nil {
		return issued{}, err
	}
	defer func() { _ = conn.Close() }() // It fails only if it is closed already.
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := security.NewIstioCertificateServiceClient(conn).CreateCertificate(ctx,
		&security.IstioCertificateRequest{Csr: csr, ValidityDuration: int64(s.options.Lifetime.Seconds())})
	if err != nil {
		return issued{}, fmt.Errorf("%s: %.512s", status.Code(err), status.Convert(err).Message())
	}
	return issuedOf(key, answer.GetCertChain())
}

// newKey returns a key and a signing request for it, in PEM. The CA fills in the name.
func newKey() (key, csr string, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", "", err
	}
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(private)
	csrDER, csrErr := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, private)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csrDER})), errors.Join(keyErr, csrErr)
}

// issuedOf reads the CA's answer, whose last element holds the mesh's roots.
func issuedOf(key string, chain []string) (issued, error) {
	if len(chain) < 2 {
		return issued{}, errors.New("the CA's answer lacks the certificate or the root")
	}
	last := len(chain) - 1
	next, err := parse([]byte(key+strings.Join(chain[:last], "\n")), []byte(chain[last]))
	if err != nil {
		return issued{}, fmt.Errorf("the CA's answer cannot be used: %w", err)
	}
	if expiry := next.certificate.Leaf.NotAfter; time.Now().After(expiry) {
		return issued{}, fmt.Errorf("the new certificate expired at %s: check this host's clock", expiry.UTC().Format(time.RFC3339))
	}
	return next, nil
}

func parse(identity, roots []byte) (issued, error) {
	certificate, err := tls.X509KeyPair(identity, identity)
	if err != nil {
		return issued{}, err
	}
	if TrustDomain(certificate.Leaf) == "" {
		return issued{}, errors.New("the certificate has no SPIFFE ID")
	}
	return issued{certificate: &certificate, identity: identity, roots: roots}, nil
}
