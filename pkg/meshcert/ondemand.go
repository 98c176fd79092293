package meshcert

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"time"
)

// firstWait is how long callers wait for the first certificate, from the first call.
const firstWait = 3 * time.Second

// RunOnDemand is Run from the first call of Identity on. Until then it leaves the CA alone.
func (s *Source) RunOnDemand(ctx context.Context) {
	select {
	case <-s.needed:
		s.Run(ctx)
	case <-ctx.Done():
	}
}

// Identity returns a certificate that has not expired, and the mesh's roots. The log has the cause of an error.
func (s *Source) Identity(ctx context.Context) (*tls.Certificate, *x509.CertPool, error) {
	issued := s.Renewed()
	if s.Certificate() == nil {
		ctx, cancel := context.WithDeadline(ctx, s.need())
		defer cancel()
		select {
		case <-issued:
		case <-ctx.Done():
		}
	}
	certificate := s.Certificate()
	if certificate == nil || time.Now().After(certificate.Leaf.NotAfter) {
		return nil, nil, errors.New("istiod's CA does not issue one, and the log says why")
	}
	roots, err := s.Roots()
	return certificate, roots, err
}
