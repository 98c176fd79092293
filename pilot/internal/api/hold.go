package api

import (
	"strings"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// Hold is why health is not following probes, as it is stored. The zero value is no hold.
type Hold struct {
	Reason  health.Reason
	Message string
}

// Active reports whether there is a hold.
func (h Hold) Active() bool { return h.Reason != "" }

// Invalid returns the hold for an error in what a user wrote, or none without an error.
func Invalid(err error) Hold {
	if err == nil {
		return Hold{}
	}
	return Hold{Reason: health.InvalidProbe, Message: Clean(err.Error())}
}

// Cause is why a failing member is kept in.
type Cause uint8

const (
	// NoCause is that of a hold which keeps no failure in, such as one for a probe that cannot run.
	NoCause Cause = iota
	// NonePasses is the rule: the member's service fails open.
	NonePasses
	// Overloaded is a slow member without which its service has been seen to fail.
	Overloaded
	// NewProbe is a probe that has never passed on the member, and may be wrong.
	NewProbe
	// FleetFails is the brake.
	FleetFails
	// PeerPasses is a member that another replica reaches.
	PeerPasses
	// PeersSilent is a failure that other replicas have to try, and have not.
	PeersSilent
	// PacketLoss is a run of timeouts that is too short to be told from lost packets.
	PacketLoss
	// Confirming is a failure whose confirmation takes unusually long.
	Confirming
	// UnderFloor is pilot-status/min-healthy.
	UnderFloor
)

const (
	keptBecause = "failing, but kept in because "
	lastFailure = "; last failure: "
)

// causeText is how a Cause is stored: as a reason, and the start of a message.
type causeText struct {
	reason  health.Reason
	because string
}

func causeTexts() []causeText {
	return []causeText{
		NonePasses:  {health.MassFailure, "no other endpoint of its service passes"},
		Overloaded:  {health.MassFailure, "its service is overloaded without it"},
		NewProbe:    {health.Unproven, "its probe has never passed, and may be wrong"},
		FleetFails:  {health.MassFailure, "most of the fleet fails too, so pilot-status may be cut off"},
		PeerPasses:  {health.Disputed, "it passes for another pilot-status replica"},
		PeersSilent: {health.MassFailure, "the other pilot-status replicas have not tried it yet"},
		PacketLoss:  {health.MassFailure, "the network is losing packets, which may explain its timeouts"},
		Confirming:  {health.MassFailure, "its failure is still being confirmed"},
		UnderFloor:  {health.MinHealthy, "of a floor"},
	}
}

// Hold returns the hold of a failing member. The detail may be empty.
func (c Cause) Hold(detail string, failure health.Verdict) Hold {
	text := causeTexts()[c]
	message := keptBecause + text.because
	if detail != "" {
		message += " (" + detail + ")"
	}
	return Hold{Reason: text.reason, Message: Clean(message + lastFailure + string(failure.Reason) + ": " + failure.Message)}
}

// Cause reads the cause back. A hold in other words, as format versions 1 and 2 have them, gets
// the first cause that has its reason.
func (h Hold) Cause() Cause {
	found := NoCause
	for cause, text := range causeTexts() {
		if text.reason != h.Reason {
			continue
		}
		if found == NoCause || strings.HasPrefix(h.Message, keptBecause+text.because) {
			found = Cause(cause)
		}
	}
	return found
}

// Failing reports whether the hold keeps a failing member in. Any other says that the member cannot be judged.
func (h Hold) Failing() bool { return h.Cause() != NoCause }

// Failure returns the last failure of the member that is kept in, if the hold names one.
func (h Hold) Failure() (failure health.Verdict, named bool) {
	_, text, named := strings.Cut(h.Message, lastFailure)
	if !named || !h.Failing() {
		return health.Verdict{}, false
	}
	reason, message, _ := strings.Cut(text, ": ")
	return health.Verdict{Status: health.Unhealthy, Reason: health.Reason(reason), Message: message}, true
}

// BarsProbe reports whether the hold says that the target cannot be probed as it is set up.
func (h Hold) BarsProbe() bool {
	return h.Reason == health.InvalidProbe || h.Reason == health.AddressNotAllowed || h.Reason == health.OtherNetwork
}

// AllowsPass reports whether a member that is in under this hold, or under none, counts as passing.
func (h Hold) AllowsPass() bool { return !h.Active() || h.Reason == health.Disputed }
