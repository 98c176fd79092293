package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/convert"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/lint"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
)

type convertCommand struct {
	app       *app
	paths     []string
	namespace string
	all       bool
	step      int
	options   convert.Options
}

func newConvert(a *app) *cobra.Command {
	c := &convertCommand{app: a}
	cmd := &cobra.Command{
		Use:   "convert (NAME... | --all | -f (FILE | FOLDER | -)...)",
		Short: "Print manifests by which istiod follows a ServiceEntry's health",
		Long: `istiod cannot route by the health of a ServiceEntry's inline endpoints or DNS host.
convert prints WorkloadEntries for the endpoints, or a WorkloadGroup that discovers the
host's addresses, and then the ServiceEntry with a selector. It changes nothing.

Apply the two steps in order, as the output says, and no endpoint is lost in between.
The exit code is 1 if a ServiceEntry cannot be converted.`,
		Example: `  pilot-status convert -f pay.yaml
  pilot-status convert pay -n shop --step 1 | kubectl apply -f -`,
		RunE: c.run,
	}
	cmd.Flags().StringArrayVarP(&c.paths, "filename", "f", nil, "file, folder, or - for standard input; may be repeated")
	cmd.Flags().StringVarP(&c.namespace, "namespace", "n", "", "namespace of live ServiceEntries (default: the context's)")
	cmd.Flags().BoolVar(&c.all, "all", false, "convert every ServiceEntry of the namespace")
	cmd.Flags().IntVar(&c.step, "step", 0, "print only step 1 or only step 2")
	cmd.Flags().BoolVar(&c.options.Ambient, "ambient", false, "add the label "+api.Routable+", by which ztunnel follows health")
	return cmd
}

func (c *convertCommand) run(cmd *cobra.Command, args []string) error {
	var manifests []convert.Manifest
	var err error
	switch {
	case c.step < 0 || c.step > 2:
		return errors.New("--step must be 1 or 2")
	case len(c.paths) > 0 && (c.all || c.namespace != ""):
		return errors.New("--all and --namespace are for live ServiceEntries, not for files")
	case len(c.paths) > 0:
		manifests, err = c.fromFiles(cmd, slices.Concat(c.paths, args))
	case c.all == (len(args) > 0):
		return errors.New("say what to convert: either names, or --all, or -f FILE")
	default:
		manifests, err = c.fromCluster(cmd, args)
	}
	if err != nil {
		return err
	}
	out, notes := printers(cmd)
	var plans []*convert.Plan
	var refused int
	for _, manifest := range manifests {
		name := (&unstructured.Unstructured{Object: manifest}).GetName()
		plan, err := convert.Convert(manifest, c.options)
		if err != nil {
			notes.Linef("ServiceEntry %s is not converted: %v", name, err)
			if !errors.Is(err, convert.ErrHasSelector) {
				refused++
			}
			continue
		}
		for _, note := range plan.Notes {
			notes.Linef("note: ServiceEntry %s: %s.", name, note)
		}
		plans = append(plans, plan)
	}
	if len(plans) > 0 {
		c.print(out, plans)
	}
	if refused > 0 {
		return fmt.Errorf("%s cannot be converted", explain.Count(refused, "ServiceEntry", "ServiceEntries"))
	}
	return out.Err()
}

func (c *convertCommand) fromFiles(cmd *cobra.Command, paths []string) ([]convert.Manifest, error) {
	var manifests []convert.Manifest
	for _, path := range paths {
		documents, err := loadManifests(cmd, path)
		if err != nil {
			return nil, err
		}
		// A finding without an object may be about a ServiceEntry that could not be read.
		for _, finding := range lint.Check(documents, lint.Options{Namespace: metav1.NamespaceDefault}).Findings {
			if finding.Severity == lint.Error && (finding.Object == "" || strings.HasPrefix(finding.Object, string(api.KindServiceEntry)+" ")) {
				return nil, fmt.Errorf("%s:%d: %s", finding.File, finding.Line, strings.TrimPrefix(finding.Field+": "+finding.Message, ": "))
			}
		}
		for _, document := range documents {
			if document.Fields["kind"] == string(api.KindServiceEntry) {
				manifests = append(manifests, document.Fields)
			}
		}
	}
	if len(manifests) == 0 {
		return nil, fmt.Errorf("found no ServiceEntry in %q", strings.Join(paths, ", "))
	}
	return manifests, nil
}

// fromCluster returns the named ServiceEntries, or all for no names.
func (c *convertCommand) fromCluster(cmd *cobra.Command, names []string) ([]convert.Manifest, error) {
	client, err := c.app.client()
	if err == nil && c.namespace == "" {
		c.namespace, err = c.app.kube.namespace()
	}
	if err != nil {
		return nil, err
	}
	items, err := client.Manifests(cmd.Context(), api.KindServiceEntry, c.namespace)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		// Other commands, and kubectl's -o name, put the kind in front.
		names[i] = name[strings.LastIndex(name, "/")+1:]
		if !slices.ContainsFunc(items, func(item unstructured.Unstructured) bool { return item.GetName() == names[i] }) {
			return nil, fmt.Errorf("no ServiceEntry %q in namespace %s", names[i], c.namespace)
		}
	}
	var manifests []convert.Manifest
	for _, item := range items {
		if c.all || slices.Contains(names, item.GetName()) {
			manifests = append(manifests, item.Object)
		}
	}
	if len(manifests) == 0 {
		return nil, fmt.Errorf("no ServiceEntries in namespace %s", c.namespace)
	}
	return manifests, nil
}

func (c *convertCommand) print(out *display.Printer, plans []*convert.Plan) {
	var members, services []convert.Manifest
	var waits []string
	for _, plan := range plans {
		members, services = append(members, plan.Members...), append(services, plan.Service)
		if plan.Wait != "" {
			waits = append(waits, "# "+plan.Wait)
		}
	}
	second := []string{"# Step 2 of 2. Once step 1 is applied, put these in place of the old ServiceEntries."}
	if len(waits) > 0 {
		second = slices.Concat(second, []string{"# Commit them apart from step 1. A discovered name has no endpoints until this succeeds:"}, waits)
	}
	for i, step := range []struct {
		comments  []string
		manifests []convert.Manifest
	}{{[]string{"# Step 1 of 2. Apply these first. They change no routing of the converted services."}, members}, {second, services}} {
		if c.step != 0 && c.step != i+1 {
			continue
		}
		for j, manifest := range step.manifests {
			if out.Linef("---"); j == 0 {
				for _, comment := range step.comments {
					out.Linef("%s", comment)
				}
			}
			out.Data(display.YAML, manifest)
		}
	}
}
