package cli

import (
	"github.com/spf13/cobra"

	"github.com/pilot-status/pilot-status/pilot/pkg/server"
)

func newServe(a *app) *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Probe entries and gateways, and store their health",
		Long: `Run a replica. It probes the entries, the members of services and the gateways that have
opted in with proxy.istio.io/health-checks-enabled, and stores their health.
Replicas that are started with the same --revision and --namespaces share the work.`,
		Example: `  # Probe private addresses only, in two namespaces
  pilot-status serve --allow-cidr 10.0.0.0/8 --namespaces shop,billing`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := f.resolve(a, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			s, err := server.New(options)
			if err != nil {
				return err
			}
			return s.Run(cmd.Context())
		},
	}
	f.bind(cmd.Flags())
	return cmd
}
