package api

import (
	"slices"
	"time"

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

// Change is what a History keeps of a Transition.
type Change struct {
	At     time.Time
	Health health.Verdict
	Hold   Hold
	By     Owner
}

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
