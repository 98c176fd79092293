package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/steer"
)

func newDisable(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "disable [entries|services|groups|gateways] (NAME... | -l SELECTOR | --all)",
		Short: "Stop checking entries or services, without dropping their traffic",
		Long: `Opt entries out, in two steps: first enforcement ends, then the checks. It works while
pilot-status is down. A running replica then removes its conditions. For a service, this
undoes what was set on its members for it, and nothing else.

An unhealthy entry gets traffic again. Entries whose health belongs to istiod
or another controller are left alone. A gateway's remote cluster is restored.`,
		Example: `  pilot-status disable pay-1 -n shop

  # Keep probing, but stop routing by the results
  pilot-status disable -n shop -l app=pay --observe-only

  # In an emergency, let everything have traffic
  pilot-status disable services -A --all
  pilot-status disable -A --all`,
	}
	flags := newSteering(a, cmd)
	flags.allMayBeNone = true
	flags.membersLater = true
	flags.bindEdits(cmd)
	var optIn steer.OptIn
	cmd.Flags().BoolVar(&optIn.ObserveOnly, "observe-only", false, "probe, but do not route by the results")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if err := flags.prepare(ctx, args); err != nil {
			return err
		}
		optIn.Sweeping = len(flags.Selection.Names) == 0
		if err := flags.confirm(ctx, steer.Restarts(flags.around, flags.Objects, optIn.Disable)); err != nil {
			return err
		}
		err := flags.run(ctx, flags.Listing, steer.PuttingBack(optIn.Disable))
		if flags.dryRun {
			return err
		}
		// One service that cannot be changed must not keep the members of the others out.
		if err := errors.Join(err, flags.runOnMembers(ctx, steer.PuttingBack(optIn.DisableMember))); err != nil {
			return err
		}
		if flags.Selection.Kind == fleet.Gateways && !optIn.ObserveOnly {
			return flags.restoreClusters(ctx, flags.Objects)
		}
		if optIn.Sweeping && !optIn.ObserveOnly {
			if err := flags.clearRollUps(ctx); err != nil {
				flags.notes.Linef("warning: some services keep their roll-up until a replica removes it: %v", err)
			}
		}
		return nil
	}
	return cmd
}

func (f *steering) clearRollUps(ctx context.Context) error {
	// If it cannot read the services, the command has warned already.
	if err := f.reread(ctx); err != nil || f.around.Incomplete != nil {
		return err
	}
	return f.runSilently(ctx, f.around.Services, steer.ClearLeftovers)
}
