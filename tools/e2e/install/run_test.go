package install_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
	"github.com/pilot-status/pilot-status/tools/sandbox/checkout"
)

func TestDemoShowsEveryFeatureAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	cli := harness.Binary(t, "pilot-status")
	harness.Binary(t, "pilot-status-agent")
	out, scratch := t.TempDir(), t.TempDir()
	program := filepath.Join(t.TempDir(), "run")
	sh(t, harness.Root(t), "go", "build", "-C", "tools", "-ldflags=-s -w", "-o", program, "./cmd/run")
	command := harness.Command{
		Path: program,
		Args: []string{"-out", out},
		Env:  []string{checkout.BinEnv + "=" + filepath.Dir(cli), "TMPDIR=" + scratch},
	}
	demo := harness.Start(t, command)
	shows := demo.WaitMatch

	// Its servers get this signal whenever a client hangs up on them.
	shows(`^Starting `)
	demo.Signal(syscall.SIGPIPE)

	shows(`(?m)^web +ServiceEntry +Healthy `)
	shows(`(?m)^partner +ServiceEntry +Healthy .* of 2 answer`)
	shows(`(?m)^east-west .* Healthy `)
	shows(`(?m)^batch .* Passing `)
	shows(`(?m)^legacy .* Failing,KeptIn +BadStatus `)
	page := shows(`Fleet page: +http://(\S+)/`)[1]
	if body, err := sandbox.Get(t.Context(), "http://"+page+"/"); err != nil || !strings.Contains(body, "<html") {
		t.Errorf("the page: %v, %.100q", err, body)
	}
	env := []string{"KUBECONFIG=" + shows(`export KUBECONFIG=(\S+)`)[1]}
	touch := func(pattern string) {
		for _, file := range shows(pattern)[1:] {
			harness.Must(t, os.WriteFile(file, nil, 0o600))
		}
	}
	touch(`touch (\S+) +#`)
	shows(`(?m)^web-1 .* Out +BadStatus `)
	touch(`touch (\S+) (\S+\.fail) +#`)
	shows(`(?m)^web-2 .* Failing,KeptIn +BadStatus +MassFailure `)
	shows(`(?m)^web-3 .* Failing,KeptIn +BadStatus +MassFailure `)
	described := harness.Run(t, harness.Command{Path: cli, Args: strings.Fields(shows(`pilot-status (describe .*?) +#`)[1]), Env: env})
	if !strings.Contains(described.Stdout, "2 members are failing but kept in") {
		t.Errorf("describe: %v", described)
	}
	t.Log(demo.Stdout(), described.Stdout)
	harness.Must(t, os.Remove(shows(`rm (\S+\.fail)`)[1]))
	shows(`(?ms)^web-1 [^\n]* Out .*^web-1 [^\n]* Passing `)
	shows(`(?m)^web-2 .* Out `)
	shows(`(?m)^web-3 .* Out `)
	for _, args := range [][]string{
		{"wait", "gateways", "east-west"},
		strings.Fields(shows(`pilot-status (drain .*?) +#`)[1]),
	} {
		if result := harness.Run(t, harness.Command{Path: cli, Args: args, Env: env}); result.Code != 0 {
			t.Errorf("pilot-status %v: %v", args, result)
		}
	}
	shows(`(?m)^db .* Drained `)
	harness.Must(t, os.Remove(shows(`rm (\S+\.ok)`)[1]))
	shows(`(?m)^batch .* Out `)
	if second := harness.Run(t, command); second.Code != 1 || !strings.Contains(second.Stderr, "another demo") {
		t.Errorf("a second demo in the same folder: %v", second)
	}

	children := strings.Fields(sh(t, out, harness.Need(t, "pgrep"), "-P", fmt.Sprint(demo.PID())))
	if len(children) != 3 {
		t.Errorf("the demo has the children %v, want the server, the agent and the table", children)
	}
	demo.Signal(syscall.SIGINT)
	if result := demo.Wait(); result.Code != 0 || result.Stderr != "" {
		t.Errorf("after Ctrl-C: %v", result)
	}
	if left := harness.Run(t, harness.Command{Path: harness.Need(t, "ps"), Args: []string{"-p", strings.Join(children, ",")}}); left.Code == 0 {
		t.Errorf("processes are left:\n%s", left.Stdout)
	}
	files, err := filepath.Glob(scratch + "/*")
	kept, _ := filepath.Glob(out + "/*")
	if err != nil || len(files) > 0 || len(kept) != 1 {
		t.Errorf("left %v and %v (%v), want only the log", files, kept, err)
	}
}
