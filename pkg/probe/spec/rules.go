package spec

import (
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

// probeFields are those that apply to a whole probe. They change d.Timing, which starts as the defaults.
func (d *draft) probeFields() Fields {
	r := &d.Timing
	return Fields{
		"keepConnection":      Boolean(func(on bool) { d.Keep = Choice{stated: true, on: on} }),
		"mesh":                Boolean(func(on bool) { d.Mesh = Choice{stated: true, on: on} }),
		"initialDelaySeconds": between(0, maxSeconds, func(n int) { r.InitialDelay = seconds(n) }),
		"timeoutSeconds":      between(1, maxTimeoutSeconds, func(n int) { r.Timeout = seconds(n) }),
		"successThreshold":    between(1, maxThreshold, func(n int) { r.SuccessThreshold = n }),
		// Whoever states either of these two has chosen how long a failure is tolerated.
		"periodSeconds": between(1, maxSeconds, func(n int) {
			r.Period = seconds(n)
			r.Recheck = 0
		}),
		"failureThreshold": between(1, maxThreshold, func(n int) {
			r.FailureThreshold = n
			r.Recheck = 0
		}),
		"recheckSeconds": integer(func(n int) error {
			d.recheck = &n
			return nil
		}),
		"damping": toggle(func(on bool) { d.undamped = !on }, Fields{
			"flaps":           between(2, maxFlaps, func(n int) { r.Damping.Flaps = n }),
			"halfLifeSeconds": between(1, maxSeconds, func(n int) { r.Damping.HalfLife = seconds(n) }),
		}),
		// A Pod's probe may have this one. It says how to stop a container.
		"terminationGracePeriodSeconds": integer(func(int) error { return nil }),
	}
}

// between reads a number within its limits. As in Kubernetes, zero means the default.
func between(low, high int, set func(int)) Reader {
	return integer(func(n int) error {
		if low <= n && n <= high {
			set(n)
		} else if n != 0 {
			return fmt.Errorf("%d is not between %d and %d", n, low, high)
		}
		return nil
	})
}

// settleRules applies the fields that override others.
func (d *draft) settleRules() error {
	if d.undamped {
		d.Timing.Damping = health.Damping{}
	}
	if d.recheck == nil {
		return nil
	}
	if period := int(d.Timing.Period / time.Second); *d.recheck < 0 || *d.recheck > period {
		return fmt.Errorf("recheckSeconds: %d is not between 0 and the period of %d", *d.recheck, period)
	}
	d.Timing.Recheck = seconds(*d.recheck)
	return nil
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }
