package probes

import (
	"slices"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const keptSamples = 30

// history is a target's latest attempts.
type history struct {
	last health.Result
	// samples run from oldest to newest.
	samples []api.Sample
}

func (h *history) add(result health.Result) {
	if len(h.samples) == keptSamples {
		h.samples = slices.Delete(h.samples, 0, 1)
	}
	h.samples = append(h.samples, api.Sample{At: result.Start, Latency: result.Latency, Outcome: result.Outcome})
	h.last = result
}

// Describe adds a target's latest attempts to its Detail.
func (s *Source) Describe(key api.Key, detail *api.Detail) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if job := s.jobs[key]; job != nil {
		detail.Last = job.history.last
		detail.Samples = slices.Clone(job.history.samples)
	}
}
