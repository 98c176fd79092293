package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/steer"
)

// defaultTimeout covers several probes at the default period, and a handover between replicas.
const defaultTimeout = time.Minute

// steering is what the commands share that take objects to a goal.
type steering struct {
	selector
	timeout            time.Duration
	dryRun, quiet, yes bool
}

func newSteering(a *app, cmd *cobra.Command) *steering {
	f := &steering{selector: selector{app: a, explicit: true}, timeout: defaultTimeout}
	f.bind(cmd)
	return f
}

func (f *steering) bindTimeout(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.timeout, "timeout", defaultTimeout, "how long to wait; 0 checks once and does not wait")
}

// bindEdits adds the flags of the commands that change objects.
func (f *steering) bindEdits(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "say what would change, and store nothing")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "go on despite a warning")
}

// prepare reads the selected objects and their surroundings.
func (f *steering) prepare(ctx context.Context, args []string) error {
	if f.timeout < 0 {
		return errors.New("--timeout cannot be negative")
	}
	err := f.read(ctx, args)
	if err == nil && f.around.Incomplete != nil {
		f.notes.Linef("warning: going on without what groups and services may set: %v", f.around.Incomplete)
	}
	return err
}

func (f *steering) run(ctx context.Context, listing *fleet.Listing, plan steer.Plan) error {
	return steer.Run(ctx, listing, plan, steer.Options{
		Client: f.client, Around: f.around, Out: f.out, Notes: f.notes, Timeout: f.timeout, DryRun: f.dryRun, Quiet: f.quiet,
	})
}

// runSilently runs a plan that only prepares for another, or tidies up after it.
func (f *steering) runSilently(ctx context.Context, listing *fleet.Listing, plan steer.Plan) error {
	return steer.Run(ctx, listing, plan, steer.Options{
		Client: f.client, Around: f.around, Out: display.New(io.Discard), Notes: f.notes, Timeout: defaultTimeout, DryRun: f.dryRun, Quiet: true,
	})
}

// reread reads the surroundings again, entries included, so that they show the edits made so far.
func (f *steering) reread(ctx context.Context) error {
	f.around = f.client.Surroundings(ctx, f.Selection.Namespace)
	return f.around.ReadEntries(ctx)
}

// runOnMembers runs a plan on the members of the selected services, and does nothing for other kinds.
func (f *steering) runOnMembers(ctx context.Context, plan steer.Plan) error {
	if !f.Selection.Kind.IsService() {
		return nil
	}
	if err := f.reread(ctx); err != nil {
		return fmt.Errorf("cannot tell the effect on members: %w", err)
	}
	return f.run(ctx, f.around.MembersOf(f.Objects), plan)
}
