package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/convert"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/lint"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/manifest"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
)

type convertCommand struct {
	selector
	paths   []string
	revert  bool
	step    int
	options convert.Options

	// chosen are the ServiceEntries to work on, each with the first error in its text, and manifests all objects that were read.
	chosen    []manifest.Document
	manifests []convert.Manifest
}

func newConvert(a *app) *cobra.Command {
	c := &convertCommand{selector: selector{app: a}}
	cmd := &cobra.Command{
		Use:   "convert (NAME... | --all | -f (FILE | FOLDER | -)...)",
		Short: "Print a ServiceEntry's endpoints as entries, so that istiod can route by their health",
		Long: `istiod cannot route by the health of a ServiceEntry's inline endpoints or DNS host.
convert prints WorkloadEntries for the endpoints, or a WorkloadGroup that discovers the
host's addresses, and then the ServiceEntry with a selector. It changes nothing.

Apply the two steps in order, as the output says, and no endpoint is lost in between.
With --revert it prints a converted ServiceEntry as it was. The exit code is 1 if a
ServiceEntry is refused; the others are still printed.`,
		Example: `  pilot-status convert -f pay.yaml
  pilot-status convert pay -n shop --step 1 | kubectl apply -f -
  pilot-status convert pay -n shop --revert | kubectl replace -f -`,
		RunE: c.run,
	}
	cmd.Flags().StringArrayVarP(&c.paths, "filename", "f", nil, "file, folder, or - for standard input; may be repeated")
	cmd.Flags().StringVarP(&c.namespace, "namespace", "n", "", "namespace of live ServiceEntries (default: the context's)")
	cmd.Flags().BoolVar(&c.all, "all", false, "convert every ServiceEntry of the namespace")
	cmd.Flags().IntVar(&c.step, "step", 0, "print only step 1 or only step 2")
	cmd.Flags().BoolVar(&c.options.Ambient, "ambient", false, "add the label "+api.Routable+", so that ztunnel follows health")
	cmd.Flags().StringVar(&c.options.Cluster, "cluster-name", "", "put this `name` in the selector, so that it takes no entries of other primary clusters")
	cmd.Flags().BoolVar(&c.revert, "revert", false, "print converted ServiceEntries as they were")
	return cmd
}

func (c *convertCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.load(cmd, args); err != nil {
		return err
	}
	objects, err := convert.Among(c.manifests)
	if err != nil {
		return err
	}
	outcome := "converted"
	if c.revert {
		outcome = "reverted"
	}
	var plans []*convert.Plan
	var refused int
	for _, chosen := range c.chosen {
		name := (&unstructured.Unstructured{Object: chosen.Fields}).GetName()
		plan, err := c.plan(objects, chosen)
		if err != nil {
			c.notes.Linef("ServiceEntry %s is not %s: %v", name, outcome, err)
			if !errors.Is(err, convert.ErrNotNeeded) {
				refused++
			}
			continue
		}
		for _, note := range plan.Notes {
			c.notes.Linef("note: ServiceEntry %s: %s.", name, note)
		}
		plans = append(plans, plan)
	}
	if c.revert {
		c.printReverted(plans)
	} else {
		c.printSteps(plans)
	}
	if refused > 0 {
		return fmt.Errorf("%s cannot be %s", explain.Count(refused, "ServiceEntry", "ServiceEntries"), outcome)
	}
	return nil
}

func (c *convertCommand) plan(objects *convert.Objects, chosen manifest.Document) (*convert.Plan, error) {
	switch {
	case chosen.Err != nil:
		return nil, chosen.Err
	case c.revert:
		return objects.Revert(chosen.Fields)
	default:
		return objects.Convert(chosen.Fields, c.options)
	}
}

func (c *convertCommand) load(cmd *cobra.Command, args []string) error {
	switch {
	case c.step < 0 || c.step > 2:
		return errors.New("--step must be 1 or 2")
	case c.revert && (c.step != 0 || c.options != convert.Options{}):
		return errors.New("--revert takes no --step, --ambient or --cluster-name")
	case len(validation.IsValidLabelValue(c.options.Cluster)) > 0:
		return errors.New("--cluster-name has to be a valid value of a label")
	case len(c.paths) > 0 && (c.all || c.namespace != ""):
		return errors.New("--all and --namespace are for live ServiceEntries, not for files")
	case len(c.paths) > 0:
		return c.loadFiles(cmd, slices.Concat(c.paths, args))
	case c.all == (len(args) > 0):
		return errors.New("say what to convert: either names, or --all, or -f FILE")
	default:
		return c.loadCluster(cmd.Context(), args)
	}
}

