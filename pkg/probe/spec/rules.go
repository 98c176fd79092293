package spec

import (
	"cmp"
	"fmt"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	maxSeconds        = 24 * 60 * 60
	maxTimeoutSeconds = 60 * 60
	maxThreshold      = 1000
	maxFlaps          = 100
)

// stated holds the numbers that a probe gives. As in Kubernetes, zero means the default.
type stated struct {
	initialDelay, period, timeout int
	successes, failures           int
	recheck                       *int // here zero means off
	undamped                      bool
	flaps, halfLife               int
}

// rules checks the numbers against their limits and fills in the defaults.
func (s stated) rules() (health.Rules, error) {
	r := health.DefaultRules()
	for _, n := range []struct {
		field            string
		value, low, high int
	}{
		{"initialDelaySeconds", s.initialDelay, 0, maxSeconds},
		{"periodSeconds", s.period, 1, maxSeconds},
		{"timeoutSeconds", s.timeout, 1, maxTimeoutSeconds},
		{"successThreshold", s.successes, 1, maxThreshold},
		{"failureThreshold", s.failures, 1, maxThreshold},
		{"damping.flaps", s.flaps, 2, maxFlaps},
		{"damping.halfLifeSeconds", s.halfLife, 1, maxSeconds},
	} {
		if n.value != 0 && (n.value < n.low || n.value > n.high) {
			return r, fmt.Errorf("%s: %d is not between %d and %d", n.field, n.value, n.low, n.high)
		}
	}
	r.InitialDelay = seconds(s.initialDelay)
	r.Period = cmp.Or(seconds(s.period), r.Period)
	r.Timeout = cmp.Or(seconds(s.timeout), r.Timeout)
	r.SuccessThreshold = cmp.Or(s.successes, r.SuccessThreshold)
	r.FailureThreshold = cmp.Or(s.failures, r.FailureThreshold)
	r.Damping.Flaps = cmp.Or(s.flaps, r.Damping.Flaps)
	r.Damping.HalfLife = cmp.Or(seconds(s.halfLife), r.Damping.HalfLife)
	if s.undamped {
		r.Damping = health.Damping{}
	}
	switch period := int(r.Period / time.Second); {
	case s.recheck != nil && (*s.recheck < 0 || *s.recheck > period):
		return r, fmt.Errorf("recheckSeconds: %d is not between 0 and the period of %d", *s.recheck, period)
	case s.recheck != nil:
		r.Recheck = seconds(*s.recheck)
	case s.period != 0 || s.failures != 0:
		// Whoever states these has chosen how long a failure is tolerated.
		r.Recheck = 0
	}
	return r, nil
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }
