package spec

import (
	"errors"
	"fmt"
	"strings"
)

// TLS is the tls field of a probe.
type TLS struct {
	Enabled bool
	// Verify is set if the probe asks for verification, which makes a bad certificate a failure.
	Verify bool
	// GuardsSecret is set if the probe carries a secret and says nothing of verification.
	// It verifies too, but only to protect the secret, so a bad certificate is a hold.
	GuardsSecret bool
	ServerName   string
	TLSFiles

	// A protocol may set these as it settles.
	ImpliedName string   // stands in for serverName
	Offers      []string // application protocols (ALPN)
}

// TLSFiles names a probe's PEM files. Any may be empty.
type TLSFiles struct{ CAFile, CertFile, KeyFile string }

func (t *TLS) unshown(u *Unshown) {
	if t.Verify {
		u.Add("tls.verify", "true")
	}
	u.Add("tls.serverName", t.ServerName)
	u.Add("tls.caFile", t.CAFile)
	u.Add("tls.certFile", t.CertFile)
	u.Add("tls.keyFile", t.KeyFile)
}

func (d *draft) setServerName(text string) (err error) {
	text = strings.TrimSpace(text)
	if text != "" {
		d.TLS.ServerName, _, err = ParseHost(text)
	}
	return err
}

func (d *draft) settleTLS() error {
	t := &d.TLS
	// An HTTP probe in the clear may be redirected to TLS.
	t.GuardsSecret = d.SecretRefs != nil && d.verifySet == nil && t.CAFile == ""
	if d.tlsSet == nil {
		return nil
	}
	switch {
	case !d.Dials:
		return fmt.Errorf("tls: %s makes no connection of its own", d.Key)
	case (t.CertFile == "") != (t.KeyFile == ""):
		return errors.New("tls: certFile and keyFile go together")
	case t.CAFile != "" && d.verifySet != nil && !*d.verifySet:
		return errors.New("tls: caFile has no effect with verify: false")
	}
	t.Enabled = *d.tlsSet
	t.Verify = t.CAFile != "" || (d.verifySet != nil && *d.verifySet)
	return nil
}
