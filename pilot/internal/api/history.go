package api

import (
	"slices"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// Transition is a change of an object's health status, reason or hold, as decided by
// this replica.
type Transition struct {
	Key Key
	UID types.UID
	At  time.Time
	// From and FromHold are what was in force before.
	From     health.Status
	FromHold health.Reason
	Health   health.Verdict
	Hold     Hold
	// By is who decided.
	By Owner
}

// Change is a Transition as a History keeps it, in little space: every target has some.
type Change struct {
	unixMicro int64
	state     unique.Handle[changedTo]
	message   string
}

// changedTo is the part of a Change that many have in common.
type changedTo struct {
	status health.Status
	reason health.Reason
	hold   Hold
	by     Owner
}

// NewChange returns the change to a verdict and a hold. The time and the owner may be zero, if they are not known.
func NewChange(at time.Time, verdict health.Verdict, hold Hold, by Owner) Change {
	return Change{at.UnixMicro(), unique.Make(changedTo{verdict.Status, verdict.Reason, hold, by}), verdict.Message}
}

// At returns the time of the change, in UTC.
func (c Change) At() time.Time { return time.UnixMicro(c.unixMicro).UTC() }

// Health returns the verdict after the change, without its time.
func (c Change) Health() health.Verdict {
	return health.Verdict{Status: c.state.Value().status, Reason: c.state.Value().reason, Message: c.message}
}

// Hold returns the hold after the change.
func (c Change) Hold() Hold { return c.state.Value().hold }

// By returns who decided.
func (c Change) By() Owner { return c.state.Value().by }

// History is an object's latest changes, from oldest to newest. It is never modified.
type History []Change

// With returns the newest of the changes that there are after one more, up to a limit.
func (h History) With(next Change, limit int) History {
	return slices.Concat(h[max(len(h)+1-limit, 0):], History{next})
}

// Sample is one attempt, as kept for display.
type Sample struct {
	At      time.Time
	Latency time.Duration
	Outcome health.Outcome
}

// Detail is what only the replica that looks after a target knows of it. Both lists
// are bounded, and run from oldest to newest.
type Detail struct {
	Decision Decision
	// Last is the latest attempt, which may not have become a verdict.
	Last        health.Result
	Samples     []Sample
	Transitions History
	// AgentConnected is set while an agent's stream is open on this replica.
	AgentConnected bool
}
