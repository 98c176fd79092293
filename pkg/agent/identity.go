package agent

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"strings"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/pilot-status/pilot-status/pkg/meshcert"
)

const (
	spiffePrefix       = "spiffe://"
	defaultTrustDomain = "cluster.local"
	// defaultServerPath is the account that the chart's pods run as.
	defaultServerPath = "/ns/istio-system/sa/pilot-status"
)

// identity gives each stream what to present, and whom to expect.
type identity struct {
	given      Credentials
	serverHost string
	// issued is nil unless the certificate comes from a CA address.
	issued *meshcert.Source
}

// presented is what one stream opens with.
type presented struct {
	transport credentials.TransportCredentials
	token     string
	leaf      *x509.Certificate
	// renewed is closed when the CA has replaced leaf.
	renewed <-chan struct{}
}

func newIdentity(given Credentials, serverHost string, log *slog.Logger) (*identity, error) {
	err := given.validate()
	if err != nil {
		return nil, err
	}
	i := &identity{given: given, serverHost: serverHost}
	if given.CAAddress != "" {
		i.issued, err = meshcert.New(meshcert.Options{
			Address: given.CAAddress, ServerName: given.CAServerName, RootsFile: given.CAFile,
			TokenFile: given.TokenFile, StateDir: given.StateDir, Lifetime: given.CertLifetime, Log: log,
		})
		if err != nil {
			return nil, err
		}
	}
	_, err = i.read()
	return i, err
}

// read returns the credentials as they are now. An expired certificate is among them:
// it tells pilot-status that this host is still there.
func (i *identity) read() (p presented, err error) {
	if i.given.Plaintext {
		return presented{transport: insecure.NewCredentials()}, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	var certificate *tls.Certificate
	switch {
	case i.issued != nil:
		p.renewed = i.issued.Renewed()
		certificate = i.issued.Certificate()
		config.RootCAs, err = i.issued.Roots()
	case i.given.CAFile != "":
		config.RootCAs, err = meshcert.ReadRoots(i.given.CAFile)
	}
	if err != nil {
		return presented{}, err
	}
	if i.given.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(i.given.CertFile, i.given.KeyFile)
		if err != nil {
			return presented{}, fmt.Errorf("read the client certificate %s and its key %s: %w", i.given.CertFile, i.given.KeyFile, err)
		}
		certificate = &pair
	}
	if certificate != nil {
		config.Certificates, p.leaf = []tls.Certificate{*certificate}, certificate.Leaf
	}
	if i.given.TokenFile != "" {
		// The token may be deleted once it has obtained a certificate.
		p.token, err = meshcert.ReadToken(i.given.TokenFile)
		if err != nil && (i.issued == nil || certificate == nil) {
			return presented{}, err
		}
	}
	i.expectServer(config, cmp.Or(meshcert.TrustDomain(p.leaf), defaultTrustDomain))
	p.transport = credentials.NewTLS(config)
	return p, nil
}

// replaces reports whether p has a token or a certificate that old had not.
func (p presented) replaces(old presented) bool {
	return p.token != "" && p.token != old.token || !p.leaf.Equal(old.leaf)
}

// expectServer makes config check the server's name. Every workload of a mesh has a
// certificate under the same root, so the chain alone proves nothing.
func (i *identity) expectServer(config *tls.Config, trustDomain string) {
	var host, id string
	switch name := i.given.ServerName; {
	case strings.HasPrefix(name, spiffePrefix):
		id = name
	case name == "" && i.given.CAFile != "":
		host, id = i.serverHost, spiffePrefix+trustDomain+defaultServerPath
	default:
		config.ServerName = name
		return
	}
	// crypto/tls can check no URI name, so its own check gives way to this one.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := meshcert.Verify(state.PeerCertificates, x509.VerifyOptions{Roots: config.RootCAs}); err != nil {
			return err
		}
		leaf := state.PeerCertificates[0]
		switch {
		case len(leaf.URIs) == 1 && leaf.URIs[0].String() == id, host != "" && leaf.VerifyHostname(host) == nil:
			return nil
		case host != "" && len(leaf.URIs) == 0:
			return leaf.VerifyHostname(host)
		default:
			return fmt.Errorf("the server's certificate is for %q, not %s: if that is the right server, give it as the server name", leaf.URIs, id)
		}
	}
}
