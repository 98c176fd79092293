// Package health decides what probe results mean.
//
// A Result is one attempt. A Verdict has passed the thresholds. Everything here
// is a pure function of its arguments, the time included, and one rule runs
// through all of it: an attempt that could not be made is no evidence.
package health

import "time"

// Outcome says what an attempt proved.
type Outcome uint8

const (
	// Void proves nothing: the prober itself was in trouble, or was stopped.
	Void Outcome = iota
	// Passed means that the target answered as expected.
	Passed
	// Failed means that it did not.
	Failed
	// Barred proves nothing either: the probe may not run as it is configured.
	// Its Reason is AddressNotAllowed or InvalidProbe.
	Barred
)

// String returns the outcome in lower case, as metrics and logs show it.
func (o Outcome) String() string {
	return [...]string{Void: "void", Passed: "passed", Failed: "failed", Barred: "barred"}[o]
}

// Result is one attempt.
type Result struct {
	Outcome Outcome
	Reason  Reason
	// Message says what was tried and what came of it. The same state of affairs
	// always gives the same text, and it never holds bytes that a target sent.
	Message string
	Start   time.Time
	Latency time.Duration
	// Fault says in what way a failed attempt failed.
	Fault Fault
	// Partial is set if the probe's credential was missing or refused, and the attempt checked what
	// it could without. Failed then means what it always does, and Barred that the target answered.
	Partial bool
	// Claim is what the target said it is, if the attempt passed and its probe asks for a role.
	Claim Claim
	// Certificate is the one that the target showed, if the attempt made a TLS handshake.
	Certificate Certificate
}

// Certificate is what is kept of a server's certificate. The zero value is none.
type Certificate struct {
	Expires time.Time
	// Lifetime is how long it was issued for.
	Lifetime time.Duration
}

// Sooner returns whichever of two certificates expires first. Either may be none.
func (c Certificate) Sooner(other Certificate) Certificate {
	if c.Expires.IsZero() || !other.Expires.IsZero() && other.Expires.Before(c.Expires) {
		return other
	}
	return c
}

// Alive reports whether the attempt passed, or passed all that it could check without its credential.
func (r Result) Alive() bool { return r.Outcome == Passed || r.Outcome == Barred && r.Partial }

// End returns the time at which the attempt finished.
func (r Result) End() time.Time { return r.Start.Add(r.Latency) }

// Status is a target's health. The zero value is Undecided.
type Status uint8

// The values of Status.
const (
	Undecided Status = iota
	Healthy
	Unhealthy
)

// String returns the status as a condition spells it, or "" for Undecided.
func (s Status) String() string {
	return [...]string{Undecided: "", Healthy: "True", Unhealthy: "False"}[s]
}

// Verdict is a target's health once the thresholds have been met.
type Verdict struct {
	Status  Status
	Reason  Reason
	Message string
	// ProbedAt is the start of the attempt behind the verdict.
	ProbedAt time.Time
}

// Same reports whether two verdicts say the same thing, whenever they were reached.
func (v Verdict) Same(other Verdict) bool {
	return v.Status == other.Status && v.Reason == other.Reason && v.Message == other.Message
}
