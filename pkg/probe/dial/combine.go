package dial

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

// Branch is one of several parts of an attempt that run at once.
type Branch struct {
	Attempt
	Finding
}

// Together runs n parts of an attempt at once, since they share one timeout.
func (a *Attempt) Together(n int, part func(i int, a *Attempt) Finding) []Branch {
	branches := make([]Branch, n)
	var running sync.WaitGroup
	for i := range branches {
		b := &branches[i]
		b.Attempt = *a
		running.Go(func() { b.Finding = part(i, &b.Attempt) })
	}
	running.Wait()
	for i := range branches {
		a.Timings = a.Timings.longest(branches[i].Timings)
		a.Certificate = a.Certificate.Sooner(branches[i].Certificate)
	}
	return branches
}

// Decisive returns the first of the branches that weigh most.
func Decisive(branches []Branch, weight func(Finding) int) int {
	best := 0
	for i := range branches {
		if weight(branches[i].Finding) > weight(branches[best].Finding) {
			best = i
		}
	}
	return best
}

// AllMustPass weighs the parts of a check that needs every one of them. One failure
// is proof, whatever became of the rest, and an answer is better proof than silence.
func AllMustPass(f Finding) int {
	switch f.Outcome {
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
func oneMustPass(f Finding) int {
	switch f.Outcome {
	case health.Failed:
		if f.Reason == health.Unreachable || f.Reason == health.ConnectionRefused {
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

// everyPart makes the attempt of a check that lists several.
func (a *Attempt) everyPart(ctx context.Context) Finding {
	parts := a.Parts()
	branches := a.Together(len(parts), func(i int, a *Attempt) Finding {
		a.Check = parts[i]
		if a.owner != nil {
			a.owner = a.owner.parts[i]
		}
		return a.run(ctx)
	})
	i := Decisive(branches, AllMustPass)
	f := branches[i].Finding
	f.Reply = ""
	for i := range branches {
		if reply := branches[i].Reply; reply != "" {
			f.Reply += "--- " + parts[i].String() + "\n" + strings.TrimRight(reply, "\r\n") + "\n"
		}
	}
	if f.Outcome == health.Barred {
		f.partial = !slices.ContainsFunc(branches, func(b Branch) bool { return b.Outcome != health.Passed && !b.partial })
	}
	if f.Outcome != health.Passed {
		return f.ofPart(i, parts[i])
	}
	for i := range branches {
		if f.Detail == "" {
			f.Detail = branches[i].Detail
		}
		if f.Claim == "" {
			f.Claim = branches[i].Claim
		}
	}
	return f
}

// ofPart says which check of a list a finding is about. The first is named already.
func (f Finding) ofPart(i int, part *spec.Check) Finding {
	name := "check " + strconv.Itoa(i+1)
	if i > 0 {
		name += " (" + part.String() + ")"
	}
	f.Detail = name + ": " + f.Detail
	return f
}
