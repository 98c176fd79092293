// Package backoff says how long to wait after failures in a row, and after writes that another
// writer undoes. It does without client-go, which hosts do not carry.
package backoff

import (
	"math/rand/v2"
	"time"
)

// Delay returns nothing for no failure and first for one. It doubles with each further one, up to limit.
func Delay(failures int, first, limit time.Duration) time.Duration {
	if failures <= 0 {
		return 0
	}
	// Twenty doublings take a millisecond past a quarter of an hour, and more could overflow.
	return min(first<<min(failures-1, 20), limit)
}

// Jitter returns from half of delay up to all of it, so that those who failed together do not come back together.
func Jitter(delay time.Duration) time.Duration { return delay/2 + rand.N(delay/2+1) }
