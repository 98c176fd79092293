// Command soak runs the real binaries under seeded faults. It is what `make soak` runs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pilot-status/pilot-status/tools/sandbox/checkout"
	"github.com/pilot-status/pilot-status/tools/sandbox/network"
	"github.com/pilot-status/pilot-status/tools/soak"
)

const (
	maxSeeds    = 10_000
	maxDuration = time.Hour
	// shown is how many violations of one seed are printed.
	shown = 10
)

type flags struct {
	seeds            []uint64
	parallel         int
	duration, settle time.Duration
	sabotage         []soak.Sabotage
	race, keep       bool
	keepConnections  bool
}

func main() {
	f := flags{seeds: []uint64{1}}
	flag.Func("seeds", "`seeds` to run, such as 7 or 1-20 or 3,5-9 (default 1)", func(text string) (err error) {
		f.seeds, err = parseSeeds(text)
		return err
	})
	flag.IntVar(&f.parallel, "parallel", 3, "seeds to run at a time; each has its own API server")
	flag.DurationVar(&f.duration, "duration", 30*time.Second, "how long the faults go on")
	flag.DurationVar(&f.settle, "settle", 90*time.Second, "how long the truth may take to be stored afterwards")
	flag.Func("sabotage", fmt.Sprintf("put a `defect` in on purpose: one of %v; may be repeated", soak.Sabotages()), func(name string) error {
		if f.sabotage = append(f.sabotage, soak.Sabotage(name)); !slices.Contains(soak.Sabotages(), soak.Sabotage(name)) {
			return errors.New("there is no such defect")
		}
		return nil
	})
	flag.BoolVar(&f.race, "race", false, "build the binaries with the race detector")
	flag.BoolVar(&f.keepConnections, "keep-connections", true, "the replicas' --keep-connections")
	flag.BoolVar(&f.keep, "keep", false, "keep the logs of seeds that pass too")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, f)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, f flags) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; name seeds with -seeds", flag.Arg(0))
	case f.parallel < 1:
		return errors.New("-parallel must be at least 1")
	case f.duration < time.Second || f.duration > maxDuration:
		return fmt.Errorf("-duration must be from 1s to %v", maxDuration)
	}
	root, err := checkout.Root()
	if err != nil {
		return err
	}
	options := soak.Options{Settle: f.settle, Sabotage: f.sabotage, NewConnections: !f.keepConnections}
	if options.Reporter, err = checkout.Binary(ctx, "pilot-status", f.race); err != nil {
		return err
	}
	if options.Agent, err = checkout.Binary(ctx, "pilot-status-agent", f.race); err != nil {
		return err
	}
	// It comes last, since a build may have to download modules.
	if options.Network, err = network.Isolate(); err != nil {
		return err
	}

	fmt.Printf("%d seeds, %d at a time, with %v of faults each\n", len(f.seeds), f.parallel, f.duration)
	var (
		group  errgroup.Group
		mu     sync.Mutex
		failed []uint64
	)
	group.SetLimit(f.parallel)
	for _, seed := range f.seeds {
		options := options
		options.Plan, options.Dir = soak.NewPlan(seed, f.duration), filepath.Join(root, "out", "soak", fmt.Sprint("seed-", seed))
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			report, passed := runSeed(ctx, options, f.keep)
			mu.Lock()
			defer mu.Unlock()
			if fmt.Printf("seed %d: %s\n", seed, report); !passed {
				failed = append(failed, seed)
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return errors.New("interrupted")
	}
	if slices.Sort(failed); len(failed) > 0 {
		return fmt.Errorf("%d of %d seeds failed: %v", len(failed), len(f.seeds), failed)
	}
	fmt.Printf("%d of %[1]d seeds passed\n", len(f.seeds))
	return nil
}

func runSeed(ctx context.Context, options soak.Options, keep bool) (report string, passed bool) {
	start := time.Now()
	result, err := soak.Run(ctx, options)
	switch {
	case ctx.Err() != nil:
		return "interrupted", false
	case err != nil:
		return fmt.Sprintf("could not be run; the logs are in %s\n  %v", options.Dir, err), false
	case len(result.Violations) > 0:
		report = fmt.Sprintf("FAILED with %d violations; the logs are in %s", len(result.Violations), options.Dir)
		for _, violation := range result.Violations[:min(shown, len(result.Violations))] {
			report += "\n  " + violation.String()
		}
		return report, false
	}
	if !keep {
		_ = os.RemoveAll(options.Dir) // Logs that stay do no harm.
	}
	return fmt.Sprintf("ok in %v: %d faults, %d stored versions, settled %v after the last fault",
		time.Since(start).Round(time.Second), len(options.Plan), result.Versions, result.Settled.Round(time.Second)), true
}

func parseSeeds(text string) ([]uint64, error) {
	var seeds []uint64
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(part), "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 63)
		last, err2 := strconv.ParseUint(to, 10, 63)
		if err1 != nil || err2 != nil || last < first {
			return nil, fmt.Errorf("%q is neither a number nor a range such as 1-20", part)
		}
		if last-first >= uint64(maxSeeds-len(seeds)) {
			return nil, fmt.Errorf("the limit is %d seeds", maxSeeds)
		}
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	slices.Sort(seeds)
	return slices.Compact(seeds), nil
}
