package ads

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/pilot-status/pilot-status/pkg/meshcert"
)

// rereadAfter bounds how often handshakes look at the files.
const rereadAfter = time.Second

// keys are the server's certificate and its clients' roots, as last read.
type keys struct {
	read func() (keySet, error)
	// issued is nil unless the certificate comes from the mesh's CA.
	issued *meshcert.Source
	log    *slog.Logger

	mu     sync.Mutex
	good   keySet
	readAt time.Time
	broken bool
}

type keySet struct {
	certificate  *tls.Certificate
	clientRoots  *x509.CertPool
	trustDomains []string
}

// loadKeys returns nil if the options give the server no certificate.
func loadKeys(o Options) (k *keys, err error) {
	switch {
	case (o.CertFile == "") != (o.KeyFile == ""):
		return nil, errors.New("a TLS certificate and its key must be given together")
	case o.CAAddress != "" && o.CertFile != "":
		return nil, errors.New("the TLS certificate comes from a CA address or from files, and not from both")
	case (o.CAAddress == "") != (o.CATokenFile == ""):
		return nil, errors.New("a CA address and its token file must be given together")
	case o.CAAddress != "" && o.ClientCAFile == "":
		return nil, errors.New("a CA address needs the mesh's root as the client CA")
	case o.CAAddress != "":
		// The files may come later: in a new mesh, istiod has yet to publish its root.
		source, err := meshcert.New(meshcert.Options{
			Address: o.CAAddress, ServerName: o.CAServerName, RootsFile: o.ClientCAFile, TokenFile: o.CATokenFile, Log: o.Log,
		})
		return &keys{read: func() (keySet, error) { return fromMesh(source, o.TrustDomains) }, issued: source, log: o.Log}, err
	case o.CertFile != "":
		k = &keys{read: func() (keySet, error) { return fromFiles(o) }, log: o.Log, readAt: time.Now()}
		k.good, err = k.read()
		return k, err
	case o.ClientCAFile != "":
		return nil, errors.New("a client CA needs a TLS certificate and key for the server too")
	default:
		return nil, nil
	}
}

func fromFiles(o Options) (keySet, error) {
	certificate, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
	if err != nil {
		return keySet{}, fmt.Errorf("read the TLS certificate %s and its key %s: %w", o.CertFile, o.KeyFile, err)
	}
	set := keySet{certificate: &certificate, trustDomains: o.TrustDomains}
	if o.ClientCAFile != "" {
		set.clientRoots, err = meshcert.ReadRoots(o.ClientCAFile)
	}
	return set, err
}

// fromMesh trusts the mesh's own domain beside the given ones.
func fromMesh(source *meshcert.Source, trustDomains []string) (keySet, error) {
	certificate := source.Certificate()
	if certificate == nil {
		return keySet{}, nil
	}
	if own := meshcert.TrustDomain(certificate.Leaf); !slices.Contains(trustDomains, own) {
		trustDomains = append([]string{own}, trustDomains...)
	}
	roots, err := source.Roots()
	return keySet{certificate, roots, trustDomains}, err
}

func (k *keys) config() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			if certificate := k.current().certificate; certificate != nil {
				return certificate, nil
			}
			return nil, errors.New("the CA has issued no certificate yet")
		},
		// The chain is verified with each stream, where a refusal can say why and a
		// token can stand in. A handshake could only hang up.
		ClientAuth: tls.RequestClientCert,
		// No caller resumes a session, and a ticket would grow each connection's buffers.
		SessionTicketsDisabled: true,
	}
}

func (k *keys) current() keySet {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.good.certificate != nil && time.Since(k.readAt) < rereadAfter {
		return k.good
	}
	k.readAt = time.Now()
	set, err := k.read()
	switch {
	case err == nil:
		k.good = set
	case !k.broken:
		k.log.Warn("cannot reload the TLS files; the last good ones stay in use", "error", err)
	}
	k.broken = err != nil
	return k.good
}

// expiry returns when the certificate stops being valid, or the zero time if there is none.
func (k *keys) expiry() time.Time {
	if certificate := k.current().certificate; certificate != nil {
		return certificate.Leaf.NotAfter
	}
	return time.Time{}
}
