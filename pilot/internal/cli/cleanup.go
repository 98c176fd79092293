package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/steer"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/revision"
	"github.com/pilot-status/pilot-status/pilot/internal/shard"
	"github.com/pilot-status/pilot-status/pilot/pkg/server"
)

const cleanupPoll = 250 * time.Millisecond

// cleanup is one run of the command.
type cleanup struct {
	steering
	// These four name an installation as they do for serve.
	namespaces     []string
	revision       string
	leaseNamespace string
	remoteSecrets  []string
	check          bool
	stopTimeout    time.Duration
}

func newCleanup(a *app) *cobra.Command {
	c := &cleanup{steering: steering{selector: selector{app: a}, timeout: defaultTimeout, quiet: true}}
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "After an uninstall, put every entry that is not drained back in rotation",
		Long: `istiod goes on obeying the last stored health, so without this an entry that was out at
the uninstall stays out for good. The command waits until the replicas have stopped. It then
lets every entry that is not drained have traffic, and removes the conditions that nobody
keeps any more. Your annotations stay, so a later install resumes.

"helm uninstall" runs it for you. Otherwise give it the --namespaces, --revision,
--lease-namespace and --remote-secrets that serve had.`,
		Example: `  pilot-status cleanup --check && kubectl delete -f manifests/pilot-status.yaml && pilot-status cleanup`,
		Args:    cobra.NoArgs,
		RunE:    c.execute,
	}
	cmd.Flags().StringSliceVar(&c.namespaces, "namespaces", nil, "namespaces that the replicas watched (default: all)")
	cmd.Flags().StringVar(&c.revision, "revision", "", "the istio.io/rev that the replicas looked after")
	cmd.Flags().StringVar(&c.leaseNamespace, "lease-namespace", server.DefaultLeaseNamespace, "namespace of the replicas' Leases")
	cmd.Flags().StringSliceVar(&c.remoteSecrets, "remote-secrets", nil, "`names` of the remote clusters' Secrets that the replicas could switch off")
	cmd.Flags().BoolVar(&c.check, "check", false, "change nothing, and fail if a service would be left with addresses that nothing refreshes")
	cmd.Flags().DurationVar(&c.stopTimeout, "timeout", defaultTimeout, "how long to wait for the replicas to stop")
	return cmd
}

func (c *cleanup) execute(cmd *cobra.Command, _ []string) (err error) {
	ctx := cmd.Context()
	c.client, err = c.connect()
	if err != nil {
		return err
	}
	if !c.check {
		if err := c.awaitStop(ctx); err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
	}
	owns, err := c.readRevision(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell the objects of revision %s: %w", c.revision, err)
	}
	namespaces := c.namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	var failures []error
	for _, namespace := range namespaces {
		failures = append(failures, c.cleanNamespace(ctx, namespace, func(o *fleet.Object) bool { return owns(o) }))
	}
	done := "Nothing stands in the way of an uninstall."
	if !c.check {
		failures = append(failures, c.restoreAbandoned(ctx))
		done = "Done. What pilot-status stored now keeps only drained entries out."
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	c.notes.Linef("%s", done)
	return nil
}

// awaitStop returns once no replica of the installation holds a live Lease. None can write then.
func (c *cleanup) awaitStop(ctx context.Context) error {
	var obstacle error
	err := wait.PollUntilContextTimeout(ctx, cleanupPoll, c.stopTimeout, true, func(context.Context) (bool, error) {
		reading, cancel := context.WithTimeout(ctx, fleet.RequestTimeout)
		defer cancel()
		var replicas []shard.Member
		replicas, obstacle = shard.ListMembers(reading, c.client.Config, c.leaseNamespace, c.revision)
		for _, replica := range replicas {
			if sets.New(replica.Scope...).Equal(sets.New(c.namespaces...)) {
				obstacle = fmt.Errorf("the replica %s is still running", replica.ID)
			}
		}
		return obstacle == nil, nil
	})
	if err != nil && ctx.Err() == nil {
		return obstacle
	}
	return err
}

// readRevision returns the test by which the replicas told their objects from other revisions'.
func (c *cleanup) readRevision(ctx context.Context) (func(metav1.Object) bool, error) {
	log := slog.New(slog.DiscardHandler)
	cluster, err := kube.New(c.client.Config, c.namespaces, log)
	if err != nil {
		return nil, err
	}
	filter := revision.New(cluster, c.revision, c.leaseNamespace, false, log)
	ctx, stop := context.WithTimeout(ctx, fleet.RequestTimeout)
	defer stop()
	go func() { _ = cluster.Run(ctx) }() // If it fails, the filter never loads.
	err = wait.PollUntilContextCancel(ctx, cleanupPoll, true, func(context.Context) (bool, error) { return filter.Loaded(), nil })
	return filter.Owns, err
}

// cleanNamespace begins with the entries that are out, and names only those.
func (c *cleanup) cleanNamespace(ctx context.Context, namespace string, owns func(*fleet.Object) bool) error {
	c.around = c.client.Surroundings(ctx, namespace)
	// A service that cannot be read may hold a drain.
	switch err := errors.Join(c.around.Incomplete, c.around.ReadEntries(ctx)); {
	case errors.Is(err, fleet.ErrNotServed): // Istio's objects went with their CRDs.
		return nil
	case err != nil:
		return err
	}
	entries, services := c.around.Entries.Only(owns), c.around.Services.Only(owns)
	// The entries come first, since they carry the traffic.
	listings := []*fleet.Listing{entries, services}
	gateways, err := c.client.List(ctx, fleet.Selection{Kind: fleet.Gateways, Namespace: namespace})
	if err == nil {
		listings = append(listings, gateways.Only(owns))
	} else if !fleet.Unavailable(err) {
		return err
	}
	if c.check {
		return errors.Join(c.pinnedServices(services)...)
	}
	for _, pinned := range c.pinnedServices(services) {
		c.notes.Linef("warning: %v", pinned)
	}
	failure := c.run(ctx, entries.Only((*fleet.Object).OutOfRotation), steer.CleanUp)
	for _, listing := range listings {
		rest := listing.Only(func(o *fleet.Object) bool { return !o.OutOfRotation() && !steer.HoldsClusterOut(o) })
		if err := c.restoreClusters(ctx, rest.Objects); err != nil {
			failure = errors.Join(failure, err)
			continue // The conditions tell the next run what is withdrawn.
		}
		failure = errors.Join(failure, c.runSilently(ctx, rest, steer.CleanUp))
	}
	return failure
}

func (c *cleanup) pinnedServices(services *fleet.Listing) []error {
	var pinned []error
	for _, group := range services.Objects {
		for _, service := range steer.Pinned(c.around, group) {
			remedy := "give it endpoints of its own"
			if service.Kind == api.KindServiceEntry {
				remedy = fmt.Sprintf("apply what `%s convert --revert -n %s serviceentry/%s` prints", programName, service.Namespace, service.Name)
			}
			pinned = append(pinned, fmt.Errorf("without pilot-status, %s %s keeps today's addresses of %.100q for good: %s",
				service.Kind, service.NamespacedName(), group.GetAnnotations()[api.Discover], remedy))
		}
	}
	return pinned
}
