package cli

import (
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

// steeringFlags are those of the commands that take objects to a goal.
type steeringFlags struct {
	selection selectionFlags
	options   steer.Options
	yes       bool
}

func newSteeringFlags(a *app, cmd *cobra.Command, kinds ...fleet.Kind) *steeringFlags {
	f := &steeringFlags{selection: selectionFlags{app: a, kinds: kinds, explicit: true}, options: steer.Options{Timeout: defaultTimeout}}
	f.selection.bind(cmd)
	return f
}

func (f *steeringFlags) bindTimeout(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.options.Timeout, "timeout", defaultTimeout, "how long to wait; 0 checks once and does not wait")
}

// bindEdits adds the flags of the commands that change objects.
func (f *steeringFlags) bindEdits(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.options.DryRun, "dry-run", false, "say what would change, and store nothing")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "go on despite a warning")
}

// list reads the selected objects and their surroundings, and completes the options.
func (f *steeringFlags) list(cmd *cobra.Command, args []string) (*fleet.Listing, error) {
	if f.options.Timeout < 0 {
		return nil, errors.New("--timeout cannot be negative")
	}
	v, err := f.selection.view(cmd, args)
	if err != nil {
		return nil, err
	}
	f.options.Out, f.options.Notes = printers(cmd)
	f.options.Client, f.options.Around = v.client, v.around
	if v.around.Incomplete != nil {
		f.options.Notes.Linef("warning: going on without what groups and services may set: %v", v.around.Incomplete)
	}
	return v.Listing, nil
}

func (f *steeringFlags) run(cmd *cobra.Command, listing *fleet.Listing, plan steer.Plan) error {
	return steer.Run(cmd.Context(), listing, plan, f.options)
}

// runSilently runs a plan that only prepares for another, or tidies up after it.
func (f *steeringFlags) runSilently(cmd *cobra.Command, listing *fleet.Listing, plan steer.Plan) error {
	options := f.options
	options.Out = display.New(io.Discard)
	options.Quiet = true
	options.Timeout = defaultTimeout
	return steer.Run(cmd.Context(), listing, plan, options)
}

// reread reads the surroundings again, entries included, so that they show the edits made so far.
func (f *steeringFlags) reread(cmd *cobra.Command, s fleet.Selection) error {
	f.options.Around = f.options.Client.Surroundings(cmd.Context(), s.Namespace)
	return f.options.Around.ReadEntries(cmd.Context())
}

// runOnMembers runs a plan on the members of the listed services, and does nothing for other kinds.
func (f *steeringFlags) runOnMembers(cmd *cobra.Command, services *fleet.Listing, plan steer.Plan) error {
	if !services.Selection.Kind.Within(fleet.Services) {
		return nil
	}
	if err := f.reread(cmd, services.Selection); err != nil {
		return fmt.Errorf("cannot tell the effect on members: %w", err)
	}
	return f.run(cmd, f.options.Around.MembersOf(services.Objects), plan)
}
