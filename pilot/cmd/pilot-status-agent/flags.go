package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/pflag"

	"github.com/pilot-status/pilot-status/pkg/agent"
	"github.com/pilot-status/pilot-status/pkg/meshcert"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

const usage = `Probe a workload from its own host, and report its health to pilot-status or istiod.

Examples:
  # Register in a WorkloadGroup, with a certificate that istiod issues and renews
  pilot-status-agent --server status.example.com:15112 --ca-address istiod.example.com:15012 \
    --ca-file root-cert.pem --token-file token --state-dir /var/lib/pilot-status-agent \
    --group-file workloadgroup.yaml --address 10.0.0.7

  # Report for a WorkloadEntry that exists, with a token alone
  pilot-status-agent --server status.example.com:15112 --ca-file root-cert.pem --token-file token \
    --namespace shop --entry pay-1 --probe http://localhost:8080/healthz

SIGTERM reports the workload unhealthy and exits. SIGUSR1 exits without that report, for a restart.

Flags:
`

type flags struct {
	client                    agent.ClientOptions
	groupFile, probe, startup string
	level                     slog.Level
	version                   bool
}

func (f *flags) define() *pflag.FlagSet {
	set := pflag.NewFlagSet(programName, pflag.ContinueOnError)
	set.SortFlags = false
	set.SetOutput(io.Discard)
	c, w := &f.client.Credentials, &f.client.Workload
	set.StringVar(&f.client.Server, "server", "", "`HOST:PORT` of pilot-status (15112) or istiod (15012)")
	set.StringVar(&c.CAFile, "ca-file", "", "`FILE` with the roots of the server's certificate (default: the system's)")
	set.StringVar(&c.ServerName, "server-name", "", "`NAME` or SPIFFE ID in the server's certificate (default: the host of --server, or the account istio-system/pilot-status)")
	set.StringVar(&c.TokenFile, "token-file", "", "`FILE` with a service account token for the audience istio-ca")
	set.StringVar(&c.CertFile, "cert-file", "", "`FILE` with a SPIFFE client certificate")
	set.StringVar(&c.KeyFile, "key-file", "", "`FILE` with that certificate's key")
	set.StringVar(&c.CAAddress, "ca-address", "", "`HOST:PORT` of istiod (15012), which issues and renews the agent's certificate; the token is needed only for the first")
	set.StringVar(&c.CAServerName, "ca-server-name", "", "`NAME` in istiod's certificate (default: "+meshcert.DefaultServerName+")")
	set.StringVar(&c.StateDir, "state-dir", "", "`FOLDER` that keeps the certificate from --ca-address across restarts")
	set.DurationVar(&c.CertLifetime, "cert-lifetime", 0, "lifetime of the certificate from --ca-address; a host that is off for half of it may need a new token (default: istiod's, 24h)")
	set.BoolVar(&c.Plaintext, "plaintext", false, "use no TLS and no identity; the server needs --insecure-agents")

	set.StringVarP(&w.Namespace, "namespace", "n", "", "`NAMESPACE` of the entry or group")
	set.StringVar(&w.Entry, "entry", "", "report for the WorkloadEntry of this `NAME`")
	set.StringVar(&w.Group, "group", "", "have an entry registered in the WorkloadGroup of this `NAME`")
	set.StringVar(&f.groupFile, "group-file", "", "WorkloadGroup manifest `FILE` that gives the group, namespace, network and probes; flags win over it")
	set.StringVar(&w.Address, "address", "", "this host's `IP` address: a group needs it, and a probe with no host goes to it instead of localhost")
	set.StringVar(&w.Network, "network", "", "Istio `NETWORK` of a registered entry")
	set.StringVar(&w.Locality, "locality", "", "`REGION/ZONE/SUBZONE` of a registered entry")
	set.StringToStringVar(&w.Labels, "label", nil, "`KEY=VALUE` label of a registered entry; may be repeated")

	set.StringVar(&f.probe, "probe", "", "the `PROBE`: a URL such as http://localhost:8080/healthz, or a ReadinessProbe as YAML or JSON")
	set.StringVar(&f.startup, "startup-probe", "", "a `PROBE` that must pass once before --probe starts")
	set.TextVar(&f.level, "log-level", slog.LevelInfo, "`LEVEL`: debug, info, warn or error")
	set.BoolVar(&f.version, "version", false, "print the version")
	return set
}

func (f *flags) options() (agent.Options, error) {
	o := agent.Options{ClientOptions: f.client}
	err := f.readGroup(&o)
	if err != nil {
		return o, fmt.Errorf("--group-file: %w", err)
	}
	if f.probe != "" {
		if o.Probe, err = probe.Parse(f.probe); err != nil {
			return o, fmt.Errorf("--probe: %w", err)
		}
	}
	if f.startup != "" {
		if o.Startup, err = probe.Parse(f.startup); err != nil {
			return o, fmt.Errorf("--startup-probe: %w", err)
		}
	}
	switch {
	case o.Server == "":
		return o, errors.New("--server is required (see --help)")
	case o.Probe == nil:
		return o, errors.New("there is no probe: give --probe, or a --group-file that has spec.probe")
	default:
		return o, nil
	}
}

// readGroup fills in what the flags left open. With --entry the file lends only its
// namespace, probes and ports.
func (f *flags) readGroup(o *agent.Options) error {
	if f.groupFile == "" {
		return nil
	}
	file, err := os.Open(f.groupFile)
	if err != nil {
		return err
	}
	defer file.Close()
	group, err := agent.ReadGroup(file)
	if err != nil {
		return fmt.Errorf("%s: %w", f.groupFile, err)
	}
	o.Probe, o.Startup, o.Ports = group.Probe, group.Startup, group.Ports
	w := &o.Workload
	w.Namespace = cmp.Or(w.Namespace, group.Namespace)
	if w.Entry == "" {
		w.Group, w.Network = cmp.Or(w.Group, group.Name), cmp.Or(w.Network, group.Network)
	}
	return nil
}
