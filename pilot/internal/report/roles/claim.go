package roles

import (
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// claim is what one server's results say of its role. The zero value is that of a server
// which has not been probed yet.
type claim struct {
	// role is the latest that the server has told, unless it has failed since.
	role health.Role
	// since is when the first attempt that gave role ended.
	since time.Time
	// reached is when the latest attempt that did not fail began.
	reached time.Time
	// failing is set while the latest attempt is a failure, and down once failures have
	// passed the threshold.
	failing, down bool
}

// after returns the claim after one more result, and the verdict that it led to.
func (c claim) after(result health.Result, verdict health.Status) claim {
	switch result.Outcome {
	case health.Void:
	case health.Failed:
		return claim{reached: c.reached, failing: true, down: verdict == health.Unhealthy}
	case health.Passed, health.Barred:
		role := health.Replica
		if result.Claim.Writes() {
			role = health.Primary
		}
		if result.Claim != "" && role != c.role {
			c.role, c.since = role, result.End()
		}
		c.reached, c.failing, c.down = result.Start, false, false
	}
	return c
}

// sameAs ignores the times.
func (c claim) sameAs(other claim) bool {
	return c.role == other.role && c.failing == other.failing && c.down == other.down
}
