package probes

import (
	"math"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	keptSamples = 30
	// outcomeBits is the room in a sample for its outcome, counted from 1. That leaves 9 minutes for its latency.
	outcomeBits = 3
	maxMicros   = math.MaxUint32 >> outcomeBits
)

// history is a target's latest attempts, in little space: there is one for every target.
type history struct {
	// reason, message and unixMilli are those of the latest attempt.
	reason    health.Reason
	message   string
	unixMilli int64
	// samples has the latest first, and ends with unused ones, which are zero.
	samples [keptSamples]sample
}

type sample struct {
	// millisAfter is the time since the start of the attempt before.
	millisAfter int32
	// packed has the latency in microseconds, and below it the outcome.
	packed uint32
}

func (h *history) add(result health.Result) {
	start := result.Start.UnixMilli()
	gap := start - h.unixMilli
	if gap > math.MaxInt32 || gap < math.MinInt32 { // That is 24 days.
		h.samples = [keptSamples]sample{}
	}
	copy(h.samples[1:], h.samples[:])
	micros := uint32(min(max(result.Latency.Microseconds(), 0), maxMicros))
	h.samples[0] = sample{int32(gap), micros<<outcomeBits | uint32(result.Outcome+1)}
	h.reason, h.message, h.unixMilli = result.Reason, result.Message, start
}

// describe returns the latest attempt, and all from oldest to newest.
func (h *history) describe() (last health.Result, samples []api.Sample) {
	at := time.UnixMilli(h.unixMilli)
	for _, kept := range h.samples {
		if kept.packed == 0 {
			break
		}
		latency, outcome := time.Duration(kept.packed>>outcomeBits)*time.Microsecond, health.Outcome(kept.packed%(1<<outcomeBits))-1
		if samples = append(samples, api.Sample{At: at, Latency: latency, Outcome: outcome}); len(samples) == 1 {
			last = health.Result{Outcome: outcome, Reason: h.reason, Message: h.message, Start: at, Latency: latency}
		}
		at = at.Add(-time.Duration(kept.millisAfter) * time.Millisecond)
	}
	slices.Reverse(samples)
	return last, samples
}

// Describe adds a target's latest attempts to its Detail.
func (s *Source) Describe(key api.Key, detail *api.Detail) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if job := s.jobs.Get(key); job != nil {
		detail.Last, detail.Samples = job.history.describe()
	}
}
