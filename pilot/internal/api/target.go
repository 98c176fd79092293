package api

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// Owner is who decides a target's health.
type Owner string

// The values of Owner.
const (
	OwnerProber Owner = "pilot-status"
	OwnerAgent  Owner = "agent"
	OwnerIstiod Owner = "istiod"
	// OwnerOther is a controller that we know nothing of.
	OwnerOther Owner = "other"
)

// Target is a checked entry, or a gateway's replica, with all that decides its
// health. A Target is never modified: a change makes a new one.
type Target struct {
	Key        Key
	UID        types.UID
	Generation int64
	// Annotations are those that the Target was made from. They shape it but do not
	// move the generation, so a write is bound to them as well.
	Annotations map[string]string
	Address     string
	// Probe is set when the Owner is OwnerProber and there is no Problem.
	Probe   *probe.Check
	Startup *probe.Check
	// Checked is set for an entry that has opted in, by itself or through a service.
	Checked bool
	// Enforced is set when istiod routes by the result.
	Enforced bool
	// Routable is set when the entry asks us to keep its Routable label, and Overridden
	// while its metadata has that label as "false".
	Routable, Overridden bool
	// Draining and Hidden are set while the label istio.io/draining, or istio.io/rev, keeps it from istiod's callers.
	Draining, Hidden bool
	// Hides is set when the entry is to be hidden from ambient callers while it is out.
	Hides bool
	// WasServing is set when this process saw the entry go from unchecked to enforced,
	// until health is stored on it.
	WasServing bool
	// IgnoredBy are the services whose ambient callers reach the entry even while it is out.
	IgnoredBy []Key
	Stored    Stored

	// OptedInBy is the service whose OptIn makes an entry checked. It is zero if the entry's own does,
	// and if the entry is not checked.
	OptedInBy Key
	// Enforce is set when that service wants the entry enforced.
	Enforce bool
	// FailureEnforces is set when it need not have passed for that.
	FailureEnforces bool
	// OptInInDoubt is set when a typo may hide such a service. An enforced entry then stays so.
	OptInInDoubt bool
	Owner        Owner
	// Placement says which replica looks after the target.
	Placement Placement

	// Source says in words where Probe came from.
	Source string
	// Implied is set when nobody wrote Probe: it is a connect to the entry's ports.
	Implied bool
	// Reached is set for an entry of another network that is dialled all the same, since its own probe has passed.
	Reached bool
	// Problem is why the target cannot be probed.
	Problem Hold
	// Gateway is set for an entry that callers reach through the gateway of its network. It stands
	// in for the results of a probe, and the Target has a Problem instead of one.
	Gateway *health.Verdict

	// Group is the name of the entry's WorkloadGroup, if it has one.
	Group string
	// Services are the ServiceEntries, Services and WorkloadGroup of which the entry is a member.
	Services []Key
	// Routes are the routed services that have the entry as an endpoint, or would if it had the role
	// that they select. Its pass counts for their other members.
	Routes []Key
	// Protected are the Routes that the entry's failure must not empty: those that opt it in or, if none does, all.
	Protected []Key
	// Serves are the Services whose traffic the entry may get, which for some depends on its role.
	Serves []Key
	// RoleServices are the Services that have one primary each: those that select by role or, if
	// none does, all.
	RoleServices []Key
	// RoleRecord is what the annotation RoleServices should be, if the probe asks for a role.
	RoleRecord string
	Zone       Zone
	// Drain is the message of a drain, and empty without one.
	Drain string
	// DrainOrder is the drain behind that message.
	DrainOrder *DrainOrder
	Floors     []Floor
	// DrainInDoubt is set when a typo may hide a drain. Its labels then stay as they are.
	DrainInDoubt bool
	// Unbraked is set when an operator has said to believe probes even in a mass failure.
	Unbraked bool
}

// HasForeignHealth reports whether someone else wrote the stored health of an entry that was
// never given a probe. That health is theirs until it is handed over.
func (t *Target) HasForeignHealth() bool {
	return t.Implied && t.Stored.Health.Status != health.Undecided && !t.Stored.Ours()
}

// Endpoints counts the endpoints of a routed service, or of one of its localities.
type Endpoints struct {
	// All counts the members in any state, and the ready pods.
	All int
	// Vouched counts those that pass on someone else's word: ready pods, and entries with another writer's True.
	Vouched int
	// Loading is set while the pods have not been counted yet.
	Loading bool
}

// Zone is a part of the fleet that may fail as one.
type Zone struct {
	Network  string
	Locality string
}

// Floor is a number of members that probes may not take out of a group or service.
type Floor struct {
	// Of is the WorkloadGroup or ServiceEntry, as in "WorkloadGroup shop/pay".
	Of    string
	Floor health.Floor
	// Problem is set when the annotation does not parse. Floor then covers all members.
	Problem string
}
