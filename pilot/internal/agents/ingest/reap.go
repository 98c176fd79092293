package ingest

import (
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// probedWithoutAgent reports whether an entry that an agent holds has a central probe
// of its own to go back to. One that is merely implied, such as a connect to its ports,
// could pass a workload that its agent would have failed.
func probedWithoutAgent(entry *istiov1.WorkloadEntry) bool {
	own := entry.Annotations[api.Probe]
	return entry.Annotations[api.AgentReplica] != "" &&
		own != "" && !api.IsWord(own, api.ProbeAgent) && !api.IsWord(own, api.ProbeNone)
}

// lost reports whether an entry's agent has been given up: its grace is over, and no guard
// keeps the entry in.
func (in *Ingest) lost(key api.Key) bool {
	decision, own := in.options.Ledger.Decision(key)
	return own && decision.Health.Status == health.Unhealthy && in.options.Agents.Expired(key)
}

// reaping returns the write that an entry needs because its agent is lost, if any. It
// asks nothing of the replica that held the agent, which may have died with it.
func (in *Ingest) reaping(name types.NamespacedName) change {
	entry, ok := in.entries.Get(name)
	target, known := in.options.Ledger.Lookup(keyOf(name))
	switch {
	case !ok || !known || entry.DeletionTimestamp != nil:
		return change{}
	// The write is bound to the cached entry, so the ledger must have judged that one.
	case target.UID != entry.UID || target.Placement.Replica != entry.Annotations[api.AgentReplica]:
		return change{}
	case target.Owner != api.OwnerAgent || !in.lost(target.Key) || !api.MayWrite(in.options.Share, target.Placement):
		return change{}
	// A host that is down for the work that it was drained for must come back drained.
	case registered(entry) && !api.ReadDrain(target.Key, entry.Annotations).InForce(time.Now()):
		return change{action: remove, entry: entry}
	case probedWithoutAgent(entry) && api.ReadIstio(entry.Status.GetConditions()).Health.Reason == health.AgentLost:
		return change{release, entry, annotations{api.AgentReplica: nil, api.AgentExpiry: nil, api.AgentRefused: nil}}
	default:
		return change{}
	}
}
