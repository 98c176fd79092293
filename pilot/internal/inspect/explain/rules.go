package explain

import (
	"fmt"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Rules says when a probe runs and what it takes to flip.
func Rules(rules health.Rules) []string {
	timing := fmt.Sprintf("every %s, timeout %s", rules.Period, rules.Timeout)
	if rules.InitialDelay > 0 {
		timing += fmt.Sprintf(", first after %s", rules.InitialDelay)
	}
	if rules.Recheck > 0 && rules.Recheck < rules.Period {
		timing += fmt.Sprintf(", every %s while failing", rules.Recheck)
	}
	thresholds := fmt.Sprintf("out after %s, back after %s", Count(rules.FailureThreshold, "failure", "failures"), Count(rules.SuccessThreshold, "pass", "passes"))
	if rules.Damping == (health.Damping{}) {
		thresholds += ", no damping"
	}
	return append([]string{timing, thresholds}, Ejection(rules)...)
}

// Ejection states the worst time from a healthy target's failure to the verdict that takes it
// out. It says so if a probe that runs more often than the default is slower all the same.
func Ejection(rules health.Rules) []string {
	hung, usual := WorstEjection(rules, rules.Timeout), health.DefaultRules()
	lines := []string{fmt.Sprintf("out within %s of a crash, or %s of a hang", WorstEjection(rules, 0), hung)}
	if limit := WorstEjection(usual, usual.Timeout); rules.Recheck == 0 && rules.FailureThreshold > 1 && rules.Period <= usual.Period && hung > limit {
		lines = append(lines, fmt.Sprintf("that is slower than the default's %s, since rechecks are off: set recheckSeconds in %s", limit, api.Probe))
	}
	return lines
}

// WorstEjection returns the longest time from a failure to its verdict, if each failing
// attempt takes as long as given. The failure may begin just after a pass, and attempts
// never overlap.
func WorstEjection(rules health.Rules, attempt time.Duration) time.Duration {
	gap := rules.Period
	if rules.Recheck > 0 {
		gap = min(rules.Recheck, rules.Period)
	}
	return rules.Period + time.Duration(rules.FailureThreshold-1)*max(gap, attempt) + attempt
}

// Count joins a number and its noun.
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
