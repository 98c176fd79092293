package cli

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/steer"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// maxBackoff bounds the random pause that lets one of several drains go first.
const maxBackoff = 500 * time.Millisecond

// clear returns the objects once the drain may go ahead: it has no risks, or they were accepted.
func (d *drainCommand) clear(cmd *cobra.Command, listing *fleet.Listing) (*fleet.Listing, error) {
	if listing.Selection.Kind == fleet.Gateways {
		return listing, d.weigh(cmd, d.plans.DrainRisks(d.options.Around, listing.Objects))
	}
	reserves := !d.options.DryRun && (d.safe || !d.yes)
	// Announcing one object costs less than a second look at the namespace.
	if reserves && len(listing.Objects) == 1 {
		return d.reserve(cmd, listing)
	}
	risks := d.drainRisks(cmd, listing)
	if reserves && len(risks) == 0 {
		return d.reserve(cmd, listing)
	}
	return listing, d.weigh(cmd, risks)
}

// reserve announces the drain, and weighs it once no other run stands in its way.
func (d *drainCommand) reserve(cmd *cobra.Command, listing *fleet.Listing) (*fleet.Listing, error) {
	deadline := time.Now().Add(d.options.Timeout)
	for {
		d.plans.Now = time.Now()
		d.plans.Intent = steer.NewIntent(d.plans.Now)
		announceErr := d.runSilently(cmd, listing, d.plans.Announce)
		current, err := d.relist(cmd, listing)
		if err != nil {
			return nil, err
		}
		d.options.Around = d.options.Client.Surroundings(cmd.Context(), listing.Selection.Namespace)
		withRivals := d.drainRisks(cmd, current)
		if announceErr == nil && len(withRivals) == 0 {
			return current, d.weigh(cmd, nil)
		}
		retract := d.plans.Retract
		d.plans.Intent = ""
		risks := d.drainRisks(cmd, current)
		if err := cmp.Or(announceErr, d.runSilently(cmd, current, retract)); err != nil {
			return nil, err
		}
		if !wake.Sleep(cmd.Context(), rand.N(maxBackoff)) {
			return nil, cmd.Context().Err()
		}
		listing, err = d.relist(cmd, listing)
		switch {
		case err != nil:
			return nil, err
		case len(risks) > 0:
			return listing, d.weigh(cmd, risks)
		case time.Now().After(deadline):
			d.warn(withRivals)
			return nil, fmt.Errorf("nothing was changed: another drain was still under way after %s", d.options.Timeout)
		}
	}
}

// relist reads the same objects again.
func (d *drainCommand) relist(cmd *cobra.Command, earlier *fleet.Listing) (*fleet.Listing, error) {
	listing, err := d.options.Client.List(cmd.Context(), earlier.Selection)
	if err != nil {
		return nil, err
	}
	known := sets.New[types.UID]()
	for _, o := range earlier.Objects {
		known.Insert(o.GetUID())
	}
	return listing.Only(func(o *fleet.Object) bool { return known.Has(o.GetUID()) }), nil
}

func (d *drainCommand) drainRisks(cmd *cobra.Command, listing *fleet.Listing) []string {
	around := d.options.Around
	if err := cmp.Or(around.ReadEntries(cmd.Context()), around.Incomplete); err != nil {
		return []string{"cannot tell what the drain would leave in rotation: " + err.Error()}
	}
	return d.plans.DrainRisks(around, listing.Objects)
}

func (d *drainCommand) lookups(ctx context.Context) steer.Lookups {
	return steer.Lookups{
		ReadyPods: func(services []*fleet.Object) map[api.Key]int {
			_ = d.options.Around.ReadPods(ctx, services) // Pods that cannot be read are not counted on.
			ready := map[api.Key]int{}
			for _, service := range services {
				ready[service.Key] = d.options.Around.View(service.Key).Tally.Pods
			}
			return ready
		},
		NamespaceLabels: func(namespace string) map[string]string { return d.options.Client.CallerLabels(ctx, namespace) },
	}
}
