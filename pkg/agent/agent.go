// Package agent probes a workload from its own host and reports its health over ADS, in
// Istio's format, to pilot-status or to a stock istiod.
//
// It guarantees that:
//
//  1. It is configured only by its caller. Whatever the server sends is discarded, so
//     the server can never make it run a command.
//  2. The latest report is sent on every new stream, and a stream is always being sought.
//  3. Tokens and certificates are read anew for each stream, and new ones start a new stream.
//  4. A workload that cannot be probed is not left to look healthy.
//  5. The last thing it reports is that the workload is unhealthy, unless it is restarting.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"

	"golang.org/x/sync/errgroup"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/monitor"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// ErrRestart makes an Agent leave without a last report, if Run's context is cancelled with
// it as the cause. The entry keeps its health for the server's grace period.
var ErrRestart = errors.New("the agent is restarting")

// Options configure an Agent.
type Options struct {
	ClientOptions
	// Probe is required. With no host of its own it goes to the workload's address, or
	// to localhost if there is none.
	Probe *probe.Spec
	// Startup, if not nil, must pass once before Probe runs.
	Startup *probe.Spec
	// Ports gives the numbers of the ports that the probes name.
	Ports map[string]uint32
}

// Agent is a probe joined to a Client.
type Agent struct {
	client  *Client
	target  monitor.Target
	monitor *monitor.Monitor[struct{}]
	log     *slog.Logger
}

// New returns an Agent. It fails for options that could never work.
func New(options Options) (*Agent, error) {
	if options.Probe == nil {
		return nil, errors.New("the agent needs a probe")
	}
	client, err := NewClient(options.ClientOptions)
	if err != nil {
		return nil, err
	}
	a := &Agent{client: client, log: client.log}
	// The host's owner wrote the probe, so it may go anywhere.
	prober := probe.New(probe.Options{Policy: probe.Policy{Allow: []netip.Prefix{
		netip.PrefixFrom(netip.IPv4Unspecified(), 0),
		netip.PrefixFrom(netip.IPv6Unspecified(), 0),
	}}})
	host := probe.Endpoint{Address: options.Workload.Address, Ports: options.Ports, Local: true}
	if a.target.Probe, err = bind(prober, options.Probe, host); err != nil {
		return nil, fmt.Errorf("probe: %w", err)
	}
	if options.Startup != nil {
		if a.target.Startup, err = bind(prober, options.Startup, host); err != nil {
			return nil, fmt.Errorf("startup probe: %w", err)
		}
	}
	reports := newReporter(a.target.Probe.Rules(), client.send, a.log)
	a.monitor = monitor.New(monitor.Options[struct{}]{Probe: prober.Probe, Keep: monitor.KeepWith(prober), Report: reports.attempted})
	return a, nil
}

func bind(prober *probe.Prober, spec *probe.Spec, host probe.Endpoint) (*probe.Check, error) {
	check, err := spec.Bind(host)
	if err != nil {
		return nil, err
	}
	if result, ok := prober.Vet(check); !ok {
		return nil, errors.New(result.Message)
	}
	return check, nil
}

// Run probes and reports until ctx ends. It then reports the workload unhealthy, which
// takes a few seconds at most, unless the cause is ErrRestart. Call it once.
func (a *Agent) Run(ctx context.Context) error {
	a.log.Info("probing", "probe", a.target.Probe.String(), "period", a.target.Probe.Rules().Period)
	for _, warning := range a.target.Probe.Warnings() {
		a.log.Warn("the probe may give a misleading result", "why", warning)
	}
	a.monitor.Put(struct{}{}, a.target)

	// The client outlives the monitor, so that no verdict can follow the last report.
	reporting, stopReporting := context.WithCancel(context.WithoutCancel(ctx))
	var group errgroup.Group
	group.Go(func() error { return a.client.Run(reporting) })
	group.Go(func() error {
		defer stopReporting()
		err := a.monitor.Run(ctx)
		if !errors.Is(context.Cause(ctx), ErrRestart) {
			a.client.Report(health.Verdict{Status: health.Unhealthy, Message: "the agent was stopped"})
		}
		return err
	})
	return group.Wait()
}
