package api

import (
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// Evidence is what a source knows of one target: a verdict, or its reason for having none.
type Evidence struct {
	// Verdict is Undecided until the thresholds have been met.
	Verdict health.Verdict
	// Pass is set if the latest result passed, and Failure if it failed.
	Pass    health.Verdict
	Failure Failure
	// Claim is what the target said of its role in Pass.
	Claim health.Claim
	// Trouble is why the source can give no verdict.
	Trouble Hold
	// Final is set when no more will come, so that the evidence counts only until it is stored.
	Final bool
}

// Passes reports whether the latest result passed, and the thresholds agree.
func (e Evidence) Passes() bool {
	return e.Pass.Status == health.Healthy && e.Verdict.Status == health.Healthy
}

// Fails reports whether the latest result failed, and nothing keeps the source from judging.
func (e Evidence) Fails() bool { return e.Failure.Active() && !e.Trouble.Active() }

// Failure is an unbroken run of failed attempts.
type Failure struct {
	// Fault, TimedOut, Began and Ended are those of the latest attempt.
	Fault        health.Fault
	TimedOut     bool
	Began, Ended time.Time
	// Since is when the first attempt ended, and Attempts how many there have been.
	Since    time.Time
	Attempts int
	// Loss is the share of the namespace's recent passes that came only after a timeout.
	Loss float64
	// Shared is set when another target of the namespace began to time out at about the same time.
	Shared bool
}

// Active reports whether the target is failing.
func (f Failure) Active() bool { return f.Attempts > 0 }

// Start tells a source where to begin with a target.
type Start struct {
	// From is the health in force.
	From health.Verdict
	// Within, if not zero, is how soon the first attempt is due. AtOnce makes it now, unless many ask together.
	Within time.Duration
	AtOnce bool
}
