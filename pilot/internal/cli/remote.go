package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/client-go/util/retry"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/steer"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// restoreClusters switches on the remote Secrets that are off for the given gateways, and passes
// over other objects. A replica does that too, but none may be running.
func (f *steering) restoreClusters(ctx context.Context, objects []*fleet.Object) error {
	var failures []error
	for _, gateway := range objects {
		name := types.NamespacedName{Namespace: gateway.Key.Namespace, Name: api.RemoteSecretOf(gateway)}
		if !gateway.IsGateway() || name.Name == "" {
			continue
		}
		advice := ""
		if !api.Checked(gateway) {
			advice = fmt.Sprintf("; with --all-gateways, remove %s from %s to keep it so", api.RemoteSecret, gateway)
		}
		err := f.release(ctx, name, advice, func(by api.Key) bool { return by == gateway.Key })
		if err != nil && steer.IsWithdrawn(gateway) {
			failures = append(failures, fmt.Errorf("the cluster behind %s stays withdrawn until a replica restores it: %w", gateway, err))
		}
	}
	return errors.Join(failures...)
}

// restoreAbandoned switches on the listed Secrets that are off for gateways which have been
// deleted, or have ceased to name them, while no replica ran.
func (c *cleanup) restoreAbandoned(ctx context.Context) error {
	gateways := sync.OnceValues(func() ([]*fleet.Object, error) {
		listing, err := c.client.List(ctx, fleet.Selection{Kind: fleet.Gateways, Namespace: c.leaseNamespace})
		switch {
		case errors.Is(err, fleet.ErrNotServed):
			return nil, nil
		case err != nil:
			return nil, err
		default:
			return listing.Objects, errors.Join(listing.Omitted...)
		}
	})
	var failures []error
	for _, secret := range c.remoteSecrets {
		name := types.NamespacedName{Namespace: c.leaseNamespace, Name: secret}
		var unseen error
		err := c.release(ctx, name, "", func(by api.Key) bool {
			var all []*fleet.Object
			all, unseen = gateways()
			return unseen == nil && !slices.ContainsFunc(all, func(o *fleet.Object) bool { return o.Key == by && api.RemoteSecretOf(o) == secret })
		})
		if err := cmp.Or(err, unseen); err != nil {
			failures = append(failures, fmt.Errorf("the cluster of Secret %s may stay withdrawn: %w", name, err))
		}
	}
	return errors.Join(failures...)
}

// release takes some gateways off those for which a Secret is switched off. If that switches it on,
// it says so, with the advice. A Secret that does not exist needs no release.
func (f *steering) release(ctx context.Context, name types.NamespacedName, advice string, leaves func(api.Key) bool) error {
	secrets, err := kube.NewRemoteSecrets(f.client.Config)
	if err != nil {
		return err
	}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := secrets.Get(ctx, name)
		if err != nil {
			return err
		}
		others := slices.DeleteFunc(slices.Clone(secret.WithdrawnBy), leaves)
		if len(others) == len(secret.WithdrawnBy) {
			return nil
		}
		secret, err = secrets.Set(ctx, secret, others)
		if secret.On {
			f.notes.Linef("the cluster of Secret %s is restored%s", name, advice)
		}
		return err
	})
	return utilerrors.FilterOut(err, apierrors.IsNotFound)
}
