package cli

import (
	"github.com/spf13/cobra"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/steer"
)

func newWait(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait [entries|services|groups|gateways] (NAME... | -l SELECTOR | --all)",
		Short: "Wait until objects have passed their present probes",
		Long: `Wait until each object's stored health says what --for asks. For an entry or a gateway, that
health must be a result of its present spec and probe. For a service, so must that of each
member. A held object does not count as healthy. When the time is up, the reason is printed
and the exit code is 1.

istiod may need a moment more to tell every proxy.`,
		Example: `  kubectl apply -f pay.yaml && pilot-status wait -l app=pay --timeout 2m

  pilot-status wait service/pay -n shop
  pilot-status wait gateway/ingress -n istio-ingress
  pilot-status wait pay-1 --for drained`,
	}
	flags := newSteering(a, cmd)
	flags.bindTimeout(cmd)
	flags.quiet = true
	wanted := cmd.Flags().String("for", string(steer.Healthy), "healthy, unhealthy or drained")
	goals := []string{string(steer.Healthy), string(steer.Unhealthy), string(steer.Drained)}
	completeFlag(cmd, "for", cobra.FixedCompletions(goals, cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		goal, err := steer.ParseGoal(*wanted)
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		if err := flags.prepare(ctx, args); err != nil {
			return err
		}
		return flags.run(ctx, flags.Listing, goal.Await)
	}
	return cmd
}
