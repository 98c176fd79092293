package cli

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/steer"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// drainCommand is drain, or with lift set, undrain.
type drainCommand struct {
	*steering
	plans          steer.Draining
	lift, safe     bool
	length, settle time.Duration
}

func newDrain(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain [entries|services|groups|gateways] (NAME... | -l SELECTOR | --all)",
		Short: "Take entries out of rotation, whatever their probes say",
		Long: `Take entries, or all members of services, out of rotation until they are undrained or
--for has passed. A drain overrides probes, agents and floors, and survives restarts.
pilot-status has to be running for it to start: --wait makes sure that it has.

It refuses to leave a service with no passing endpoint or below its floor, to touch somebody
else's drain, and to drain where callers would ignore it. Pass --yes to go on, or answer the
question on a terminal.

An entry that is not enforced, or whose health is another controller's, is drained by the
label istio.io/draining. The command always waits until a replica has set that.

The drain of a gateway with pilot-status/remote-secret withdraws that remote cluster. That
always takes --yes or an answer, since the Services that exist only there vanish.`,
		Example: `  pilot-status drain pay-1 -n shop --reason "kernel upgrade" --for 2h --settle 30s

  pilot-status drain -n shop -l rack=r12 --reason "power work"
  pilot-status drain service/pay -n shop
  pilot-status drain gateway/east -n istio-system --for 1h --yes`,
	}
	d := &drainCommand{}
	cmd.Flags().DurationVar(&d.length, "for", 0, "end the drain by itself after this long, as in 90m or 2h")
	cmd.Flags().DurationVar(&d.settle, "settle", 0, "once the entries are out, wait this long for calls in flight; implies --wait")
	return d.define(a, cmd, "why it is drained, which describe and the page show", "wait until the entries are out of rotation")
}

func newUndrain(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undrain [entries|services|groups|gateways] (NAME... | -l SELECTOR | --all)",
		Short: "Let drained entries return once they pass",
		Long:  "Lift the drain of entries, services or gateways. An entry returns to rotation only after it has passed.",
		Example: `  pilot-status undrain pay-1 -n shop --wait

  # Lift one's own drains and nobody else's
  pilot-status undrain -n shop --all --reason "power work"`,
	}
	return (&drainCommand{lift: true}).define(a, cmd, "lift only drains that have exactly this reason", "wait until the entries are in rotation")
}

func (d *drainCommand) define(a *app, cmd *cobra.Command, reasonHelp, waitHelp string) *cobra.Command {
	d.steering = newSteering(a, cmd)
	d.bindEdits(cmd)
	d.bindTimeout(cmd)
	d.membersLater = true
	d.quiet = true
	cmd.Flags().StringVar(&d.plans.Reason, "reason", "", reasonHelp)
	cmd.Flags().BoolVar(&d.plans.Wait, "wait", false, waitHelp)
	cmd.Flags().BoolVar(&d.safe, "safe", false, "fail on any warning, even on a terminal, with --yes or in a dry run")
	cmd.RunE = d.execute
	return cmd
}

func (d *drainCommand) execute(cmd *cobra.Command, args []string) error {
	if size := len(d.plans.Reason); size > api.MaxMessage {
		return fmt.Errorf("--reason is %d bytes long; the limit is %d", size, api.MaxMessage)
	}
	if cmd.Flags().Changed("for") && d.length < time.Second {
		return errors.New("--for must be at least 1s")
	}
	if d.settle < 0 || d.length > 0 && d.settle >= d.length {
		return errors.New("--settle cannot be negative, and must be shorter than --for")
	}
	ctx := cmd.Context()
	if err := d.prepare(ctx, args); err != nil {
		return err
	}
	d.plans.By = operatorName(d.client.User(ctx))
	d.plans.Now = time.Now()
	d.plans.Sweeping = len(d.Selection.Names) == 0
	d.plans.Wait = (d.plans.Wait || d.settle > 0) && !d.dryRun
	d.plans.Lookups = d.lookups(ctx)
	if d.lift {
		return d.undrain(ctx)
	}
	return d.drain(ctx)
}

// operatorName gives the local account too, since colleagues often share a kubeconfig.
func operatorName(clusterUser string) string {
	local, err := user.Current()
	switch {
	case err != nil || local.Username == clusterUser:
		return clusterUser
	case clusterUser == "":
		return local.Username
	default:
		return local.Username + " as " + clusterUser
	}
}

// weigh returns an error unless the risks are accepted. A run that had none to accept stays careful.
func (d *drainCommand) weigh(ctx context.Context, risks []string) error {
	d.plans.Careful = d.safe || len(risks) == 0 && !d.yes
	if d.safe && len(risks) > 0 {
		d.warn(risks)
		return errors.New("nothing was changed, because of --safe")
	}
	return d.confirm(ctx, risks)
}

func (d *drainCommand) drain(ctx context.Context) error {
	if err := d.clear(ctx); err != nil {
		return err
	}
	if d.length > 0 {
		d.plans.Until = time.Now().Add(d.length + time.Second - 1).Truncate(time.Second)
	}
	if err := d.run(ctx, d.Listing, d.plans.Drain); err != nil || d.dryRun {
		return err
	}
	if err := d.runOnMembers(ctx, d.plans.AwaitDrain); err != nil || d.settle == 0 {
		return err
	}
	d.notes.Linef("waiting %s for calls in flight", d.settle)
	wake.Sleep(ctx, d.settle)
	return ctx.Err()
}

func (d *drainCommand) undrain(ctx context.Context) error {
	if err := d.weigh(ctx, d.plans.UndrainRisks(d.around, d.Objects)); err != nil {
		return err
	}
	if err := d.run(ctx, d.Listing, d.plans.Undrain); err != nil {
		return err
	}
	// A repeated "undrain --wait" still waits for the members of a service that it names.
	d.Listing = d.Only(func(o *fleet.Object) bool { return d.plans.Lifts(o) || d.plans.Wait && !d.plans.Sweeping })
	d.plans.Lifted = sets.New[api.Key]()
	for _, service := range d.Objects {
		d.plans.Lifted.Insert(service.Key)
	}
	return d.runOnMembers(ctx, d.plans.MemberUndrained)
}
