package api

// Labels of database roles and of probes' Secrets.
const (
	// RoleLabel holds a health.Role, in the metadata of an entry whose probe asks for it.
	RoleLabel = "pilot-status/role"
	// ProbeSecretLabel, set to "true" on a Secret, lets the probes of its namespace use it.
	ProbeSecretLabel = "pilot-status/probe-secret"
)

// RoleCondition is on an entry, as False, only while it lacks the role that its server claims.
const RoleCondition = "pilot-status/Role"

// The reasons of RoleCondition.
const (
	// RoleConflict means that another server of the same service is the primary.
	RoleConflict = "RoleConflict"
	// RoleNotManaged means that pilot-status may not label the entry.
	RoleNotManaged = "RoleNotManaged"
)
