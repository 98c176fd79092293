// Command run is `make run`: the real pilot-status on the embedded sandbox, checking the objects in manifests/samples
// against real local servers. It runs until interrupted, and then leaves no process behind.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/pilot-status/pilot-status/tools/sandbox"
	"github.com/pilot-status/pilot-status/tools/sandbox/checkout"
	"github.com/pilot-status/pilot-status/tools/sandbox/process"
)

const (
	namespace = "demo"
	stopGrace = 10 * time.Second
)

// demo is everything that runs.
type demo struct {
	out      string
	binary   string
	log      *os.File
	reporter *sandbox.Reporter
	// undo holds what close must do, in the order of starting.
	undo []func()
	// stop ends the demo as a signal does, and fail ends it with a cause.
	stop context.CancelFunc
	fail context.CancelCauseFunc
	// restoreStderr is only for a last error: the API server may still log after it has stopped.
	restoreStderr func()
}

func main() {
	out := flag.String("out", "out", "the folder for the kubeconfig and the log")
	flag.Parse()
	signalled, release := catchSignals()
	interrupted, stop := context.WithCancel(signalled)
	ctx, fail := context.WithCancelCause(interrupted)
	d := &demo{out: *out, stop: stop, fail: fail, restoreStderr: func() {}}
	err := d.run(ctx)
	fail(err) // From here on, that the kubeconfig goes is no request to stop.
	d.close()
	if interrupted.Err() == nil {
		d.restoreStderr()
		fmt.Fprintln(os.Stderr, "run:", err)
		os.Exit(1)
	}
	fmt.Println("\nStopped.")
	release()
}

func (d *demo) run(ctx context.Context) error {
	fmt.Println("Starting an API server, eight small servers, pilot-status and an agent, all on loopback.")
	for _, step := range []func(context.Context) error{d.startCluster, d.startReporter, d.startAgent, d.show} {
		if err := step(ctx); err != nil {
			return errors.Join(context.Cause(ctx), err)
		}
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

func (d *demo) close() {
	for _, undo := range slices.Backward(d.undo) {
		undo()
	}
}

func (d *demo) onClose(undo func()) { d.undo = append(d.undo, undo) }

func (d *demo) path(name string) string { return filepath.Join(d.out, name) }

func (d *demo) kubeconfig() string { return d.path("sandbox.kubeconfig") }

func (d *demo) marker() string { return d.path("batch.ok") }

func (d *demo) startCluster(ctx context.Context) error {
	if err := d.claimFolder(); err != nil {
		return err
	}
	// The kubeconfig is there from the start, so that make can ask for a stop at any time.
	if err := os.WriteFile(d.kubeconfig(), nil, 0o600); err != nil {
		return err
	}
	d.onClose(func() {
		if os.Remove(d.kubeconfig()) != nil {
			d.stop() // make has asked for it, and what failed was a program that found no kubeconfig.
		}
	})
	go d.stopWithMake(ctx)
	restore, err := divertStderr(d.log)
	if err != nil {
		return err
	}
	d.restoreStderr = restore
	cluster, err := sandbox.Start(ctx, sandbox.Options{Backend: sandbox.Embedded, Events: true})
	if err != nil {
		return err
	}
	d.onClose(func() { _ = cluster.Close() })
	samples, err := d.startServers()
	if err != nil {
		return err
	}
	if err := cluster.Apply(ctx, namespace, samples); err != nil {
		return fmt.Errorf("manifests/samples: %w", err)
	}
	return sandbox.WriteKubeconfig(d.kubeconfig(), cluster.Config, namespace)
}

// claimFolder opens the log, whose lock keeps a second demo from replacing this one's files.
func (d *demo) claimFolder() (err error) {
	if err := os.MkdirAll(d.out, 0o750); err != nil {
		return err
	}
	if d.log, err = os.OpenFile(d.path("sandbox.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	d.onClose(func() { _ = d.log.Close() })
	if err := syscall.Flock(int(d.log.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("another demo is using %s: %w", d.out, err)
	}
	return d.log.Truncate(0)
}

func (d *demo) startReporter(ctx context.Context) (err error) {
	if d.binary, err = checkout.Binary(ctx, "pilot-status", false); err != nil {
		return err
	}
	args := []string{"--insecure-agents", "--replica-id=demo"}
	// On its usual ports, the CLI finds it with no flags.
	for name, port := range map[string]string{"--grpc-addr": "15110", "--monitoring-addr": "15114", "--debug-addr": "15115"} {
		addr, err := preferPort(port)
		if err != nil {
			return err
		}
		args = append(args, name+"="+addr)
	}
	if d.reporter, err = sandbox.NewReporter(d.binary, d.kubeconfig(), args...); err != nil {
		return err
	}
	d.reporter.Command.Output = d.log
	if err := d.reporter.Start(); err != nil {
		return err
	}
	d.supervise(d.reporter.Process)
	return d.reporter.WaitReady(ctx)
}

func (d *demo) startAgent(ctx context.Context) error {
	binary, err := checkout.Binary(ctx, "pilot-status-agent", false)
	if err != nil {
		return err
	}
	if err := os.WriteFile(d.marker(), nil, 0o600); err != nil {
		return err
	}
	d.onClose(func() { _ = os.Remove(d.marker()) })
	return d.start(process.Command{Path: binary, Output: d.log, Args: []string{
		"--server", d.reporter.GRPCAddr, "--plaintext", "--namespace", namespace, "--entry", "batch",
		"--probe", fmt.Sprintf("{periodSeconds: 1, failureThreshold: 2, exec: {command: [test, -e, %q]}}", d.marker()),
	}})
}

func (d *demo) start(c process.Command) error {
	p, err := process.Start(c)
	if err == nil {
		d.supervise(p)
	}
	return err
}

// supervise stops a process with the demo, and the demo with the process.
func (d *demo) supervise(p *process.Process) {
	d.onClose(func() { _ = p.Stop(stopGrace) })
	go func() {
		<-p.Done()
		d.fail(fmt.Errorf("%s exited with status %d:\n%s", p.Name(), p.ExitCode(), process.LastLines(p.Logs(), 10)))
	}()
}
