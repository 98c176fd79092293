package health

import "slices"

// Reason is the stable code behind a Result, a Verdict or a hold. It is stored
// as the reason of a condition, so programs may match on it.
type Reason string

// Reasons that one probe attempt can give.
const (
	ProbeSucceeded    Reason = "ProbeSucceeded"
	ConnectionRefused Reason = "ConnectionRefused"
	Unreachable       Reason = "Unreachable"
	Timeout           Reason = "Timeout"
	DNSError          Reason = "DNSError"
	TLSError          Reason = "TLSError"
	BadStatus         Reason = "BadStatus"
	BadResponse       Reason = "BadResponse"
	NotServing        Reason = "NotServing"
	CommandFailed     Reason = "CommandFailed"
)

// Reasons for health that come from more than one attempt, or from none.
const (
	Starting        Reason = "Starting"
	Flapping        Reason = "Flapping"
	Drained         Reason = "Drained"
	AgentReported   Reason = "AgentReported"
	AgentLost       Reason = "AgentLost"
	Degraded        Reason = "Degraded"
	NoReadyReplicas Reason = "NoReadyReplicas"
	// Withdrawn is a gateway whose remote cluster is switched off for its failure.
	Withdrawn Reason = "Withdrawn"
)

// Reasons for holding, that is, for keeping the stored health whatever probes say.
const (
	InvalidProbe      Reason = "InvalidProbe"
	AddressNotAllowed Reason = "AddressNotAllowed"
	MassFailure       Reason = "MassFailure"
	MinHealthy        Reason = "MinHealthy"
	ProberOverloaded  Reason = "ProberOverloaded"
	// Disputed means that another replica reaches the target that this one does not.
	Disputed Reason = "Disputed"
	// Unproven means that the probe is new or changed, and has not passed yet.
	Unproven Reason = "Unproven"
	// AgentUnknown means that the agent may be running, but its reports cannot be had.
	AgentUnknown Reason = "AgentUnknown"
	// OtherNetwork means that callers reach the entry through a gateway whose health is not known.
	OtherNetwork Reason = "OtherNetwork"
	// CannotWithdraw means that the remote Secret which a gateway names cannot be switched.
	CannotWithdraw Reason = "CannotWithdraw"
)

// IsFailure reports whether r is what a failed attempt gives.
func (r Reason) IsFailure() bool {
	return slices.Contains([]Reason{ConnectionRefused, Unreachable, Timeout, DNSError, TLSError, BadStatus, BadResponse, NotServing, CommandFailed}, r)
}

// Holds returns the reasons for holding.
func Holds() []Reason {
	return []Reason{InvalidProbe, AddressNotAllowed, MassFailure, MinHealthy, ProberOverloaded, Disputed, Unproven, AgentUnknown, OtherNetwork, CannotWithdraw}
}

// IsHold reports whether r is a reason for holding.
func (r Reason) IsHold() bool { return slices.Contains(Holds(), r) }

// Known reports whether r is one of this package's reasons.
func (r Reason) Known() bool {
	others := []Reason{ProbeSucceeded, Starting, Flapping, Drained, AgentReported, AgentLost, Degraded, NoReadyReplicas, Withdrawn}
	return r.IsFailure() || r.IsHold() || slices.Contains(others, r)
}
