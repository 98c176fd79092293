package agent

import (
	"log/slog"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/monitor"
)

// reporter turns attempts into reports.
//
// A central prober that runs out of descriptors or processes knows nothing of its
// targets. An agent shares its host with the workload, which then lacks them too.
// A probe that may not run as it is configured says nothing of the workload, and that
// is what the server is told.
type reporter struct {
	report func(health.Verdict)
	log    *slog.Logger
	// failAfter is how long attempts may prove nothing before that is a failure.
	failAfter time.Duration
	damper    health.Damper
	// verdict is the monitor's latest, damped.
	verdict health.Verdict

	// cause is why attempts prove nothing, and since when. It is empty while they do.
	cause string
	since time.Time
	// overruled is set while the last report is not the monitor's verdict.
	overruled bool
	sent      health.Status
}

func newReporter(rules health.Rules, report func(health.Verdict), log *slog.Logger) *reporter {
	return &reporter{report: report, log: log, damper: health.Damper{Damping: rules.Damping}, failAfter: time.Duration(rules.FailureThreshold) * rules.Period}
}

// attempted is the monitor's callback, which is never called twice at once.
func (p *reporter) attempted(r monitor.Report[struct{}]) {
	p.log.Debug("probed", "outcome", r.Result.Outcome.String(), "message", r.Result.Message, "latency", r.Result.Latency)
	switch r.Result.Outcome {
	case health.Void, health.Barred:
		p.provedNothing(r.Result)
	case health.Passed, health.Failed:
		p.cause = ""
		last := p.verdict
		p.verdict = p.damper.Step(r.Verdict, r.Result.Start)
		// A failure below its threshold is no reason to go back to a healthy verdict.
		confirmed := r.Result.Outcome == health.Passed || p.verdict.Status == health.Unhealthy
		if p.verdict.Status != health.Undecided && (!p.verdict.Same(last) || p.overruled && confirmed) {
			p.overruled = false
			p.send(p.verdict)
		}
	}
}

func (p *reporter) provedNothing(result health.Result) {
	if p.cause == "" {
		p.since = result.End()
	}
	if result.Message != p.cause {
		p.cause = result.Message
		p.log.Warn("an attempt counts neither as a pass nor as a failure", "cause", p.cause)
	}
	verdict := health.Verdict{Reason: result.Reason, Message: "the agent cannot probe: " + result.Message}
	if result.Outcome == health.Void {
		verdict.Status = health.Unhealthy
	}
	if result.End().Sub(p.since) >= p.failAfter && (!p.overruled || verdict.Status != p.sent) {
		p.overruled = true
		p.send(verdict)
	}
}

func (p *reporter) send(verdict health.Verdict) {
	p.log.Info("health changed", "healthy", verdict.Status == health.Healthy, "reason", verdict.Reason, "message", verdict.Message)
	p.sent = verdict.Status
	p.report(verdict)
}
