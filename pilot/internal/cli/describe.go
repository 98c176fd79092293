package cli

import (
	"context"
	"sync"

	"github.com/spf13/cobra"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/debugport"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/describe"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/internal/shard"
	"github.com/pilot-status/pilot-status/pilot/pkg/server"
)

type describeCommand struct {
	selector
	leaseNamespace string
	revision       string
	debugAddr      string
}

func newDescribe(a *app) *cobra.Command {
	d := &describeCommand{selector: selector{app: a, explicit: true}}
	cmd := &cobra.Command{
		Use:   "describe [entries|services|groups|gateways] (NAME... | -l SELECTOR | --all)",
		Short: "Explain an object's health and say what to do next",
		Long: `Show an object's probe and where it came from, who decides its health, its conditions
and recent Events, whether it gets traffic, and what to do next.

With --debug-addr, a replica adds its latest attempts and transitions.`,
		Example: `  pilot-status describe pay-1 -n shop
  pilot-status describe service/pay -n shop

  # With live detail, while "dashboard --port 15115" is running
  pilot-status describe pay-1 -n shop --debug-addr 127.0.0.1:15115`,
		RunE: d.run,
	}
	d.bind(cmd)
	cmd.Flags().StringVar(&d.leaseNamespace, "lease-namespace", server.DefaultLeaseNamespace, "namespace of the replicas' Leases")
	cmd.Flags().StringVar(&d.revision, "revision", "", "the --revision that the replicas run with")
	cmd.Flags().StringVar(&d.debugAddr, "debug-addr", "", "debug address of a replica to ask for live detail")
	return cmd
}

func (d *describeCommand) run(cmd *cobra.Command, args []string) error {
	describer := describe.Describer{Out: d.out, Program: d.name, ClusterFlags: describe.ClusterFlags(cmd.Flags())}
	if d.debugAddr != "" {
		replica, err := debugport.At(d.debugAddr)
		if err != nil {
			return err
		}
		describer.Live = replica.Detail
	}
	ctx := cmd.Context()
	if err := d.read(ctx, args); err != nil {
		return err
	}
	d.readPods(ctx)
	describer.Client, describer.Around = d.client, d.around
	describer.Network = d.client.NamespaceLabels(ctx, d.leaseNamespace)[mesh.NetworkLabel]
	describer.Members = sync.OnceValues(func() ([]shard.Member, error) {
		ctx, cancel := context.WithTimeout(ctx, fleet.RequestTimeout)
		defer cancel()
		return shard.ListMembers(ctx, d.client.Config, d.leaseNamespace, d.revision)
	})
	describer.Events, describer.EventsErr = d.client.Events(ctx, d.Selection.Namespace, d.Objects, "")
	for i, object := range d.Objects {
		if err := ctx.Err(); err != nil {
			return err
		}
		if i > 0 {
			d.out.Blank()
			d.out.Blank()
		}
		describer.Describe(ctx, object)
	}
	return nil
}
