package soak

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/tools/sandbox"
	"github.com/pilot-status/pilot-status/tools/sandbox/faultproxy"
	"github.com/pilot-status/pilot-status/tools/sandbox/network"
	"github.com/pilot-status/pilot-status/tools/sandbox/process"
)

const (
	exitWithin = 30 * time.Second
	// agentGrace is the default, which outlasts a stalled watch and the longest absence of a replica.
	agentGrace = 30 * time.Second
)

// replica is a place for one process at a time, with its own ways to the API server and the targets.
type replica struct {
	*sandbox.Reporter
	name  string
	host  *network.Host
	proxy *faultproxy.Proxy
	// link is held by the fault that has the proxy down.
	link sync.Mutex

	// busy is held by the fault that has the process, and guards the rest.
	busy    sync.Mutex
	renames int
	crashes []Violation
}

func (w *world) newReplica(ctx context.Context, name string) (r *replica, err error) {
	r = &replica{name: name}
	if r.host, err = w.options.Network.NewHost(ctx); err != nil {
		return nil, err
	}
	w.undo = append(w.undo, r.host.Close)
	if r.proxy, err = w.cluster.Proxy(); err != nil {
		return nil, err
	}
	w.atClose(r.proxy.Down)
	config := rest.CopyConfig(w.cluster.Config)
	config.Host = r.proxy.URL
	kubeconfig := filepath.Join(w.options.Dir, name+".kubeconfig")
	if err := sandbox.WriteKubeconfig(kubeconfig, config, namespace); err != nil {
		return nil, err
	}
	args := append(r.host.ListenFlags(), "--replica-id="+name,
		"--lease-namespace="+namespace, "--gateway-status", "--insecure-agents", "--agent-grace="+agentGrace.String())
	if w.options.NewConnections {
		args = append(args, "--keep-connections=false")
	}
	if r.Reporter, err = sandbox.NewReporter(w.options.Reporter, kubeconfig, args...); err != nil {
		return nil, err
	}
	r.Command = r.host.Command(r.Command)
	if r.Command.Output, err = w.logFile("replica-" + name); err != nil {
		return nil, err
	}
	if err := r.Start(); err != nil {
		return nil, err
	}
	w.atClose(func() { r.Kill() }) // Whichever process is the latest by then.
	return r, nil
}

// rename gives the next process a new id, as a Deployment would.
func (r *replica) rename() {
	r.renames++
	i := slices.IndexFunc(r.Command.Args, func(arg string) bool { return strings.HasPrefix(arg, "--replica-id=") })
	r.Command.Args[i] = "--replica-id=" + r.name + strconv.Itoa(r.renames)
}

// end kills or stops the process, and notes whatever was wrong with it.
func (r *replica) end(kill bool) {
	r.crashes = append(r.crashes, end("replica "+r.name, r.Process, kill)...)
}

func end(name string, p *process.Process, kill bool) (found []Violation) {
	switch {
	case p.Exited():
		found = append(found, violation(NoCrash, "%s exited unasked with status %d:\n%s", name, p.ExitCode(), process.LastLines(p.Logs(), 10)))
	case kill:
		p.Kill()
	default:
		// A process that has only just started has no signal handler yet, and nothing to flush.
		if err := p.Stop(exitWithin); err != nil && p.Logs() != "" {
			found = append(found, violation(NoCrash, "%s did not exit cleanly: %v", name, err))
		}
	}
	if strings.Contains(p.Logs(), "WARNING: DATA RACE") {
		found = append(found, violation(NoCrash, "%s has a data race", name))
	}
	return found
}
