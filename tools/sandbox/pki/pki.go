// Package pki is a throwaway certificate authority for loopback servers and their clients.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Authority signs certificates.
type Authority struct {
	// PEM is the root certificate, and File a file that holds it.
	PEM  []byte
	File string

	dir  string
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// Certificate is a leaf that serves both as a server's and as a client's.
type Certificate struct {
	TLS tls.Certificate
	// Dir holds root-cert.pem, cert-chain.pem and key.pem: the layout that Istio's tools read.
	Dir               string
	CertFile, KeyFile string
}

// New makes an authority that keeps its files under dir.
func New(dir string) (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	root := template("sandbox root " + rand.Text()[:8])
	root.IsCA, root.BasicConstraintsValid, root.KeyUsage = true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, root, root, key.Public(), key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	a := &Authority{PEM: encode("CERTIFICATE", der), File: filepath.Join(dir, "root-cert.pem"), dir: dir, cert: cert, key: key}
	return a, os.WriteFile(a.File, a.PEM, 0o600)
}

// Pool returns a pool that trusts this authority alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.cert)
	return pool
}

// Issue signs a certificate for the given names: DNS names, IP addresses and URIs such as SPIFFE identities.
func (a *Authority) Issue(names ...string) (*Certificate, error) {
	return a.IssueUntil(time.Now().AddDate(1, 0, 0), names...)
}

// IssueUntil is Issue for a certificate whose year ends at the given time.
func (a *Authority) IssueUntil(expires time.Time, names ...string) (*Certificate, error) {
	leaf := template("sandbox leaf")
	leaf.NotBefore = expires.AddDate(-1, 0, 0).Add(-time.Hour)
	leaf.NotAfter = expires
	leaf.KeyUsage = x509.KeyUsageDigitalSignature
	leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	for _, name := range names {
		if err := addName(leaf, name); err != nil {
			return nil, err
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, a.cert, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(a.dir, "cert")
	if err != nil {
		return nil, err
	}
	c := &Certificate{
		TLS:      tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key},
		Dir:      dir,
		CertFile: filepath.Join(dir, "cert-chain.pem"),
		KeyFile:  filepath.Join(dir, "key.pem"),
	}
	return c, errors.Join(
		os.WriteFile(filepath.Join(dir, "root-cert.pem"), a.PEM, 0o600),
		os.WriteFile(c.CertFile, encode("CERTIFICATE", der), 0o600),
		os.WriteFile(c.KeyFile, encode("EC PRIVATE KEY", keyDER), 0o600),
	)
}

func addName(cert *x509.Certificate, name string) error {
	switch ip := net.ParseIP(name); {
	case ip != nil:
		cert.IPAddresses = append(cert.IPAddresses, ip)
	case strings.Contains(name, "://"):
		uri, err := url.Parse(name)
		if err != nil {
			return fmt.Errorf("certificate name: %w", err)
		}
		cert.URIs = append(cert.URIs, uri)
	default:
		cert.DNSNames = append(cert.DNSNames, name)
	}
	return nil
}

func template(commonName string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: commonName},
		NotBefore: now.Add(-time.Hour),
		NotAfter:  now.AddDate(1, 0, 0),
	}
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
