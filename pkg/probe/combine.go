package probe

import (
	"sync"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// branch is one of several parts of an attempt that run at once.
type branch struct {
	attempt
	finding
}

// together runs n parts of an attempt at once, since they share one timeout.
func (a *attempt) together(n int, part func(i int, a *attempt) finding) []branch {
	branches := make([]branch, n)
	var running sync.WaitGroup
	for i := range branches {
		b := &branches[i]
		b.attempt = *a
		running.Go(func() { b.finding = part(i, &b.attempt) })
	}
	running.Wait()
	for i := range branches {
		a.timings = a.timings.longest(branches[i].timings)
	}
	return branches
}

// decisive returns the first of the branches that weigh most.
func decisive(branches []branch, weight func(finding) int) int {
	best := 0
	for i := range branches {
		if weight(branches[i].finding) > weight(branches[best].finding) {
			best = i
		}
	}
	return best
}

// allMustPass weighs the parts of a check that needs every one of them. One failure
// is proof, whatever became of the rest, and an answer is better proof than silence.
func allMustPass(f finding) int {
	switch f.outcome {
	case health.Passed:
		return 0
	case health.Void:
		return 1
	case health.Barred:
		return 2
	case health.Failed:
		if f.fault == health.Silence {
			return 3
		}
	}
	return 4
}

// oneMustPass weighs the addresses of a name. One that could not be tried might have
// passed, so it outweighs a failure, unless no client on this host could use it either.
func oneMustPass(f finding) int {
	switch f.outcome {
	case health.Failed:
		if f.reason == health.Unreachable || f.reason == health.ConnectionRefused {
			return 1
		}
		return 2
	case health.Barred, health.Void:
		if f.noIPv6 {
			return 0
		}
		return 3
	case health.Passed:
	}
	return 4
}
