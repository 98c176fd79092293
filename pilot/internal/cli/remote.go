package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/steer"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// steerClusters is drain or undrain, for gateways.
func (d *drainCommand) steerClusters(cmd *cobra.Command, listing *fleet.Listing) error {
	plan := d.plans.UndrainGateway
	risks := d.plans.UndrainRisks(listing.Objects)
	if !d.lift {
		plan = d.plans.DrainGateway
		risks = d.plans.DrainRisks(d.options.Around, steer.Lookups{}, listing.Objects)
		d.warn([]string{"while a remote cluster is withdrawn, the Services that exist only there vanish for this cluster's callers"})
	}
	if err := d.weigh(cmd, append(risks, steer.Restarts(d.options.Around, listing.Objects, plan)...)); err != nil {
		return err
	}
	if d.lift {
		return d.run(cmd, listing, d.plans.UndrainGateway)
	}
	d.startClock()
	if err := d.run(cmd, listing, d.plans.DrainGateway); err != nil || d.options.DryRun {
		return err
	}
	return d.letSettle(cmd)
}

// holdsClusterOut reports whether an object is a gateway whose drain keeps a remote cluster withdrawn.
func holdsClusterOut(o *fleet.Object) bool {
	return o.IsGateway() && api.RemoteSecretOf(o) != "" && api.ReadDrain(o.Key, o.GetAnnotations()).InForce(time.Now())
}

// restoreClusters switches on the remote Secrets that are off for the given gateways, and passes
// over other objects. A replica does that too, but none may be running.
func restoreClusters(ctx context.Context, options steer.Options, objects []*fleet.Object) error {
	secrets, err := kube.NewRemoteSecrets(options.Client.Config)
	if err != nil {
		return err
	}
	var failures []error
	for _, gateway := range objects {
		name := types.NamespacedName{Namespace: gateway.Key.Namespace, Name: api.RemoteSecretOf(gateway)}
		if !gateway.IsGateway() || name.Name == "" {
			continue
		}
		var restored bool
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			secret, err := secrets.Get(ctx, name)
			if err != nil || !slices.Contains(secret.WithdrawnBy, gateway.Key) {
				return err
			}
			others := slices.DeleteFunc(slices.Clone(secret.WithdrawnBy), func(key api.Key) bool { return key == gateway.Key })
			secret, err = secrets.Set(ctx, secret, others)
			restored = secret.On
			return err
		})
		switch {
		case restored && !api.Checked(gateway):
			options.Notes.Linef("the cluster of Secret %s is restored; with --all-gateways, remove %s from %s to keep it so", name, api.RemoteSecret, gateway)
		case restored:
			options.Notes.Linef("the cluster of Secret %s is restored", name)
		case err != nil && !apierrors.IsNotFound(err) && steer.IsWithdrawn(gateway):
			failures = append(failures, fmt.Errorf("the cluster behind %s stays withdrawn until a replica restores it: %w", gateway, err))
		}
	}
	return errors.Join(failures...)
}
