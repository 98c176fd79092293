package dial

import (
	"context"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// loadCredentials reads the TLS files and the secrets that the probe names.
func (a *Attempt) loadCredentials() (err error) {
	a.keys, err = a.loadKeys(a.Check)
	if err != nil {
		return err
	}
	return a.loadSecrets()
}

// withoutCredential follows the hold of a probe whose credential is missing or refused. It
// checks what a stranger can, so that the server's death is noticed as soon as ever.
func (a *Attempt) withoutCredential(ctx context.Context, hold Finding) Finding {
	if hold.Outcome != health.Barred {
		return hold
	}
	a.Anonymous = true
	a.SecretValues = nil
	a.owner = nil
	a.restart()
	f := a.anew(ctx)
	// A server that wants a client certificate may say anything to a client without one.
	aboutUs := a.lacksKeys() && f.fault != health.Silence && f.fault != health.Refusal && f.fault != health.Slowness
	switch {
	case f.Outcome == health.Passed, f.Outcome == health.Failed && aboutUs:
		hold.partial = true
		return hold
	case f.Outcome == health.Failed:
		f.partial = true
		return f
	default:
		return hold
	}
}
