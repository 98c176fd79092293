// Package soak runs the real binaries under seeded faults, and checks what they stored.
//
// A run has a kube-apiserver of its own, three replicas, agents, gateways, routes and
// targets that flip. Each replica has a network of its own. The seed fixes the plan of faults; how they interleave with the
// product's work is up to the machine. A run is bounded by its Options and leaves no
// process behind.
package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pilot-status/pilot-status/tools/sandbox/network"
)

// Invariant is something that must hold whatever the faults.
type Invariant string

// The values of Invariant.
const (
	// Truth: in the end, stored health is what the targets answer, and nothing is held.
	Truth Invariant = "truth"
	// NoFalseAlarm: what never failed was never stored as False, nor deleted.
	NoFalseAlarm Invariant = "no-false-alarm"
	// ForeignData: no version of an object lost what another writer had stored.
	ForeignData Invariant = "foreign-data"
	// WellFormed: every version's conditions keep the rules of their kind.
	WellFormed Invariant = "well-formed"
	// Quiet: in the end, each target has one prober and nothing is written.
	Quiet Invariant = "quiet"
	// NoLeak: in the end, no Lease, entry, probe, stream, goroutine or descriptor is left over.
	NoLeak Invariant = "no-leak"
	// NoCrash: no process crashed, raced, or failed to exit cleanly when asked.
	NoCrash Invariant = "no-crash"
)

// Violation is a breach of an Invariant.
type Violation struct {
	Invariant Invariant
	Detail    string
}

func (v Violation) String() string { return string(v.Invariant) + ": " + v.Detail }

func violation(invariant Invariant, format string, args ...any) Violation {
	return Violation{invariant, fmt.Sprintf(format, args...)}
}

// Options describe one run.
type Options struct {
	// Plan is the faults, as a rule from NewPlan.
	Plan []Step
	// Settle bounds the wait for the truth, both before and after the faults.
	Settle time.Duration
	// Reporter and Agent are the paths of the two binaries.
	Reporter, Agent string
	// Network gives each replica a host.
	Network *network.Network
	// NewConnections runs the replicas with --keep-connections=false.
	NewConnections bool
	// Dir receives the processes' logs, a timeline, and every version that was stored.
	Dir string
	// Sabotage lists defects to put in on purpose.
	Sabotage []Sabotage
}

// Result is what a run found.
type Result struct {
	Violations []Violation
	// Versions counts the stored versions that were checked.
	Versions int
	// Settled is how long the checks took to pass once the last fault had ended.
	Settled time.Duration
}

// overhead bounds all of a run that is neither a planned fault nor a wait for the truth.
const overhead = 5 * time.Minute

// Run makes one run. An error means that the run could not be made, not that the product failed.
func Run(ctx context.Context, options Options) (result Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, length(options.Plan)+2*options.Settle+overhead)
	defer cancel()
	if err := os.MkdirAll(options.Dir, 0o750); err != nil {
		return result, err
	}
	w := &world{options: options}
	defer func() { err = errors.Join(err, w.close()) }()
	if err := w.start(ctx); err != nil {
		return result, err
	}

	// What is wrong before any fault would be wrong afterwards too.
	if result.Violations = w.await(ctx, max(options.Settle, time.Minute), w.checkState); len(result.Violations) == 0 {
		if err := errors.Join(w.measure(ctx), w.sabotage(ctx), w.perform(ctx)); err != nil {
			return result, err
		}
		healed := time.Now()
		result.Violations = w.await(ctx, options.Settle, w.checkSettled)
		result.Settled = time.Since(healed)
	}
	result.Violations = append(result.Violations, w.checkExit(ctx)...)

	history, err := w.history(ctx)
	if err != nil {
		return result, fmt.Errorf("read what was stored: %w", err)
	}
	for i, history := range append(w.undone, history) {
		name := "stored.jsonl"
		if i < len(w.undone) {
			name = fmt.Sprintf("stored-before-restore-%d.jsonl", i+1)
		}
		result.Versions += len(history)
		result.Violations = append(result.Violations, w.truth.judge(history)...)
		err = errors.Join(err, writeHistory(filepath.Join(options.Dir, name), history))
	}
	return result, err
}

// perform carries the plan out, and returns when the last fault has ended.
func (w *world) perform(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	var reached time.Duration
	for _, step := range w.options.Plan {
		// The plan stands still while the API server starts, which on a busy machine would
		// take so long that the other faults found nothing to disturb.
		if err := holding(&w.starting, ctx.Err); err != nil || !sleep(ctx, step.At-reached) {
			return cmp.Or(group.Wait(), context.Cause(ctx))
		}
		reached = step.At
		group.Go(func() error {
			if err := w.apply(ctx, step); err != nil {
				return fmt.Errorf("%v: %w", step, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// await returns nothing as soon as check does, and else its findings at the limit.
func (w *world) await(ctx context.Context, limit time.Duration, check func(context.Context) []Violation) []Violation {
	for deadline := time.Now().Add(limit); ; {
		found := check(ctx)
		if len(found) == 0 {
			w.note("all checks pass")
			return nil
		}
		w.note("waiting: %d findings, the first %v", len(found), found[0])
		if time.Now().After(deadline) || !sleep(ctx, time.Second) {
			return found
		}
	}
}

// holding runs a fault while no other has the same object.
func holding(mu *sync.Mutex, fault func() error) error {
	mu.Lock()
	defer mu.Unlock()
	return fault()
}

// sleep returns false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// persist repeats a request, through any outage of the API server, until it succeeds.
func persist(ctx context.Context, request func() error) error {
	for {
		if err := request(); err == nil || !sleep(ctx, 200*time.Millisecond) {
			return err
		}
	}
}
