package cli

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/steer"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// maxBackoff bounds the random pause that lets one of several drains go first.
const maxBackoff = 500 * time.Millisecond

// clear returns nil once the drain may go ahead: it has no risks, or they were accepted.
func (d *drainCommand) clear(ctx context.Context) error {
	if d.Selection.Kind == fleet.Gateways {
		return d.weigh(ctx, d.plans.DrainRisks(d.around, d.Objects))
	}
	reserves := !d.dryRun && (d.safe || !d.yes)
	// Announcing one object costs less than a second look at the namespace.
	if reserves && len(d.Objects) == 1 {
		return d.reserve(ctx)
	}
	risks := d.drainRisks(ctx)
	if reserves && len(risks) == 0 {
		return d.reserve(ctx)
	}
	return d.weigh(ctx, risks)
}

// reserve announces the drain, and weighs it once no other run stands in its way.
func (d *drainCommand) reserve(ctx context.Context) error {
	deadline := time.Now().Add(d.timeout)
	for {
		d.plans.Now = time.Now()
		d.plans.Intent = steer.NewIntent(d.plans.Now)
		announceErr := d.runSilently(ctx, d.Listing, d.plans.Announce)
		if err := d.relist(ctx); err != nil {
			return err
		}
		d.around = d.client.Surroundings(ctx, d.Selection.Namespace)
		withRivals := d.drainRisks(ctx)
		if announceErr == nil && len(withRivals) == 0 {
			return d.weigh(ctx, nil)
		}
		retract := d.plans.Retract
		d.plans.Intent = ""
		risks := d.drainRisks(ctx)
		if err := cmp.Or(announceErr, d.runSilently(ctx, d.Listing, retract)); err != nil {
			return err
		}
		wake.Sleep(ctx, rand.N(maxBackoff))
		switch err := d.relist(ctx); {
		case err != nil:
			return err
		case len(risks) > 0:
			return d.weigh(ctx, risks)
		case time.Now().After(deadline):
			d.warn(withRivals)
			return fmt.Errorf("nothing was changed: another drain was still under way after %s", d.timeout)
		}
	}
}

// relist reads the same objects again.
func (d *drainCommand) relist(ctx context.Context) error {
	listing, err := d.client.List(ctx, d.Selection)
	if err != nil {
		return err
	}
	known := sets.New[types.UID]()
	for _, o := range d.Objects {
		known.Insert(o.GetUID())
	}
	d.Listing = listing.Only(func(o *fleet.Object) bool { return known.Has(o.GetUID()) })
	return nil
}

func (d *drainCommand) drainRisks(ctx context.Context) []string {
	if err := cmp.Or(d.around.ReadEntries(ctx), d.around.Incomplete); err != nil {
		return []string{"cannot tell what the drain would leave in rotation: " + err.Error()}
	}
	return d.plans.DrainRisks(d.around, d.Objects)
}

func (d *drainCommand) lookups(ctx context.Context) steer.Lookups {
	return steer.Lookups{
		ReadyPods: func(services []*fleet.Object) map[api.Key]int {
			_ = d.around.ReadPods(ctx, services) // Pods that cannot be read are not counted on.
			ready := map[api.Key]int{}
			for _, service := range services {
				ready[service.Key] = d.around.View(service.Key).Tally.Pods
			}
			return ready
		},
		NamespaceLabels: func(namespace string) map[string]string { return d.client.CallerLabels(ctx, namespace) },
	}
}
