// Package exec probes by running a command on the workload's own host.
package exec

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

// killDelay is how long a killed command is waited for. One that is stuck in the
// kernel, on a dead NFS mount for instance, can take for ever.
const killDelay = time.Second

// execDescriptors counts the null device three times, the pipe that reports a failed
// start, and the handle of the process.
const execDescriptors = 6

// Protocol returns the row of command probes.
func Protocol() *spec.Protocol {
	return &spec.Protocol{Key: "exec", Name: "exec", NewAction: func() spec.Action { return &action{running: make(chan struct{}, 1)} }}
}

type action struct {
	command []string
	// running lets the command run once at a time, so that runs which cannot be killed do not pile up.
	running chan struct{}
}

func (e *action) Read(_ *spec.Spec, n spec.Node) error {
	return spec.Fields{"command": spec.List(spec.Scalar(func(word string) error {
		e.command = append(e.command, word)
		return nil
	}))}.Read(n)
}

func (e *action) Settle(*spec.Spec) error {
	switch whole := strings.Join(e.command, ""); {
	case len(e.command) == 0 || e.command[0] == "":
		return errors.New("exec.command: the command is empty")
	case strings.ContainsRune(whole, 0):
		return errors.New("exec.command: the command has a NUL character")
	case len(whole) > spec.MaxSpecBytes:
		return fmt.Errorf("exec.command: the command is longer than %d bytes", spec.MaxSpecBytes)
	}
	return nil
}

func (e *action) Describe(*spec.Check) string { return "exec " + spec.Printable(e.command[0]) }

func (e *action) Unshown(u *spec.Unshown) {
	if len(e.command) > 1 || spec.Printable(e.command[0]) != e.command[0] {
		u.Add("command", strings.Join(e.command, "\x00"))
	}
}

func (e *action) Sockets(*spec.Check) int { return execDescriptors }

// Refusal says why the command does not run away from the workload's host. If a
// built-in probe does the same as the command, also inside a shell's script, it names that.
func (e *action) Refusal(known spec.Protocols) error {
	const why = "an exec probe runs only in pilot-status-agent, on the workload's own host"
	words := strings.FieldsFunc(strings.Join(e.command, " "), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("\"'`;|&()", r)
	})
	for _, word := range words {
		for _, p := range known {
			if program := path.Base(word); slices.Contains(p.Replaces, program) {
				return fmt.Errorf("%s: in place of %s, use the built-in %s probe, as in %s", why, program, p.Key, p.Example)
			}
		}
	}
	return errors.New(why)
}

// Probe runs the command in a process group of its own, and leaves nothing of
// that group behind. Output goes to the null device: nothing may show it, and
// with no pipe there is none to fill or for a child to hold open.
func (e *action) Probe(ctx context.Context, a *dial.Attempt, _ netip.AddrPort) dial.Finding {
	defer a.Spent(&a.Timings.Reply, a.StepStart())
	ctx, cancel := context.WithDeadline(ctx, a.Deadline)
	defer cancel()
	select {
	case e.running <- struct{}{}:
	case <-ctx.Done():
		return a.TimedOut("the previous run did not end")
	}

	cmd := exec.CommandContext(ctx, e.command[0], e.command[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// After this delay the command itself is killed, in case it has left its group.
	cmd.WaitDelay = killDelay / 4
	if err := cmd.Start(); err != nil {
		<-e.running
		return judgeStart(a, err)
	}
	ended := make(chan error, 1)
	go func() {
		err := cmd.Wait()
		clearGroup(cmd.Process.Pid)
		<-e.running
		ended <- err
	}()
	select {
	case err := <-ended:
		if cmd.ProcessState != nil && (cmd.ProcessState.Exited() || ctx.Err() == nil) {
			status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
			return judgeExit(status)
		}
		if err != nil && ctx.Err() == nil {
			return dial.Void("the prober lost track of the command")
		}
	case <-afterEnd(ctx, killDelay):
	}
	return a.TimedOut("no exit")
}

// afterEnd returns a channel that is closed a while after ctx ends.
func afterEnd(ctx context.Context, delay time.Duration) <-chan struct{} {
	over := make(chan struct{})
	context.AfterFunc(ctx, func() { time.AfterFunc(delay, func() { close(over) }) })
	return over
}

// clearGroup kills what a command left running. Orphans become our children only
// when we are process 1, as in a container, and then nobody else would reap them.
func clearGroup(group int) {
	if syscall.Kill(-group, syscall.SIGKILL) != nil {
		return
	}
	for {
		if _, err := syscall.Wait4(-group, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

func judgeStart(a *dial.Attempt, err error) dial.Finding {
	switch cause := dial.LocalCause(err); {
	case cause != "":
		return dial.Void(cause)
	case dial.IsTimeout(err):
		return a.TimedOut("the previous run did not end")
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return dial.Failed(health.CommandFailed, "the command was not found")
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOEXEC):
		return dial.Failed(health.CommandFailed, "the command is not executable")
	default:
		return dial.Failed(health.CommandFailed, "the command could not be started")
	}
}

func judgeExit(status syscall.WaitStatus) dial.Finding {
	switch {
	case status.Signaled():
		return dial.Failed(health.CommandFailed, fmt.Sprintf("ended by signal %d (%s)", status.Signal(), status.Signal()))
	case status.ExitStatus() != 0:
		return dial.Failed(health.CommandFailed, fmt.Sprintf("exit code %d", status.ExitStatus()))
	default:
		return dial.Passed("")
	}
}
