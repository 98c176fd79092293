package probes

import (
	"slices"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// mostWaiting bounds the callers that wait behind a witness that hangs.
const mostWaiting = 64

// witness is a single attempt on any target, this replica's or not.
type witness struct {
	// callers get the result. later came after the attempt was asked for, and share the
	// next one, which is on target.
	callers, later []func(health.Result)
	target         *api.Target
}

// Try probes a target once, in an attempt that starts after the call, and hands the result to done,
// which must not block or call the Source. However many ask, a target has one such attempt at a time.
func (s *Source) Try(t *api.Target, done func(health.Result)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	running := s.witnesses[t.Key]
	switch {
	case t.Probe == nil, running != nil && len(running.witness.later) == mostWaiting:
		done(health.Result{Outcome: health.Void})
	case running != nil:
		running.witness.later = append(running.witness.later, done)
		running.witness.target = t
	default:
		s.beginWitnessLocked(t, done)
	}
}

// Cancel ends a target's single attempt, and answers all who wait for it with Void.
func (s *Source) Cancel(key api.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	job := s.witnesses[key]
	if job == nil {
		return
	}
	delete(s.witnesses, key)
	s.options.Scheduler.Delete(job)
	for _, done := range slices.Concat(job.witness.callers, job.witness.later) {
		done(health.Result{Outcome: health.Void})
	}
}

func (s *Source) beginWitnessLocked(t *api.Target, callers ...func(health.Result)) {
	job := &Job{key: t.Key, witness: &witness{callers: callers}}
	s.witnesses[t.Key] = job
	once := scheduled(t)
	once.Once = true
	s.options.Scheduler.Put(job, once)
}

func (s *Source) witnessed(job *Job, result health.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.witnesses[job.key] != job { // It was cancelled.
		return
	}
	w := job.witness
	delete(s.witnesses, job.key)
	if len(w.later) > 0 {
		s.beginWitnessLocked(w.target, w.later...)
	}
	for _, done := range w.callers {
		done(result)
	}
}
