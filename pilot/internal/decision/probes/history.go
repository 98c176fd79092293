package probes

import (
	"math"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const keptSamples = 30

// history is a target's latest attempts.
type history struct {
	// reason and message are those of the newest.
	reason  health.Reason
	message string
	// samples run from oldest to newest.
	samples []sample
}

// sample is what is shown of an earlier attempt, in 16 bytes. Whole times would take a tenth more memory for a probed entry.
type sample struct {
	unixNano      int64
	latencyMicros uint32
	outcome       health.Outcome
}

func (h *history) add(result health.Result) {
	switch len(h.samples) {
	case 0:
		h.samples = make([]sample, 0, keptSamples)
	case keptSamples:
		h.samples = slices.Delete(h.samples, 0, 1)
	}
	latency := min(result.Latency.Microseconds(), math.MaxUint32)
	h.samples = append(h.samples, sample{result.Start.UnixNano(), uint32(latency), result.Outcome})
	h.reason = result.Reason
	h.message = result.Message
}

// Describe adds a target's latest attempts to its Detail.
func (s *Source) Describe(key api.Key, detail *api.Detail) {
	s.mu.Lock()
	defer s.mu.Unlock()
	job := s.jobs[key]
	if job == nil || len(job.history.samples) == 0 {
		return
	}
	for _, kept := range job.history.samples {
		latency := time.Duration(kept.latencyMicros) * time.Microsecond
		detail.Samples = append(detail.Samples, health.Result{Start: time.Unix(0, kept.unixNano), Latency: latency, Outcome: kept.outcome})
	}
	detail.Last = detail.Samples[len(detail.Samples)-1]
	detail.Last.Reason = job.history.reason
	detail.Last.Message = job.history.message
}
