package ingest

import (
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

const (
	// refusalFor is how long a refused agent counts as running after it was last heard of.
	refusalFor = 2 * time.Minute
	// retellEvery is how often the replica that looks after the entry hears of it from another.
	retellEvery = refusalFor / 3
)

// refusal is an agent that keeps trying, and whose identity covers its entry, but whose
// stream is turned away. A balancer may never send it to the replica that looks after the
// entry, so the others tell that one in an annotation.
type refusal struct {
	uid   types.UID
	cause string
	// heard is when this replica last knew of the agent, and told when the annotation last changed.
	heard, told time.Time
	// untold is set when this replica has news for the annotation.
	untold bool
}

// Refused holds the entry of an agent that is turned away, if the caller could otherwise
// have reported for it.
func (in *Ingest) Refused(caller api.Caller, raw *corev3.Node, cause string) {
	n, err := parseNode(raw)
	if err != nil || authorizeNode(caller, n) != nil {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	entry, exists, err := in.entryForLocked(newSession(caller, n))
	target, known := in.options.Ledger.Lookup(keyOf(n.entry))
	if err != nil || !exists || !known || target.Owner != api.OwnerAgent || in.sessions[n.entry] != nil {
		return
	}
	r := in.hearLocked(entry, "the agent is running, but cannot report: "+cause)
	r.untold = time.Since(r.told) >= retellEvery && !in.options.Share.Has(target.Placement)
	in.followLocked(n.entry)
}

// Unknown says why an entry's agent may be running though it is not connected here, or else returns "".
func (in *Ingest) Unknown(name types.NamespacedName) string {
	lacksCertificate := in.options.LacksCertificate()
	peer, unclaimed := in.options.Share.Unclaimed(name)
	in.mu.Lock()
	defer in.mu.Unlock()
	switch r := in.refusals[name]; {
	case r != nil:
		return r.cause
	case lacksCertificate:
		return "no agent can connect: the replica has no TLS certificate that is valid now"
	case unclaimed:
		return api.Clean("the agent is connected to replica " + peer + ", which cannot write its claim on this entry; is an admission webhook down?")
	default:
		return ""
	}
}

func (in *Ingest) hearLocked(entry *istiov1.WorkloadEntry, cause string) *refusal {
	name := api.NameOf(entry)
	r := in.refusals[name]
	if r == nil || r.uid != entry.UID {
		r = &refusal{uid: entry.UID}
		in.refusals[name] = r
	}
	r.cause, r.heard = api.Clean(cause), time.Now()
	return r
}

// followRefusalLocked takes in what other replicas say in the annotation.
func (in *Ingest) followRefusalLocked(old, current *istiov1.WorkloadEntry) {
	if current == nil {
		delete(in.refusals, api.NameOf(old))
		return
	}
	text := current.Annotations[api.AgentRefused]
	stamp, cause, _ := strings.Cut(text, " ")
	at, err := time.Parse(time.RFC3339, stamp)
	switch {
	case old != nil && old.Annotations[api.AgentReplica] != current.Annotations[api.AgentReplica]:
		delete(in.refusals, api.NameOf(current)) // An agent has got in.
	case err != nil, old != nil && old.Annotations[api.AgentRefused] == text:
	// Only a replica that has just started has to go by another's clock.
	case old != nil || time.Since(at) < refusalFor:
		r := in.hearLocked(current, cause)
		r.told, r.untold = r.heard, false
	}
}

// tellingLocked returns the write that tells of a refusal, if one is due.
func (in *Ingest) tellingLocked(name types.NamespacedName) change {
	r := in.refusals[name]
	entry, ok := in.entries.Get(name)
	if r == nil || !r.untold || !ok || entry.UID != r.uid {
		return change{}
	}
	return change{action: annotate, entry: entry, annotations: annotations{api.AgentRefused: new(r.heard.UTC().Format(time.RFC3339) + " " + r.cause)}}
}

func (in *Ingest) sweepRefusalsLocked(now time.Time) {
	for name, r := range in.refusals {
		if now.Sub(r.heard) > refusalFor {
			delete(in.refusals, name)
			in.followLocked(name)
		}
	}
}
