package meshcert

import "crypto/x509"

// Verify checks a chain as a TLS peer sends it: the leaf, and then its intermediates.
func Verify(chain []*x509.Certificate, options x509.VerifyOptions) error {
	options.Intermediates = x509.NewCertPool()
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(options)
	return err
}

// TrustDomain returns that of a SPIFFE certificate, or "" for any other and for nil.
func TrustDomain(leaf *x509.Certificate) string {
	if leaf == nil || len(leaf.URIs) != 1 || leaf.URIs[0].Scheme != "spiffe" {
		return ""
	}
	return leaf.URIs[0].Host
}
