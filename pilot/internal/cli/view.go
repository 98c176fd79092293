package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
)

// view is the selected objects, with the services around entries and the members of services.
type view struct {
	*fleet.Listing
	client *fleet.Client
	around *fleet.Surroundings
}

// view reads the objects that the arguments and flags select, and their surroundings.
func (f *selectionFlags) view(cmd *cobra.Command, args []string) (view, error) {
	client, listing, err := f.list(cmd, args)
	if err != nil {
		return view{}, err
	}
	v, s := view{listing, client, fleet.Among()}, listing.Selection
	if s.Kind == fleet.Gateways {
		return v, nil
	}
	if f.ownStateOnly && s.Kind == fleet.Entries && !slices.ContainsFunc(v.Objects, func(o *fleet.Object) bool { return !o.Checked() }) {
		return v, nil
	}
	v.around = client.Around(cmd.Context(), listing)
	if s.Kind == fleet.Entries {
		return v, nil
	}
	// Only the entries tell whether a Service is one to hide.
	if !f.membersLater || slices.ContainsFunc(v.Objects, v.around.OnlyPods) {
		if err := v.around.ReadEntries(cmd.Context()); err != nil {
			display.New(cmd.ErrOrStderr()).Linef("warning: going on without the members: %v", err)
		}
	}
	v.Listing = listing.Only(func(o *fleet.Object) bool { return !v.hides(o) })
	if len(v.Objects) == 0 && s.Kind == fleet.Services {
		err = f.none(cmd, s)
	}
	return v, err
}

// readPods adds the ready pods of some services to their views.
func (v view) readPods(cmd *cobra.Command, services []*fleet.Object) {
	if err := v.around.ReadPods(cmd.Context(), services); err != nil {
		display.New(cmd.ErrOrStderr()).Linef("warning: ready pods are not counted: %v", err)
	}
}

// hides keeps "services" from meaning every Service of a cluster's pods. One that is the
// only service of a given name is meant all the same.
func (v view) hides(o *fleet.Object) bool {
	if v.Selection.Kind != fleet.Services || v.around.Entries == nil || !v.around.OnlyPods(o) {
		return false
	}
	return len(v.Selection.Names) == 0 || slices.ContainsFunc(v.Objects, func(other *fleet.Object) bool {
		return other.Key.Name == o.Key.Name && other.Key != o.Key
	})
}
