package api

import (
	"time"

	istiometa "istio.io/api/meta/v1alpha1"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// Labels of database roles and of probes' Secrets.
const (
	// RoleLabel holds a health.Role, in the metadata of an entry whose probe asks for it.
	RoleLabel = "pilot-status/role"
	// ProbeSecretLabel, set to "true" on a Secret, lets the probes of its namespace use it.
	ProbeSecretLabel = "pilot-status/probe-secret"
)

// Annotations that are written together with RoleLabel, so that they outlast any process.
const (
	// FormerPrimary is on an entry that has lost the primary's label, and has not been a replica since.
	FormerPrimary = "pilot-status/former-primary"
	// RoleServices lists the services in which an entry competes for the role. While one of them does not
	// exist, its servers go on competing with each other.
	RoleServices = "pilot-status/role-services"
)

// Sighting is what the core makes of a server's role, from this replica's attempts and its peers'.
type Sighting struct {
	// Claim is the latest that the server has made, unless it has failed since.
	Claim health.Claim
	// Since is when Claim became known.
	Since time.Time
	// Seen is the start of an attempt that did not fail. It moves with Claim, and on request.
	Seen time.Time
	// Failing is set while the server fails and no peer says otherwise. Down is set once that
	// would take it out, but for a hold.
	Failing, Down bool
}

// RoleCondition is on an entry, as False, only while it is up and has no role.
const RoleCondition = "pilot-status/Role"

// The reasons of RoleCondition.
const (
	// RoleConflict means that another server of the same service is the primary.
	RoleConflict = "RoleConflict"
	// RoleSuperseded means that another server has replaced this one as the primary.
	RoleSuperseded = "RoleSuperseded"
	// SpareWriter is RoleConflict for a server that is meant to be one of several writers.
	SpareWriter = "SpareWriter"
	// NeverSynced and ReplicationStopped mean that a replica lacks its primary's data.
	NeverSynced        = "NeverSynced"
	ReplicationStopped = "ReplicationStopped"
	// NoRoleClaimed means that the server answers the path of neither role.
	NoRoleClaimed = "NoRoleClaimed"
	// RoleNotManaged means that pilot-status may not label the entry.
	RoleNotManaged = "RoleNotManaged"
)

// RoleProblem is what RoleCondition says. The zero value is none.
type RoleProblem struct{ Reason, Message string }

// ReadRoleProblem reads the conditions of an entry.
func ReadRoleProblem(conditions []*istiometa.IstioCondition) RoleProblem {
	c := firstOfType(conditions, RoleCondition)
	return RoleProblem{c.GetReason(), c.GetMessage()}
}

// NeedsALook is false for no problem, and for those that a sound database can have for good.
func (p RoleProblem) NeedsALook() bool {
	return p.Reason != "" && p.Reason != SpareWriter && p.Reason != NoRoleClaimed
}
