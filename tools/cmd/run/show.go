package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/pilot-status/pilot-status/tools/sandbox/process"
)

// show prints what to try, and then leaves the terminal to `pilot-status get --watch`.
func (d *demo) show(ctx context.Context) error {
	cli := func(args ...string) process.Command {
		return process.Command{Path: d.binary, Args: args, Env: []string{"KUBECONFIG=" + d.kubeconfig()}}
	}
	// An edited sample may never pass. The table then says so, which is more use than an error.
	_, _ = process.Run(ctx, cli("wait", "web-1", "web-2", "web-3", "db", "batch", "--timeout=15s"))
	_, _ = process.Run(ctx, cli("wait", "service/web", "service/partner", "--timeout=15s"))
	_, _ = process.Run(ctx, cli("wait", "gateways", "east-west", "--timeout=15s"))
	if err := d.printHints(); err != nil {
		return err
	}

	for _, kind := range []string{"services", "gateways"} {
		fmt.Println("\n$ pilot-status get " + kind)
		table := cli("get", kind)
		table.Terminal = os.Stdout
		if _, err := process.Run(ctx, table); err != nil {
			return err
		}
	}
	fmt.Println("\n$ pilot-status get --watch    # Ctrl-C stops everything.")
	watch := cli("get", "--watch")
	watch.Terminal = os.Stdout
	return d.start(watch)
}

func (d *demo) printHints() error {
	kubeconfig, err := filepath.Abs(d.kubeconfig())
	if err != nil {
		return err
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(w, "\nFleet page:\thttp://%s/\n", d.reporter.DebugAddr)
	fmt.Fprintf(w, "Metrics:\thttp://%s/metrics\n", d.reporter.MonitoringAddr)
	fmt.Fprintf(w, "Log:\t%s\n", d.log.Name())
	fmt.Fprintf(w, "\nTry, in another terminal in this folder:\n  export KUBECONFIG=%s PATH=%s:\"$PATH\"\n", shellWord(kubeconfig), shellWord(filepath.Dir(d.binary)))
	fail := func(name string) string { return shellWord(d.failMarker(name)) }
	fmt.Fprintf(w, "  touch %s\t# web-1 answers 500, and goes out because the others pass\n", fail("web-1"))
	fmt.Fprintf(w, "  touch %s %s\t# nothing passes, so the service fails open and keeps these in\n", fail("web-2"), fail("web-3"))
	fmt.Fprintf(w, "  pilot-status describe web-3\t# why it is held, and what to do\n")
	fmt.Fprintf(w, "  rm %s\t# web-1 comes back, and now the other two go out\n", fail("web-1"))
	fmt.Fprintf(w, "  pilot-status history service/web\t# what happened, and when\n")
	fmt.Fprintf(w, "  pilot-status drain db --reason upgrade\t# out of rotation until you undrain it\n")
	fmt.Fprintf(w, "  rm %s\t# fails the agent's exec probe on batch\n", shellWord(d.marker()))
	fmt.Fprintf(w, "  pilot-status get web-3 -o yaml\t# the condition Healthy, which istiod reads\n")
	if _, err := exec.LookPath("istioctl"); err == nil {
		fmt.Fprintf(w, "  istioctl x internal-debug --xds-address %s --plaintext -r default 'health?format=table'\n", d.reporter.GRPCAddr)
	}
	return w.Flush()
}

// shellWord quotes text, if need be, so that it can be pasted into a shell.
func shellWord(text string) string {
	if !strings.ContainsAny(text, " \t'\"\\$`&;|<>()*?[]{}#~!") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
