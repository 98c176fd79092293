package ads

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

type signed struct {
	*x509.Certificate
	key ed25519.PrivateKey
}

// sign makes a certificate that lasts an hour. With no parent it signs itself.
func sign(t *testing.T, parent *signed, template x509.Certificate) *signed {
	public, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(time.Hour)
	}
	template.BasicConstraintsValid = true
	if parent == nil {
		parent = &signed{&template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, parent.Certificate, public, parent.key)
	must(t, err)
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	return &signed{certificate, key}
}

func named(t *testing.T, ids ...string) x509.Certificate {
	var template x509.Certificate
	for _, id := range ids {
		parsed, err := url.Parse(id)
		must(t, err)
		template.URIs = append(template.URIs, parsed)
	}
	return template
}

func TestOnlyASoundSPIFFECertificateNamesItsCaller(t *testing.T) {
	const id = "spiffe://cluster.local/ns/shop/sa/pay"
	root := sign(t, nil, x509.Certificate{IsCA: true})
	roots, domains := x509.NewCertPool(), []string{"cluster.local"}
	roots.AddCert(root.Certificate)

	middle := sign(t, root, x509.Certificate{IsCA: true})
	chain := []*x509.Certificate{sign(t, middle, named(t, id)).Certificate, middle.Certificate}
	caller, err := callerOfChain(chain, roots, domains)
	if err != nil || caller.Namespace != "shop" || caller.ServiceAccount != "pay" || caller.User != "system:serviceaccount:shop:pay" {
		t.Errorf("got %+v, %v", caller, err)
	}
	if _, err := callerOfChain(chain, nil, domains); err == nil {
		t.Error("a certificate passed with no roots to check it against")
	}

	expired, serverOnly := named(t, id), named(t, id)
	expired.NotAfter = time.Now().Add(-time.Minute)
	serverOnly.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	_, err = callerOfChain([]*x509.Certificate{sign(t, root, expired).Certificate}, roots, domains)
	if outdated, _ := errors.AsType[outdatedError](err); outdated.caller.ServiceAccount != "pay" {
		t.Errorf("an expired certificate does not say whose it was: %v", err)
	}
	if _, err = callerOfChain([]*x509.Certificate{sign(t, nil, expired).Certificate}, roots, domains); err == nil || errors.As(err, new(outdatedError)) {
		t.Errorf("an expired certificate of another root is believed: %v", err)
	}
	for want, leaf := range map[string]*signed{
		"unknown authority":        sign(t, nil, named(t, id)),
		"expired":                  sign(t, root, expired),
		"key usage":                sign(t, root, serverOnly),
		"0 URI names":              sign(t, root, named(t)),
		"2 URI names":              sign(t, root, named(t, id, id+"2")),
		`trust domain "elsewhere"`: sign(t, root, named(t, "spiffe://elsewhere/ns/shop/sa/pay")),
		`pay/x" is not spiffe`:     sign(t, root, named(t, id+"/x")),
		`pay:x" is not spiffe`:     sign(t, root, named(t, id+":x")),
		`sa/" is not spiffe`:       sign(t, root, named(t, "spiffe://cluster.local/ns/shop/sa/")),
		`"https://`:                sign(t, root, named(t, "https://cluster.local/ns/shop/sa/pay")),
	} {
		if _, err := callerOfChain([]*x509.Certificate{leaf.Certificate}, roots, domains); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}

func TestKeysFollowTheirFilesAndOutlastABrokenOne(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		options, dir := testOptions(), t.TempDir()
		options.CertFile, options.KeyFile = filepath.Join(dir, "cert"), filepath.Join(dir, "key")
		options.ClientCAFile = options.CertFile
		writeCert := func(s *signed) {
			must(t, os.WriteFile(options.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Raw}), 0o600))
		}
		writeKey := func(s *signed) {
			der, err := x509.MarshalPKCS8PrivateKey(s.key)
			must(t, err)
			must(t, os.WriteFile(options.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600))
		}
		first, second := sign(t, nil, x509.Certificate{IsCA: true}), sign(t, nil, x509.Certificate{IsCA: true})
		writeCert(first)
		writeKey(first)
		k, err := loadKeys(options)
		must(t, err)
		wantInUse := func(want *signed) {
			t.Helper()
			time.Sleep(rereadAfter)
			set := k.current()
			if _, err := want.Verify(x509.VerifyOptions{Roots: set.clientRoots}); err != nil || !set.certificate.Leaf.Equal(want.Certificate) {
				t.Fatalf("the wrong certificate or roots are in use (%v)", err)
			}
		}

		writeCert(second) // Halfway through a rotation, the key does not match.
		wantInUse(first)
		writeKey(second)
		wantInUse(second)
	})
}
