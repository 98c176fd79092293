package api

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// MemberState is where a member of a service stands.
type MemberState string

// The values of MemberState. A member in one of the first three gets traffic.
const (
	MemberHealthy MemberState = "healthy"
	// MemberHeld is stored as healthy, but is not following its probe.
	MemberHeld MemberState = "held"
	// MemberUnenforced is not healthy, but istiod does not route by its health.
	MemberUnenforced MemberState = "unenforced"
	MemberUnhealthy  MemberState = "unhealthy"
	MemberDrained    MemberState = "drained"
	MemberPending    MemberState = "pending"
)

// MemberStates returns every MemberState.
func MemberStates() []MemberState {
	return []MemberState{MemberHealthy, MemberHeld, MemberUnenforced, MemberUnhealthy, MemberDrained, MemberPending}
}

// Member is what one checked entry or inline endpoint adds to a Tally.
type Member struct {
	Status   health.Status
	Reason   health.Reason
	Hold     health.Reason
	Enforced bool
}

// Member returns the target as a member of its services, by what is stored on it.
func (t *Target) Member() Member {
	return Member{t.Stored.Health.Status, t.Stored.Health.Reason, t.Stored.Hold.Reason, t.Enforced}
}

// State returns where the member stands.
func (m Member) State() MemberState {
	switch {
	case m.Status == health.Healthy && m.Hold != "":
		return MemberHeld
	case m.Status == health.Healthy:
		return MemberHealthy
	case !m.Enforced:
		return MemberUnenforced
	case m.Status == health.Undecided:
		return MemberPending
	case m.Reason == health.Drained:
		return MemberDrained
	default:
		return MemberUnhealthy
	}
}

// Passed reports whether the member's health is a pass that nothing holds.
func (m Member) Passed() bool {
	return m.Status == health.Healthy && m.Hold == "" && (m.Reason == health.ProbeSucceeded || m.Reason == health.AgentReported)
}

// answers reports whether a probe is known to reach the member. Under Disputed, a peer's does.
func (m Member) answers() bool {
	return m.Status == health.Healthy && m.Reason != health.Unproven && (m.Hold == "" || m.Hold == health.Disputed)
}

// Tally counts the members of a service.
type Tally map[Member]int

// Add counts a member n more times, or fewer if n is negative.
func (t Tally) Add(m Member, n int) {
	if t[m] += n; t[m] == 0 {
		delete(t, m)
	}
}

// Count returns how many members match.
func (t Tally) Count(matches func(Member) bool) (count int) {
	for m, n := range t {
		if matches(m) {
			count += n
		}
	}
	return count
}

// States returns how many members are in each state.
func (t Tally) States() map[MemberState]int {
	states := map[MemberState]int{}
	for m, n := range t {
		states[m.State()] += n
	}
	return states
}

// RollUp returns the health of a service with these members, and the hold that it has
// while they have one. It tells what answers where that is less than what is stored.
func (t Tally) RollUp() (health.Verdict, Hold) {
	members := t.Count(func(Member) bool { return true })
	healthy := t.Count(func(m Member) bool { return m.Status == health.Healthy })
	answering := t.Count(Member.answers)
	verdict := health.Verdict{Status: health.Healthy, Reason: health.Degraded, Message: fmt.Sprintf("%d of %d healthy", healthy, members)}
	switch {
	case healthy == 0:
		verdict.Status, verdict.Reason = health.Unhealthy, health.NoReadyReplicas
	case answering == members:
		verdict.Reason = health.ProbeSucceeded
	case answering < healthy:
		verdict.Message += fmt.Sprintf(", but %d known to answer", answering)
	}
	holds := map[health.Reason]int{}
	for m, n := range t {
		if m.Hold.IsHold() {
			holds[m.Hold] += n
		}
	}
	if len(holds) == 0 {
		return verdict, Hold{}
	}
	reason := slices.Min(slices.Collect(maps.Keys(holds)))
	return verdict, Hold{Reason: reason, Message: fmt.Sprintf("%d of %d held", holds[reason], members)}
}

// Endpoint is one address of a ServiceEntry's inline endpoints or DNS hosts.
type Endpoint struct {
	// Name is the address, and for a DNS name the name too.
	Name string
	// Target is nil for a name that has no address.
	Target *Target
	// Failure says why it has none. Its reason is a failure's or a hold's.
	Failure Hold
}
