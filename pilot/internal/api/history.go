package api

import (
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
}

// Detail is what only the replica that looks after a target knows of it.
type Detail struct {
	Decision Decision
	// Last is the latest attempt, which may not have become a verdict.
	Last health.Result
	// Samples are bounded, and run from oldest to newest. They have only their times and outcomes.
	Samples []health.Result
	// AgentConnected is set while an agent's stream is open on this replica.
	AgentConnected bool
}
