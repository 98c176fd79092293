// Package faketime runs tests on the clock of testing/synctest.
package faketime

import (
	"runtime"
	"testing"
	"testing/synctest"
)

// Test is [synctest.Test] on one processor, so it must not be called from a parallel test.
//
// Go 1.26 keeps one race detector state for all timers of a bubble, and fires a timer that is already due on the
// thread that sets it. If two threads fire timers at once, the detector crashes: https://go.dev/issue/78156.
// It still finds data races on one processor, since it looks at synchronization and not at timing.
func Test(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	// Only for its panic in a parallel test.
	t.Setenv("GOMAXPROCS", "1")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, test) //nolint:forbidigo // This is the wrapper.
}
