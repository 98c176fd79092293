// Package cli is the pilot-status command line, with a file per command.
//
// Every command but serve talks to the API server directly, so it works while no
// replica is running. Text from a cluster or a file is cleaned before it reaches a
// terminal. A failure is one line on standard error and a non-zero exit code.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
)

const (
	programName = "pilot-status"
	// pluginFile is the name under which kubectl runs the binary as "kubectl pilot-status".
	pluginFile = "kubectl-pilot_status"
	// pluginCompleter is the name under which kubectl asks the plugin for completions.
	pluginCompleter = "kubectl_complete-pilot_status"

	exitFailure     = 1
	exitInterrupted = 130
)

// app is what all commands share.
type app struct {
	// name is what the user typed to run the program.
	name    string
	version string
	kube    kubeFlags
	// out is standard output, and notes standard error. Main reports a failure to write to out.
	out, notes *display.Printer
}

// Main runs a command line, program name included, and returns its exit code.
func Main(ctx context.Context, version string, args []string) int {
	// client-go logs what commands report better themselves. serve sets its own logger.
	klog.SetLogger(logr.Discard())

	a := &app{name: programName, version: version, out: display.New(os.Stdout), notes: display.New(os.Stderr)}
	a.kube.userAgent = programName + "/" + version
	file := strings.TrimSuffix(filepath.Base(args[0]), ".exe")
	if file == pluginFile {
		a.name = "kubectl " + programName
	}
	root := newRoot(a)
	if file == pluginCompleter {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	} else {
		root.SetArgs(args[1:])
	}
	err := root.ExecuteContext(ctx)
	switch err := cmp.Or(err, a.out.Err()); {
	case err == nil:
		return 0
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return exitInterrupted
	default:
		a.notes.Linef("error: %v", err)
		return exitFailure
	}
}

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   programName,
		Short: "Health checks for Istio WorkloadEntries and gateways",
		Long: `pilot-status probes WorkloadEntries and gateways and stores the results as Healthy
conditions, which istiod routes by. "serve" is the server. The other commands read
and steer it through the API server.

Installed on the PATH as ` + pluginFile + `, it runs as "kubectl pilot-status".`,
		Example: `  # Start checking an entry without dropping its traffic
  pilot-status enable pay-1 -n shop

  # What is out of rotation, and why?
  pilot-status get -A
  pilot-status describe pay-1 -n shop`,
		Version:       a.version,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.name},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	a.kube.bind(root.PersistentFlags())
	completeFlag(root, "context", a.kube.completeContexts)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %q)", err, cmd.CommandPath()+" --help")
	})
	root.AddCommand(
		newServe(a),
		newGet(a),
		newDescribe(a),
		newHistory(a),
		newWait(a),
		newEnable(a),
		newDisable(a),
		newDrain(a),
		newUndrain(a),
		newCleanup(a),
		newProbe(a),
		newValidate(a),
		newConvert(a),
		newDashboard(a),
		newVersion(a),
	)
	addCompletion(root)
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		cmd.Example = strings.ReplaceAll(cmd.Example, " "+programName+" ", " "+a.name+" ")
	}
	return root
}
