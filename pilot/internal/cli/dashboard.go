package cli

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/debugport"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/pkg/server"
)

type dashboardCommand struct {
	*app
	namespace string
	debugAddr string
	port      uint16
	noBrowser bool
}

func newDashboard(a *app) *cobra.Command {
	d := &dashboardCommand{app: a}
	cmd := &cobra.Command{
		Use:   "dashboard [POD]",
		Short: "Open the fleet page in a browser",
		Long: `Forward a loopback port to a replica's debug address, print its URL and open it, until
Ctrl-C. The replica is POD, or a pod of pilot-status, or an istiod pod that has it as a
sidecar. The browser is $BROWSER, or the desktop's.`,
		Example: `  pilot-status dashboard
  pilot-status dashboard -n mesh-health --port 15115 --no-browser

  # A replica that runs on this machine
  pilot-status dashboard --debug-addr 127.0.0.1:15115`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              d.run,
	}
	cmd.Flags().StringVarP(&d.namespace, "namespace", "n", server.DefaultLeaseNamespace, "namespace in which pilot-status runs")
	cmd.Flags().StringVar(&d.debugAddr, "debug-addr", "", "open this address instead of forwarding a port")
	cmd.Flags().Uint16VarP(&d.port, "port", "p", 0, "local port (default: any free one)")
	cmd.Flags().BoolVar(&d.noBrowser, "no-browser", false, "only print the URL")
	return cmd
}

func (d *dashboardCommand) run(cmd *cobra.Command, args []string) error {
	if d.debugAddr != "" {
		if len(args) > 0 || d.port != 0 {
			return errors.New("--debug-addr forwards no port, so it takes neither a pod nor --port")
		}
		replica, err := debugport.At(d.debugAddr)
		if err != nil {
			return err
		}
		return d.show(cmd, replica)
	}
	client, err := d.connect()
	if err != nil {
		return err
	}
	pod, err := debugport.FindPod(cmd.Context(), client, d.namespace, strings.TrimPrefix(strings.Join(args, ""), "pod/"))
	if errors.Is(err, fleet.ErrNotServed) {
		return errors.New("the API server serves no pods: pass pilot-status's --debug-addr")
	}
	if err != nil {
		return err
	}
	return debugport.Forward(cmd.Context(), client.Config, pod, d.port, func(replica debugport.Replica) error {
		if err := d.show(cmd, replica); err != nil {
			return err
		}
		d.notes.Linef("Forwarding to pod %s/%s until Ctrl-C.", pod.Namespace, pod.Name)
		return nil
	})
}

func (d *dashboardCommand) show(cmd *cobra.Command, replica debugport.Replica) error {
	if err := replica.Reach(cmd.Context()); err != nil {
		return err
	}
	d.out.Linef("%s/", replica.URL)
	if !d.noBrowser {
		if err := openBrowser(replica.URL + "/"); err != nil {
			d.notes.Linef("warning: cannot open a browser: %v", err)
		}
	}
	return nil
}

// openBrowser does not wait: a browser may outlive this process.
func openBrowser(url string) error {
	words := strings.Fields(os.Getenv("BROWSER"))
	switch {
	case len(words) > 0:
	case runtime.GOOS == "darwin":
		words = []string{"open"}
	case runtime.GOOS == "windows":
		words = []string{"rundll32", "url.dll,FileProtocolHandler"}
	default:
		words = []string{"xdg-open"}
	}
	browser := exec.Command(words[0], append(words[1:], url)...)
	if err := browser.Start(); err != nil {
		return err
	}
	return browser.Process.Release()
}
