package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/steer"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

func newEnable(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "enable [entries|services|groups|gateways] (NAME... | -l SELECTOR | --all)",
		Short: "Start checking entries or services, without dropping their traffic",
		Long: `Opt entries in, in two steps. First an entry is observe-only: it is probed, and istiod
ignores the result. Once it has passed its present probe it is enforced. That drops
no traffic, whereas an entry that you annotate with "true" is out until it passes.

An entry that does not pass in time stays observe-only, and the exit code is 1. An
enforced entry is left as it is. A service is annotated, and its members then take the
same two steps. A gateway is simply opted in, which restarts the pods of one that istiod
deploys.`,
		Example: `  pilot-status enable service/pay -n shop --probe http://:8080/healthz
  pilot-status enable pay-1 -n shop

  # See what would change
  pilot-status enable -n shop -l app=pay --dry-run

  # Watch a whole namespace for a while before routing by the results
  pilot-status enable -n shop --all --observe-only`,
	}
	flags := newSteering(a, cmd)
	flags.bindEdits(cmd)
	flags.bindTimeout(cmd)
	var optIn steer.OptIn
	cmd.Flags().BoolVar(&optIn.ObserveOnly, "observe-only", false, "probe, but do not route by the results")
	cmd.Flags().StringVar(&optIn.Probe, "probe", "", "store this `probe` with the opt-in, as a URL, YAML or JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("probe") && !api.IsWord(optIn.Probe, api.ProbeAgent) {
			if _, err := probe.Parse(optIn.Probe); err != nil {
				return fmt.Errorf("--probe: %w", err)
			}
		}
		ctx := cmd.Context()
		if err := flags.prepare(ctx, args); err != nil {
			return err
		}
		optIn.Sweeping = len(flags.Selection.Names) == 0
		flags.warn(steer.LostProbes(flags.Objects))
		if err := flags.confirm(ctx, steer.Restarts(flags.around, flags.Objects, optIn.Enable)); err != nil {
			return err
		}
		if flags.around.Entries != nil && !flags.dryRun {
			if err := flags.runSilently(ctx, flags.around.MembersOf(flags.Objects), steer.ClearLeftovers); err != nil {
				return err
			}
		}
		if err := flags.run(ctx, flags.Listing, optIn.Enable); err != nil || flags.dryRun {
			return err
		}
		return flags.runOnMembers(ctx, optIn.EnableMember)
	}
	return cmd
}
