package cli

import (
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
	flags := newSteeringFlags(a, cmd, fleet.Entries, fleet.Services, fleet.Groups, fleet.Gateways)
	flags.selection.allMayBeNone = true
	flags.selection.membersLater = true
	flags.bindEdits(cmd)
	var optIn steer.OptIn
	cmd.Flags().BoolVar(&optIn.ObserveOnly, "observe-only", false, "probe, but do not route by the results")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		listing, err := flags.list(cmd, args)
		if err != nil {
			return err
		}
		optIn.Sweeping = len(listing.Selection.Names) == 0
		if err := flags.confirm(cmd, steer.Restarts(flags.options.Around, listing.Objects, optIn.Disable)); err != nil {
			return err
		}
		err = flags.run(cmd, listing, steer.PuttingBack(optIn.Disable))
		if flags.options.DryRun {
			return err
		}
		// One service that cannot be changed must not keep the members of the others out.
		if err := errors.Join(err, flags.runOnMembers(cmd, listing, steer.PuttingBack(optIn.DisableMember))); err != nil {
			return err
		}
		if listing.Selection.Kind == fleet.Gateways && !optIn.ObserveOnly {
			return restoreClusters(cmd.Context(), flags.options, listing.Objects)
		}
		if optIn.Sweeping && !optIn.ObserveOnly {
			if err := clearRollUps(cmd, flags, listing.Selection); err != nil {
				flags.options.Notes.Linef("warning: some services keep their roll-up until a replica removes it: %v", err)
			}
		}
		return nil
	}
	return cmd
}

func clearRollUps(cmd *cobra.Command, flags *steeringFlags, selection fleet.Selection) error {
	if err := flags.reread(cmd, selection); err != nil {
		return err
	}
	if around := flags.options.Around; around.Incomplete == nil {
		return flags.runSilently(cmd, around.Services(), steer.ClearRollUp)
	}
	return nil // The command has warned already that it cannot read the services.
}
