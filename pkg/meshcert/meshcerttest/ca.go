// Package meshcerttest is a stand-in for istiod's CA. Like istiod, it knows a caller by
// its certificate or its token, ends the handshake on a certificate that does not
// verify, dates certificates back, and sends all of its roots last.
package meshcerttest

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	security "istio.io/api/security/v1alpha1"
)

const backdating = 2 * time.Minute

// CA is the stand-in. Its methods are safe for concurrent use.
type CA struct {
	security.UnimplementedIstioCertificateServiceServer
	t        testing.TB
	lifetime time.Duration

	mu     sync.Mutex
	roots  []tls.Certificate
	signer tls.Certificate
	tokens map[string]string
	down   bool
	signed []string
}

// Serve runs a CA on listener until the test ends. Lifetime is its certificates' default.
func Serve(t testing.TB, listener net.Listener, lifetime time.Duration) *CA {
	ca := &CA{t: t, lifetime: lifetime, tokens: map[string]string{}}
	ca.AddRoot()
	ca.DropOldRoots()
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{GetConfigForClient: ca.config})))
	security.RegisterIstioCertificateServiceServer(server, ca)
	go func() { _ = server.Serve(listener) }() // Callers notice a CA that does not serve.
	t.Cleanup(server.Stop)
	return ca
}

// Accept makes a token stand for a SPIFFE ID.
func (ca *CA) Accept(token, id string) {
	ca.mu.Lock()
	defer ca.mu.Unlock()
	ca.tokens[token] = id
}

// SetDown starts or ends an outage.
func (ca *CA) SetDown(down bool) {
	ca.mu.Lock()
	defer ca.mu.Unlock()
	ca.down = down
}

// AddRoot starts a rotation: a new root is trusted and sent, and signs nothing yet.
func (ca *CA) AddRoot() {
	ca.mu.Lock()
	defer ca.mu.Unlock()
	root := &x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true}
	ca.roots = append(ca.roots, ca.withKey(root, nil))
}

// SignWithNewRoot is the second step of a rotation.
func (ca *CA) SignWithNewRoot() {
	ca.mu.Lock()
	defer ca.mu.Unlock()
	ca.signer = ca.roots[len(ca.roots)-1]
}

// DropOldRoots ends a rotation.
func (ca *CA) DropOldRoots() {
	ca.SignWithNewRoot()
	ca.mu.Lock()
	defer ca.mu.Unlock()
	ca.roots = []tls.Certificate{ca.signer}
}

// Roots returns the present roots in PEM.
func (ca *CA) Roots() string {
	ca.mu.Lock()
	defer ca.mu.Unlock()
	return ca.rootsLocked()
}

// Signed says, for each certificate so far, whether it was asked for by "token" or by "certificate".
func (ca *CA) Signed() []string {
	ca.mu.Lock()
	defer ca.mu.Unlock()
	return append([]string(nil), ca.signed...)
}

// CreateCertificate is the CA's one call.
func (ca *CA) CreateCertificate(ctx context.Context, request *security.IstioCertificateRequest) (*security.IstioCertificateResponse, error) {
	ca.mu.Lock()
	defer ca.mu.Unlock()
	by, id := "token", ca.tokens[strings.TrimPrefix(strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ""), "Bearer ")]
	from, _ := peer.FromContext(ctx)
	if info, _ := from.AuthInfo.(credentials.TLSInfo); len(info.State.PeerCertificates) > 0 {
		by, id = "certificate", info.State.PeerCertificates[0].URIs[0].String()
	}
	switch {
	case ca.down:
		return nil, status.Error(codes.Unavailable, "the CA is down")
	case id == "":
		return nil, status.Error(codes.Unauthenticated, "unknown caller")
	}
	block, _ := pem.Decode([]byte(request.GetCsr()))
	csr, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil, err
	}
	uri, err := url.Parse(id)
	if err != nil {
		return nil, err
	}
	lifetime := ca.lifetime
	if asked := request.GetValidityDuration(); asked > 0 {
		lifetime = time.Duration(asked) * time.Second
	}
	ca.signed = append(ca.signed, by)
	leaf := ca.sign(&x509.Certificate{URIs: []*url.URL{uri}, NotAfter: time.Now().Add(lifetime)}, csr.PublicKey, &ca.signer)
	return &security.IstioCertificateResponse{CertChain: []string{encode(leaf), ca.rootsLocked()}}, nil
}

func (ca *CA) config(*tls.ClientHelloInfo) (*tls.Config, error) {
	ca.mu.Lock()
	defer ca.mu.Unlock()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca.rootsLocked()))
	own := ca.withKey(&x509.Certificate{DNSNames: []string{"istiod.istio-system.svc"}}, &ca.signer)
	return &tls.Config{Certificates: []tls.Certificate{own}, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: roots}, nil
}

func (ca *CA) rootsLocked() string {
	var roots strings.Builder
	for _, root := range ca.roots {
		roots.WriteString(encode(root.Leaf))
	}
	return roots.String()
}

// withKey makes a long-lived certificate and its key. With no parent it signs itself.
func (ca *CA) withKey(template *x509.Certificate, parent *tls.Certificate) tls.Certificate {
	public, key, err := ed25519.GenerateKey(nil)
	ca.must(err)
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotAfter = time.Now().AddDate(10, 0, 0)
	leaf := ca.sign(template, public, parent)
	return tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}
}

func (ca *CA) sign(template *x509.Certificate, public crypto.PublicKey, parent *tls.Certificate) *x509.Certificate {
	template.NotBefore = time.Now().Add(-backdating)
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, public, parent.PrivateKey)
	ca.must(err)
	leaf, err := x509.ParseCertificate(der)
	ca.must(err)
	return leaf
}

func (ca *CA) must(err error) {
	if err != nil {
		ca.t.Error(err)
	}
}

func encode(certificate *x509.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
}
