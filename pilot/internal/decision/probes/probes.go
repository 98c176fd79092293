// Package probes is the source of evidence for targets that pilot-status probes itself.
//
// It hands targets to a scheduler, and keeps what their results add up to. A pass that says
// nothing new goes no further than this package.
package probes

import (
	"sync"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/monitor"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// Scheduler makes attempts, and hands each to Source.Report. It is a *monitor.Monitor.
type Scheduler interface {
	Put(*Job, monitor.Target)
	Delete(*Job)
	Witness(*Job)
}

// Options connect a Source.
type Options struct {
	Scheduler Scheduler
	// Vet says whether a check may run at all. It is a probe.Prober's.
	Vet func(*probe.Check) (health.Result, bool)
	// Changed says that a target's evidence has changed. No lock is held, and it must not block.
	Changed func(api.Key)
	// Role takes every result of a probe that asks for a role, with the verdict after it, before
	// Changed is called. No lock is held, and it must not block.
	Role func(api.Key, health.Result, health.Status)
}

// Source probes targets. Report and Describe may be called from any goroutine, and the other
// methods from one.
type Source struct {
	options Options

	mu         sync.Mutex
	jobs       api.Table[*Job]
	witnesses  map[api.Key]*Job
	namespaces map[string]*timeouts
}

// Job is one stretch of probing of one target. It is also the scheduler's key, so a report
// that was on its way when the stretch ended finds nothing to act on.
type Job struct {
	key api.Key
	// witness is set for a single attempt, which has none of the other fields.
	witness *witness

	results
	history   history
	namespace *timeouts
}

// Target returns the key of the target that is probed.
func (j *Job) Target() api.Key { return j.key }

// New returns a Source without targets.
func New(options Options) *Source {
	return &Source{options: options, witnesses: map[api.Key]*Job{}, namespaces: map[string]*timeouts{}}
}

// Start drops the evidence on a target, and probes it unless it is drained or has no probe.
func (s *Source) Start(t *api.Target, start api.Start) {
	job := &Job{key: t.Key, results: results{hasRole: t.Probe.HasRole(), mark: start.Mark, unproven: start.Unproven}}
	for _, check := range [...]*probe.Check{t.Probe, t.Startup} {
		if check == nil {
			continue
		}
		if barred, ok := s.options.Vet(check); !ok {
			job.take(monitor.Report[*Job]{Result: barred})
		}
	}

	s.mu.Lock()
	if job.namespace = s.namespaces[t.Key.Namespace]; job.namespace == nil {
		job.namespace = &timeouts{}
		s.namespaces[t.Key.Namespace] = job.namespace
	}
	last := s.jobs.Get(t.Key)
	if last == nil {
		job.namespace.targets++
	} else {
		job.history, last.ended = last.history, true
	}
	s.jobs.Put(t.Key, job)
	s.mu.Unlock()

	if last != nil {
		s.options.Scheduler.Delete(last)
	}
	if t.Probe != nil && t.Drain == "" {
		target := scheduled(t)
		target.Startup, target.Stored, target.Within, target.AtOnce = t.Startup, start.From, start.Within, start.AtOnce
		s.options.Scheduler.Put(job, target)
	}
}

func scheduled(t *api.Target) monitor.Target {
	return monitor.Target{Probe: t.Probe, Tenant: t.Key.Namespace, Name: t.Key.Name}
}

// Stop forgets a target.
func (s *Source) Stop(key api.Key) {
	s.mu.Lock()
	job := s.jobs.Get(key)
	if job != nil {
		s.jobs.Delete(key)
		job.ended = true
		if job.namespace.targets--; job.namespace.targets == 0 {
			delete(s.namespaces, key.Namespace)
		}
	}
	s.mu.Unlock()
	if job != nil {
		s.options.Scheduler.Delete(job)
	}
}

// Retry has a target probed now. The attempt counts towards no threshold.
func (s *Source) Retry(key api.Key) {
	s.mu.Lock()
	job := s.jobs.Get(key)
	s.mu.Unlock()
	if job != nil {
		s.options.Scheduler.Witness(job)
	}
}
