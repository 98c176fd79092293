package probes

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/monitor"
)

// overloadedAfter is how long attempts may prove nothing before a hold says so.
const overloadedAfter = 10 * time.Second

// results is what one Job's results add up to. There is one for every target, so what only
// some need is behind pointers.
type results struct {
	mark              string
	unproven, hasRole bool
	// ended is set once the job has been stopped or replaced, so that later results are ignored.
	ended bool
	// passing is set while the latest result that proved anything is a pass.
	passing bool
	verdict health.Verdict
	// failure is set while that result is a failure.
	failure *api.Failure
	unusual *unusual
}

// unusual is what a target needs that neither simply passes nor simply fails.
type unusual struct {
	// pass is the latest pass, while the verdict does not stand for it.
	pass, damped health.Verdict
	trouble      api.Hold
	voidSince    time.Time
}

// Report takes the report of one attempt.
func (s *Source) Report(report monitor.Report[*Job]) {
	job := report.Key
	if job.witness != nil {
		s.witnessed(job, report.Result.Outcome)
		return
	}
	s.mu.Lock()
	changed, current := false, !job.ended
	if current {
		job.history.add(report.Result)
		job.namespace.count(job, report.Result)
		changed = job.take(report)
	}
	s.mu.Unlock()
	if current && job.hasRole {
		s.options.Role(job.key, report.Result, report.Undamped.Status)
	}
	if changed {
		s.options.Changed(job.key)
	}
}

// take adds one attempt, and reports whether the evidence may now say something else.
func (r *results) take(report monitor.Report[*Job]) (changed bool) {
	result := report.Result
	pass := health.Verdict{Status: health.Healthy, Reason: result.Reason, Message: result.Message, ProbedAt: result.Start}
	if result.Outcome == health.Passed && pass.Same(report.Verdict) {
		changed = !r.passing || r.unusual != nil || !pass.Same(r.verdict)
		r.unproven, r.passing, r.verdict, r.failure, r.unusual = false, true, pass, nil, nil
		return changed
	}

	u := unusual{pass: r.verdict}
	if r.unusual != nil {
		u = *r.unusual
	}
	if r.verdict, u.damped = report.Undamped, (health.Verdict{}); !report.Verdict.Same(report.Undamped) {
		u.damped = report.Verdict
	}
	switch result.Outcome {
	case health.Passed:
		r.unproven, r.passing, r.failure = false, true, nil
		u = unusual{pass: pass, damped: u.damped}
	case health.Failed:
		if r.failure == nil {
			r.failure = &api.Failure{}
		}
		r.passing, *r.failure = false, extend(*r.failure, result)
		u = unusual{damped: u.damped}
	case health.Barred:
		u.trouble = api.Hold{Reason: result.Reason, Message: result.Message}
		if result.Alive() {
			// It vouches for its service, or a death among members that share a missing Secret would fail open.
			r.passing = true
			r.failure = nil
			u.pass = health.Verdict{Status: health.Healthy, Reason: health.ProbeSucceeded, ProbedAt: result.Start}
		}
	case health.Void:
		if u.voidSince.IsZero() {
			u.voidSince = result.End()
		}
		// The first message stays, so that two causes in turn cost no writes.
		if result.End().Sub(u.voidSince) >= overloadedAfter && u.trouble.Reason != health.ProberOverloaded {
			u.trouble = api.Hold{Reason: result.Reason, Message: result.Message}
		}
	}
	r.unusual = nil
	if u != (unusual{}) {
		r.unusual = new(u)
	}
	return true
}

// extend adds a failed attempt to a run of them, which may be empty.
func extend(run api.Failure, result health.Result) api.Failure {
	next := api.Failure{
		Kind: api.BadAnswer, TimedOut: result.Reason == health.Timeout,
		Began: result.Start, Ended: result.End(), Since: run.Since, Attempts: run.Attempts + 1,
	}
	if !run.Active() {
		next.Since = next.Ended
	}
	if result.Fault == health.Silence {
		next.Kind = api.Silent
	} else if result.Reason == health.ConnectionRefused {
		next.Kind = api.Refused
	}
	return next
}

// Evidence returns what the results since Start add up to.
func (s *Source) Evidence(key api.Key) api.Evidence {
	s.mu.Lock()
	defer s.mu.Unlock()
	job := s.jobs.Get(key)
	if job == nil {
		return api.Evidence{}
	}
	evidence := job.evidence()
	if failure := &evidence.Failure; failure.TimedOut {
		failure.Loss, failure.Shared = job.namespace.loss(), job.namespace.othersSince(job, failure.Since)
	}
	return evidence
}

func (r *results) evidence() api.Evidence {
	e := api.Evidence{Verdict: r.verdict, Pass: r.verdict}
	if u := r.unusual; u != nil {
		e.Pass, e.Damped, e.Trouble = u.pass, u.damped, u.trouble
	}
	if r.failure != nil {
		e.Failure = *r.failure
		e.Failure.Unproven = r.unproven
	}
	if !r.passing {
		e.Pass = health.Verdict{}
	}
	for _, verdict := range [...]*health.Verdict{&e.Verdict, &e.Pass} {
		if verdict.Status == health.Healthy {
			verdict.Message += r.mark
		}
	}
	return e
}
