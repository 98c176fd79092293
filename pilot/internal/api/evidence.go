package api

import (
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// Evidence is what a source knows of one target: a verdict, or its reason for having none.
type Evidence struct {
	// Verdict is Undecided until the thresholds have been met. It is not damped.
	Verdict health.Verdict
	// Damped is what stands in for Verdict while the target is flapping.
	Damped health.Verdict
	// Pass is set if the latest result passed, and Failure if it failed.
	Pass    health.Verdict
	Failure Failure
	// Trouble is why the source can give no verdict.
	Trouble Hold
	// Final is set when no more will come, so that the evidence counts only until it is stored.
	Final bool
}

// FailureKind says how a target fails, which decides how far the failure is believed.
type FailureKind uint8

const (
	// NotFailing is the zero FailureKind.
	NotFailing FailureKind = iota
	// Reported is an agent's word that its workload is unhealthy.
	Reported
	// BadAnswer is a target that accepts the connection and then answers badly, or not at all.
	BadAnswer
	// Refused is a connection that the target, or a firewall on the way, turned away.
	Refused
	// Silent is a connect that timed out or found no route, or a name without an address.
	Silent
	// AgentAway is an agent that is not connected.
	AgentAway
)

// Failure is an unbroken run of failed attempts.
type Failure struct {
	// Kind, TimedOut, Began and Ended are those of the latest attempt.
	Kind         FailureKind
	TimedOut     bool
	Began, Ended time.Time
	// Since is when the first attempt ended, and Attempts how many there have been.
	Since    time.Time
	Attempts int
	// Unproven is set when the probe is new or changed, and has not passed on this target.
	Unproven bool
	// Loss is the share of the namespace's recent passes that came only after a timeout.
	Loss float64
	// Shared is set when another target of the namespace began to time out at about the same time.
	Shared bool
}

// Active reports whether the target is failing.
func (f Failure) Active() bool { return f.Kind != NotFailing }

// Start tells a source where to begin with a target.
type Start struct {
	// From is the health in force.
	From health.Verdict
	// Within, if not zero, is how soon the first attempt is due. AtOnce makes it now, unless many ask together.
	Within time.Duration
	AtOnce bool
	// Unproven is set unless the target's probe is known to have passed on it.
	Unproven bool
	// Mark is added to the message of a pass. See Target.Mark.
	Mark string
}
