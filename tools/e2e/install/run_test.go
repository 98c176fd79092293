package install_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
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
	t.Run("make is interrupted", func(t *testing.T) { stopsWithMake(t, program, filepath.Dir(cli)) })
	demo := harness.Start(t, command)
	shows := demo.WaitMatch

	// Its servers get this signal whenever a client hangs up on them.
	shows(`^Starting `)
	demo.Signal(syscall.SIGPIPE)

	shows(`(?m)^web +ServiceEntry +Healthy `)
	shows(`(?m)^partner +ServiceEntry +Healthy .* of 2 answer`)
	shows(`(?m)^east-west .* Healthy `)
	shows(`(?m)^batch .* Passing `)
	shows(`(?m)^legacy .* Failing,KeptIn +BadStatus +NotEnforced `)
	page := shows(`Fleet page: +http://(\S+)/`)[1]
	if body, err := sandbox.Get(t.Context(), "http://"+page+"/"); err != nil || !strings.Contains(body, "<html") {
		t.Errorf("the page: %v, %.100q", err, body)
	}
	export := shows(`export KUBECONFIG=.*\n`)[0]
	paste := func(line string) harness.Result {
		return harness.Run(t, harness.Command{Path: harness.Need(t, "bash"), Args: []string{"-c", export + line}})
	}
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
	described := paste(shows(`(pilot-status describe .*?) +#`)[1])
	suggested := regexp.MustCompile(`\$ (pilot-status probe .*)`).FindStringSubmatch(described.Stdout)
	if suggested == nil || !regexp.MustCompile(`Healthy +True +ProbeSucceeded .* from before the hold`).MatchString(described.Stdout) {
		t.Fatalf("describe: %v", described)
	}
	if probed := paste(suggested[1]); !strings.Contains(probed.Stderr, "the probe failed: BadStatus") {
		t.Errorf("%s: %v", suggested[1], probed)
	}
	t.Log(demo.Stdout(), described.Stdout)
	harness.Must(t, os.Remove(shows(`rm (\S+\.fail)`)[1]))
	shows(`(?ms)^web-1 [^\n]* Out .*^web-1 [^\n]* Passing `)
	shows(`(?m)^web-2 .* Out `)
	shows(`(?m)^web-3 .* Out `)
	for _, line := range regexp.MustCompile(`(?m)^  (pilot-status|istioctl) .*`).FindAllString(demo.Stdout(), -1) {
		if result := paste(line); result.Code != 0 {
			t.Errorf("%s: %v", line, result)
		}
	}
	shows(`(?m)^db .* Drained `)
	if result := paste("pilot-status describe db"); !strings.Contains(result.Stdout, "Health:      Drained: upgrade") {
		t.Errorf("describe: %v", result)
	}
	if result := paste("pilot-status history web-1"); !regexp.MustCompile(`web-1 +False +BadStatus `).MatchString(result.Stdout) {
		t.Errorf("history: %v", result)
	}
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

// stopsWithMake runs the real Makefile in a folder that has the programs already, and signals make alone.
func stopsWithMake(t *testing.T, program, binaries string) {
	folder := t.TempDir()
	out := filepath.Join(folder, "out")
	harness.Must(t, os.MkdirAll(filepath.Join(out, "tools"), 0o750))
	for _, name := range []string{"pilot-status", "pilot-status-agent"} {
		harness.Must(t, os.Symlink(filepath.Join(binaries, name), filepath.Join(out, name)))
	}
	// The demo has to run in the checkout, where it finds its samples and the real go.
	script := fmt.Sprintf("#!/bin/sh\ncd %q && PATH=%q exec %q -out %q\n", harness.Root(t), os.Getenv("PATH"), program, out)
	harness.Must(t, os.WriteFile(filepath.Join(out, "tools", "run"), []byte(script), 0o700))
	harness.Must(t, os.Symlink(harness.Need(t, "true"), filepath.Join(folder, "go")))
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		running := harness.Start(t, harness.Command{
			Path: harness.Need(t, "make"),
			Args: []string{"-C", folder, "-f", filepath.Join(harness.Root(t), "Makefile.core.mk"), "run"},
			Env:  []string{"PATH=" + folder + ":" + os.Getenv("PATH"), "MAKEFLAGS="},
		})
		running.WaitMatch(`Fleet page:`)
		running.Signal(signal)
		running.WaitMatch(`(?m)^Stopped\.$`)
		running.Wait()
	}
}
