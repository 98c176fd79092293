package probes

import (
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// noteCertificate keeps the last one through passes without a handshake, as on a kept connection.
func (j *Job) noteCertificate(result health.Result) {
	switch {
	case !result.Certificate.Expires.IsZero():
		j.certificate = new(result.Certificate)
	case result.Outcome == health.Failed:
		j.certificate = nil
	}
}

// Certificates returns the certificate of each target that shows one. Any goroutine may call it.
func (s *Source) Certificates() map[api.Key]health.Certificate {
	s.mu.Lock()
	defer s.mu.Unlock()
	shown := map[api.Key]health.Certificate{}
	for key, job := range s.jobs {
		if job.certificate != nil {
			shown[key] = *job.certificate
		}
	}
	return shown
}
