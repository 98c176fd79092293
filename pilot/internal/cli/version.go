package cli

import (
	"runtime"

	"github.com/spf13/cobra"
)

func newVersion(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this binary",
		Example: "  pilot-status version",
		Args:    cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			a.out.Linef("%s %s (%s %s/%s)", programName, a.version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
