package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/lint"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/manifest"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
)

type validateCommand struct {
	*app
	paths   []string
	options lint.Options
	format  display.Format
	strict  bool
}

func newValidate(a *app) *cobra.Command {
	v := &validateCommand{app: a}
	cmd := &cobra.Command{
		Use:   "validate -f (FILE | FOLDER | -)...",
		Short: "Check manifests before they are applied",
		Long: `Check the WorkloadEntries, WorkloadGroups, ServiceEntries, Services and Gateways in YAML
or JSON files, without a cluster. Folders are read with their subfolders. Each finding
names its file, line, object and field. The exit code is 1 if there is an error. Notes state
how long each probe may take to put a dead member out.

Pass the server's --allow-cidr, --deny-cidr, --probe-tls-dir and --client-cert-namespaces
to get an error for each probe that it would refuse.`,
		Example: `  pilot-status validate -f manifests/
  helm template ./shop | pilot-status validate -f - --strict
  kubectl get workloadentries,workloadgroups,serviceentries -A -o yaml | pilot-status validate -f -`,
		RunE: v.run,
	}
	cmd.Flags().StringArrayVarP(&v.paths, "filename", "f", nil, "file, folder, or - for standard input; may be repeated")
	cmd.Flags().StringVarP(&v.options.Namespace, "namespace", "n", "default", "namespace of objects that name none")
	cmd.Flags().BoolVar(&v.strict, "strict", false, "fail on warnings too")
	bindDialFlags(cmd.Flags(), &v.options.Dial)
	bindClientCertFlag(cmd.Flags(), &v.options.Dial)
	bindOutput(cmd, &v.format, display.JSON, display.YAML)
	return cmd
}

func (v *validateCommand) run(cmd *cobra.Command, args []string) error {
	// The shell turns "-f *.yaml" into one flag and many arguments.
	paths := slices.Concat(v.paths, args)
	if len(paths) == 0 {
		return errors.New("say what to check: -f FILE, -f FOLDER, or -f - for standard input")
	}
	documents, err := loadManifests(cmd, paths)
	if err != nil {
		return err
	}
	if len(documents) == 0 {
		return fmt.Errorf("found no objects in %q", strings.Join(paths, ", "))
	}
	v.options.DialKnown = slices.ContainsFunc([]string{"allow-cidr", "deny-cidr", "probe-tls-dir", "client-cert-namespaces"}, cmd.Flags().Changed)
	return v.print(lint.Check(documents, v.options))
}

// loadManifests lets Ctrl-C end a read of standard input, which takes no context.
func loadManifests(cmd *cobra.Command, paths []string) ([]*manifest.Document, error) {
	var documents []*manifest.Document
	loaded := make(chan error, 1)
	go func() {
		defer close(loaded)
		for _, path := range paths {
			found, err := manifest.Load(path, cmd.InOrStdin())
			if err != nil {
				loaded <- err
				return
			}
			documents = append(documents, found...)
		}
	}()
	select {
	case err := <-loaded:
		return documents, err
	case <-cmd.Context().Done():
		return nil, cmd.Context().Err()
	}
}

func (v *validateCommand) print(report lint.Report) error {
	summary := fmt.Sprintf("%s and %s in %s",
		explain.Count(report.Errors, "error", "errors"), explain.Count(report.Warnings, "warning", "warnings"),
		explain.Count(report.Checked, "object", "objects"))
	if report.Ignored > 0 {
		summary += fmt.Sprintf(" (and %d of other kinds, not checked)", report.Ignored)
	}
	failed := report.Errors > 0 || v.strict && report.Warnings > 0
	if v.format.IsData() {
		v.out.Data(v.format, report)
	} else {
		for _, finding := range slices.Concat(report.Notes, report.Findings) {
			v.out.Linef("%s", finding)
		}
		if !failed {
			v.out.Linef("%s", summary)
		}
	}
	if failed {
		return errors.New(summary)
	}
	return nil
}
