package meshcert

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"sync"
	"time"
)

// firstWait is how long callers wait for the first certificate, from the first call.
const firstWait = 3 * time.Second

// OnDemand is a Source that leaves the CA alone until its certificate is first asked for.
type OnDemand struct {
	source *Source
	needed chan struct{}
	// need closes needed, and returns the time after which no caller waits.
	need func() time.Time
}

// NewOnDemand is New for an OnDemand.
func NewOnDemand(options Options) (*OnDemand, error) {
	source, err := New(options)
	if err != nil {
		return nil, err
	}
	d := &OnDemand{source: source, needed: make(chan struct{})}
	d.need = sync.OnceValue(func() time.Time {
		close(d.needed)
		return time.Now().Add(firstWait)
	})
	return d, nil
}

// Run is Source.Run from the first call of Identity on.
func (d *OnDemand) Run(ctx context.Context) {
	select {
	case <-d.needed:
		d.source.Run(ctx)
	case <-ctx.Done():
	}
}

// Identity returns a certificate that has not expired, and the mesh's roots. The log has the cause of an error.
func (d *OnDemand) Identity(ctx context.Context) (*tls.Certificate, *x509.CertPool, error) {
	issued := d.source.Renewed()
	if d.source.Certificate() == nil {
		ctx, cancel := context.WithDeadline(ctx, d.need())
		defer cancel()
		select {
		case <-issued:
		case <-ctx.Done():
		}
	}
	certificate := d.source.Certificate()
	if certificate == nil || time.Now().After(certificate.Leaf.NotAfter) {
		return nil, nil, errors.New("istiod's CA does not issue one, and the log says why")
	}
	roots, err := d.source.Roots()
	return certificate, roots, err
}
