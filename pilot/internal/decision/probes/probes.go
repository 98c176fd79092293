// Package probes is the source of evidence for targets that pilot-status probes itself.
//
// It hands targets to a scheduler, and keeps what their results add up to. A pass that says
// nothing new goes no further than this package.
package probes

import (
	"sync"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/monitor"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// Scheduler makes attempts, and hands each to Source.Report. It is a *monitor.Monitor. Its methods
// are called under the Source's lock, so they must not block or report.
type Scheduler interface {
	Put(*Job, monitor.Target)
	Delete(*Job)
	Witness(*Job)
	Hasten(*Job)
}

// Options connect a Source.
type Options struct {
	Scheduler Scheduler
	// Vet says whether a check may run at all. It is a probe.Prober's.
	Vet func(*probe.Check) (health.Result, bool)
	// Changed says that a target's evidence has changed. No lock is held, and it must not block.
	Changed func(api.Key)
}

// Source probes targets. Report and Describe may be called from any goroutine, and the other
// methods from one.
type Source struct {
	options Options

	mu         sync.Mutex
	jobs       map[api.Key]*Job
	witnesses  map[api.Key]*Job
	namespaces map[string]*timeouts
}

// Job is one stretch of probing of one target. It is also the scheduler's key, so a report
// that was on its way when the stretch ended finds nothing to act on.
type Job struct {
	key api.Key
	// witness is set for a single attempt, which has none of the other fields.
	witness *witness

	// ended is set once the job is no longer its target's.
	ended bool
	// hasRole makes every pass news, since its time can settle a conflict.
	hasRole bool
	// mark ends the message of a pass. See api.Target.Mark.
	mark     string
	evidence api.Evidence
	// voidSince is when attempts began to prove nothing.
	voidSince time.Time
	history   history
	// certificate is nil unless the target shows one.
	certificate *health.Certificate
	namespace   *timeouts
}

// Target returns the key of the target that is probed.
func (j *Job) Target() api.Key { return j.key }

// New returns a Source without targets.
func New(options Options) *Source {
	return &Source{options: options, jobs: map[api.Key]*Job{}, witnesses: map[api.Key]*Job{}, namespaces: map[string]*timeouts{}}
}

// Start drops the evidence on a target, and probes it unless it is drained or has no probe.
func (s *Source) Start(t *api.Target, start api.Start) {
	job := &Job{key: t.Key, hasRole: t.Probe.HasRole(), mark: t.Mark()}
	for _, check := range [...]*probe.Check{t.Probe, t.Startup} {
		if check == nil {
			continue
		}
		if barred, ok := s.options.Vet(check); !ok {
			job.take(barred, health.Verdict{})
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.namespaces[t.Key.Namespace] == nil {
		s.namespaces[t.Key.Namespace] = &timeouts{}
	}
	job.namespace = s.namespaces[t.Key.Namespace]
	last := s.jobs[t.Key]
	if last == nil {
		job.namespace.targets++
	} else {
		job.history = last.history
		last.ended = true
		s.options.Scheduler.Delete(last)
	}
	s.jobs[t.Key] = job
	if t.Probe != nil && t.Drain == "" {
		target := scheduled(t)
		target.Startup = t.Startup
		target.Stored = start.From
		target.Within = start.Within
		target.AtOnce = start.AtOnce
		s.options.Scheduler.Put(job, target)
	}
}

func scheduled(t *api.Target) monitor.Target {
	return monitor.Target{Probe: t.Probe, Tenant: t.Key.Namespace, Name: t.Key.Name}
}

// Stop forgets a target.
func (s *Source) Stop(key api.Key) {
	s.withJob(key, func(job *Job) {
		delete(s.jobs, key)
		job.ended = true
		job.namespace.targets--
		if job.namespace.targets == 0 {
			delete(s.namespaces, key.Namespace)
		}
		s.options.Scheduler.Delete(job)
	})
}

// Retry has a target probed now. The attempt counts towards no threshold.
func (s *Source) Retry(key api.Key) { s.withJob(key, s.options.Scheduler.Witness) }

// Hasten has a target probed now, in an attempt that counts.
func (s *Source) Hasten(key api.Key) { s.withJob(key, s.options.Scheduler.Hasten) }

// withJob calls do under the lock, if the target has a job.
func (s *Source) withJob(key api.Key, do func(*Job)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if job := s.jobs[key]; job != nil {
		do(job)
	}
}
