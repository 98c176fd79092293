package monitor

import (
	"hash/fnv"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// target is a Target with its state. It is guarded by Monitor.mu.
type target[K comparable] struct {
	key            K
	probe, startup *probe.Check
	tenant         *tenant
	state          health.State
	hash           uint64
	// next is when the next regular attempt is due; due may be sooner, for a witness.
	next, due time.Time
	// voids counts the latest attempts in a row that proved nothing.
	voids int
	// failingSince is the start of the first of the latest failures in a row. It is zero after
	// any other result, and while wasOut says that they began before the target was put.
	failingSince time.Time
	wasOut       bool
	// slow and silent describe the last attempt.
	slow, silent           bool
	witness, once, deleted bool
	// changed is set from when kept calls for an attempt until that starts. quick counts the
	// quick rechecks that may still follow, and rechecking is set while one is due.
	changed, rechecking bool
	quick               int

	// A target either waits at an index of a queue, or has a worker.
	index  int
	queue  *queue[K]
	worker *worker[K]

	// kept is nil unless the probe keeps its connection.
	kept Kept
}

func (t *target[K]) check() *probe.Check {
	if t.state.Starting() {
		return t.startup
	}
	return t.probe
}

func (t *target[K]) lane() lane {
	switch {
	case t.witness, t.once, t.changed, t.rechecking:
		return urgentLane
	case t.slow:
		return slowLane
	default:
		return promptLane
	}
}

// flow leaves out the host of a target that was silent. A connection that never opens
// is no load, and the many targets of a host that is gone must not wait for each other.
func (t *target[K]) flow(l lane) flow {
	if t.silent {
		return flow{tenant: t.tenant, lane: l}
	}
	return flow{tenant: t.tenant, lane: l, host: t.check().Host()}
}

func hashOf(given Target) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(given.Probe.String() + given.Tenant + given.Name)) // A hash never fails to write.
	// FNV leaves addresses that differ in one digit close together. This scatters them.
	sum := hash.Sum64()
	sum = (sum ^ sum>>32) * 0x9e3779b97f4a7c15
	return sum ^ sum>>29
}
