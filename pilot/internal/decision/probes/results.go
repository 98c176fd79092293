package probes

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/monitor"
)

// overloadedAfter is how long attempts may prove nothing before a hold says so.
const overloadedAfter = 10 * time.Second

// Report takes the report of one attempt.
func (s *Source) Report(report monitor.Report[*Job]) {
	job := report.Key
	if job.witness != nil {
		s.witnessed(job, report.Result)
		return
	}
	s.mu.Lock()
	if job.ended {
		s.mu.Unlock()
		return
	}
	job.history.add(report.Result)
	job.noteCertificate(report.Result)
	job.namespace.count(job, report.Result)
	changed := job.take(report.Result, report.Verdict)
	s.mu.Unlock()
	if changed {
		s.options.Changed(job.key)
	}
}

// take adds one attempt, and reports whether the evidence may now say something else.
func (j *Job) take(result health.Result, verdict health.Verdict) (changed bool) {
	last := j.evidence
	switch result.Outcome {
	case health.Passed:
		pass := health.Verdict{Status: health.Healthy, Reason: result.Reason, Message: result.Message, ProbedAt: result.Start}
		j.evidence = api.Evidence{Verdict: verdict, Pass: pass, Claim: result.Claim}
		j.voidSince = time.Time{}
		return j.hasRole || !pass.Same(last.Pass) || !verdict.Same(last.Verdict) || last.Trouble.Active()
	case health.Failed:
		j.evidence = api.Evidence{Verdict: verdict, Failure: extend(last.Failure, result)}
		j.voidSince = time.Time{}
	case health.Barred:
		j.evidence.Trouble = api.Hold{Reason: result.Reason, Message: result.Message}
		if result.Alive() {
			// It vouches for its service, or a death among members that share a missing Secret would fail open.
			j.evidence.Pass = health.Verdict{Status: health.Healthy, Reason: health.ProbeSucceeded, ProbedAt: result.Start}
			j.evidence.Failure = api.Failure{}
		}
	case health.Void:
		if j.voidSince.IsZero() {
			j.voidSince = result.End()
		}
		// The first message stays, so that two causes in turn cost no writes.
		if result.End().Sub(j.voidSince) >= overloadedAfter && last.Trouble.Reason != health.ProberOverloaded {
			j.evidence.Trouble = api.Hold{Reason: result.Reason, Message: result.Message}
		}
		return j.evidence.Trouble != last.Trouble // Otherwise a verdict that waits for an attempt would ask for one without a pause.
	}
	return true
}

// extend adds a failed attempt to a run of them, which may be empty.
func extend(run api.Failure, result health.Result) api.Failure {
	if !run.Active() {
		run.Since = result.End()
	}
	return api.Failure{
		Fault: result.Fault, TimedOut: result.Reason == health.Timeout,
		Began: result.Start, Ended: result.End(), Since: run.Since, Attempts: run.Attempts + 1,
	}
}

// Evidence returns what the results since Start add up to.
func (s *Source) Evidence(key api.Key) api.Evidence {
	s.mu.Lock()
	defer s.mu.Unlock()
	job := s.jobs[key]
	if job == nil {
		return api.Evidence{}
	}
	e := job.evidence
	if e.Failure.TimedOut {
		e.Failure.Loss = job.namespace.loss()
		e.Failure.Shared = job.namespace.othersSince(job, e.Failure.Since)
	}
	for _, verdict := range []*health.Verdict{&e.Verdict, &e.Pass} {
		if verdict.Status == health.Healthy {
			verdict.Message += job.mark
		}
	}
	return e
}