func (c *convertCommand) loadFiles(cmd *cobra.Command, paths []string) error {
	documents, err := loadManifests(cmd, paths)
	if err != nil {
		return err
	}
	for _, document := range documents {
		text, _ := document.Fields["kind"].(string)
		kind := api.Kind(text)
		identified, fault := lint.FirstError(document)
		switch {
		case fault != nil && (!identified || c.revert && kind == api.KindEntry):
			// It may be a ServiceEntry that shares a host with another, or an endpoint to take back.
			return fault
		case strings.EqualFold(text, string(api.KindServiceEntry)):
			c.chosen = append(c.chosen, manifest.Document{Fields: document.Fields, Err: fault})
		}
		// Entries have a bearing only on a revert.
		if kind != api.KindEntry || c.revert {
			c.manifests = append(c.manifests, document.Fields)
		}
	}
	if len(c.chosen) == 0 {
		return fmt.Errorf("found no ServiceEntry in %q", strings.Join(paths, ", "))
	}
	return nil
}

// loadCluster chooses the named ServiceEntries, or all for no names.
func (c *convertCommand) loadCluster(ctx context.Context, names []string) error {
	for i, name := range names {
		// Other commands, and kubectl's -o name, put the kind in front.
		names[i] = name[strings.LastIndex(name, "/")+1:]
	}
	if err := c.list(ctx, fleet.Selection{Kind: fleet.ServiceEntries, Namespace: c.namespace, Names: names}); err != nil {
		return err
	}
	if len(c.Objects) == 0 {
		return fmt.Errorf("no ServiceEntries %s", c.Selection.Where())
	}
	for _, o := range c.Objects {
		c.chosen = append(c.chosen, manifest.Document{Fields: o.Manifest().Object})
	}
	kinds := []fleet.Kind{fleet.ServiceEntries, fleet.Groups}
	if c.revert {
		kinds = append(kinds, fleet.Entries)
	}
	for _, kind := range kinds {
		listing, err := c.client.List(ctx, fleet.Selection{Kind: kind, Namespace: c.Selection.Namespace})
		if kind == fleet.Groups && !c.revert && fleet.Unavailable(err) {
			continue
		}
		if err != nil {
			return err
		}
		for _, o := range listing.Objects {
			c.manifests = append(c.manifests, o.Manifest().Object)
		}
	}
	return nil
}

func (c *convertCommand) printSteps(plans []*convert.Plan) {
	if len(plans) > 0 && c.options.Cluster == "" {
		c.notes.Linef("note: a selector also takes the entries of other primary clusters. If they have the same ServiceEntry, give each its own --cluster-name.")
	}
	var members, services []convert.Manifest
	var waits []string
	for _, plan := range plans {
		members = append(members, plan.Members...)
		services = append(services, plan.Service)
		if plan.Wait != "" {
			waits = append(waits, plan.Wait)
		}
	}
	if len(waits) > 0 {
		waits = slices.Insert(waits, 0, "Commit them apart from step 1. A discovered name has no endpoints until this succeeds:")
	}
	if c.step != 2 {
		c.printManifests(members, "Step 1 of 2. Apply these first. They change no routing of the converted services.")
	}
	if c.step != 1 {
		c.printManifests(services, slices.Insert(waits, 0, "Step 2 of 2. Once step 1 is applied, put these in place of the old ServiceEntries.")...)
	}
}

func (c *convertCommand) printReverted(plans []*convert.Plan) {
	for _, plan := range plans {
		comments := []string{"Put this in place of the ServiceEntry that has a selector."}
		if plan.Cleanup != "" {
			comments = append(comments, "Only then delete what it selected:", plan.Cleanup)
		}
		c.printManifests([]convert.Manifest{plan.Service}, comments...)
	}
}

// printManifests puts the comments above the first.
func (c *convertCommand) printManifests(manifests []convert.Manifest, comments ...string) {
	for _, object := range manifests {
		c.out.Linef("---")
		for _, comment := range comments {
			c.out.Linef("# %s", comment)
		}
		comments = nil
		c.out.Data(display.YAML, object)
	}
}
