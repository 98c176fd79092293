package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// catchSignals returns a context that ends when the user asks for that. The signals stay
// caught through the shutdown, so an impatient second Ctrl-C cannot leave files behind.
func catchSignals() (context.Context, context.CancelFunc) {
	// A closed standard output must not kill the demo before it has cleaned up. But SIGPIPE
	// is no request to stop: the servers in this process get it whenever a client hangs up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// stopWithMake stops the demo when a signal has gone to make alone. make then deletes
// the kubeconfig, which is its target, or else it has been killed.
func (d *demo) stopWithMake(ctx context.Context) {
	parent := os.Getppid()
	for range time.Tick(200 * time.Millisecond) {
		_, err := os.Stat(d.kubeconfig())
		if ctx.Err() != nil {
			return
		}
		if err != nil || os.Getppid() != parent {
			d.stop()
		}
	}
}

// divertStderr sends standard error to the log until restore is called, since the embedded
// API server's etcd client can be given no other place for its warnings. A crash still shows.
func divertStderr(log *os.File) (restore func(), err error) {
	if err := debug.SetCrashOutput(os.Stderr, debug.CrashOptions{}); err != nil {
		return nil, err
	}
	saved, err := unix.FcntlInt(os.Stderr.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return func() { _ = unix.Dup2(saved, unix.Stderr) }, unix.Dup2(int(log.Fd()), unix.Stderr)
}
