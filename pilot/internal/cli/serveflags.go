package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/server"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/monitor"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// serveFlags are the flags of serve. Most go straight into the server's options.
type serveFlags struct {
	options   server.Options
	dial      probe.Options
	logLevel  slog.Level
	logFormat string

	manageEntries, keepConnections bool
}

func (f *serveFlags) bind(flags *pflag.FlagSet) {
	o := &f.options
	flags.StringSliceVar(&o.Namespaces, "namespaces", nil, "namespaces to watch (default: all)")
	flags.StringSliceVar(&o.SecretNamespaces, "secret-namespaces", nil, "namespaces in which probes may use Secrets labelled "+api.ProbeSecretLabel+"=true")
	flags.StringVar(&o.Revision, "revision", "", "look after the objects of this istio.io/rev only")
	flags.StringVar(&o.ReplicaID, "replica-id", "", "name of this replica (default: $POD_NAME, else the host name)")
	flags.StringVar(&o.LeaseNamespace, "lease-namespace", "", "namespace of the replicas' Leases (default: the pod's, else "+server.DefaultLeaseNamespace+")")
	flags.BoolVar(&f.keepConnections, "keep-connections", true, "have HTTP and gRPC probes keep their connection, and probe at once when it breaks, unless a probe sets keepConnection")
	flags.Float64Var(&o.WriteQPS, "write-qps", status.DefaultQPS, "most status writes per second")
	flags.Float64Var(&o.BrakeThreshold, "brake-threshold", server.DefaultBrakeThreshold, "hold failures while more than this share of the fleet fails; 0 believes every probe, so that no service fails open either")
	flags.BoolVar(&f.manageEntries, "manage-entries", true, "annotate, label, create and delete WorkloadEntries, for services that ask for it")
	flags.BoolVar(&o.Ambient, "ambient", false, "hide entries from ztunnel while they are out, even if no namespace is seen to be in ambient mode")
	flags.StringSliceVar(&o.Networks, "networks", nil, "Istio networks that probes can dial (default: that of the Lease namespace, else all)")
	flags.Func("dns-server", "IP `address`, and optionally port, of the DNS server to ask (default: the system's)", func(text string) (err error) {
		o.Resolver, err = resolverAt(text)
		return err
	})
	flags.DurationVar(&o.AgentGrace, "agent-grace", server.DefaultAgentGrace, "how long an entry keeps its health without its agent")
	flags.StringVar(&o.MonitoringAddr, "monitoring-addr", ":15114", "address of /metrics, /healthz and /readyz")
	flags.StringVar(&o.Inspect.DebugAddr, "debug-addr", "127.0.0.1:15115", "address of the fleet page, its JSON and pprof")
	flags.BoolVar(&o.Inspect.MetricsPerEntry, "metrics-per-entry", false, "add the metric pilot_status_entry_healthy, with a series for each entry")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "lowest `level` to log: debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log-format", "text", "text or json")
	bindDialFlags(flags, &f.dial)
	bindClientCertFlag(flags, &f.dial)
	flags.Func("allow-cluster-addresses", "`ranges` in which probes may reach nodes, and the Pods and Services of other namespaces", rangesInto(&o.AllowClusterAddresses))
	flags.StringVar(&o.Mesh.CAAddress, "mesh-ca-address", "", "`HOST:PORT` of istiod, which issues the certificate of probes over mesh TLS; opens no port")
	flags.StringVar(&o.Mesh.TokenFile, "mesh-token-file", "", "this pod's token for --mesh-ca-address, with the audience istio-ca")
	flags.StringVar(&o.Mesh.RootFile, "mesh-root-file", "", "the mesh's root, for --mesh-ca-address")
	bindGatewayFlags(flags, &o.Gateways)
	bindAgentFlags(flags, &o.Agents)
}

func bindGatewayFlags(flags *pflag.FlagSet, o *server.GatewayOptions) {
	flags.BoolVar(&o.All, "all-gateways", false, "check every Gateway that Istio controls, annotated or not")
	flags.BoolVar(&o.Status, "gateway-status", false, "write Gateway API status, for meshes where istiod does not")
	flags.StringSliceVar(&o.Controllers, "gateway-controller", api.IstioControllers(), "Gateway API controller `names` that --gateway-status and --all-gateways act for")
	flags.StringSliceVar(&o.Features, "gateway-features", nil, "`names` that replace a GatewayClass's built-in supportedFeatures")
	flags.StringVar(&o.ClusterDomain, "cluster-domain", server.DefaultClusterDomain, "DNS `suffix` of Services, as istiod's --domain has it")
	flags.StringSliceVar(&o.RemoteSecrets, "remote-secrets", nil, "`names` of the remote clusters' Secrets, in the Lease namespace, that gateways may switch off")
	flags.BoolVar(&o.ScopeToNamespace, "scope-gateways-to-namespace", false, "match an Istio Gateway's selector only in its namespace, as with PILOT_SCOPE_GATEWAY_TO_NAMESPACE")
}

// resolve completes the options from the process and its surroundings.
func (f *serveFlags) resolve(a *app, logs io.Writer) (server.Options, error) {
	o := f.options
	switch {
	case !(o.WriteQPS > 0):
		return o, errors.New("--write-qps must be above zero")
	case o.AgentGrace <= 0:
		return o, errors.New("--agent-grace must be above zero")
	}
	var err error
	o.Log, err = f.logger(logs)
	if err != nil {
		return o, err
	}
	o.Config, err = a.kube.restConfig()
	if err != nil {
		return o, err
	}
	o.ReplicaID = cmp.Or(o.ReplicaID, os.Getenv("POD_NAME"))
	if o.ReplicaID == "" {
		o.ReplicaID, err = os.Hostname()
		if err != nil {
			return o, fmt.Errorf("pass --replica-id: %w", err)
		}
	}
	mounted, _ := os.ReadFile(podNamespaceFile) // Outside a pod there is none.
	podNamespace := cmp.Or(os.Getenv("POD_NAMESPACE"), strings.TrimSpace(string(mounted)))
	o.LeaseNamespace = cmp.Or(o.LeaseNamespace, podNamespace)
	pod := metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: os.Getenv("POD_NAME"), UID: types.UID(os.Getenv("POD_UID"))}
	if pod.Name != "" && pod.UID != "" && podNamespace == o.LeaseNamespace {
		o.LeaseOwners = []metav1.OwnerReference{pod}
	}
	o.AllowCIDRs = f.dial.Policy.Allow
	o.DenyCIDRs = f.dial.Policy.Deny
	o.ProbeTLSDir = f.dial.TLSDir
	o.ClientCertNamespaces = f.dial.ClientCertNamespaces
	o.Version = a.version
	o.DisableBrake = o.BrakeThreshold == 0
	o.ProbeConcurrency = probeConcurrency()
	o.DisableManageEntries = !f.manageEntries
	o.DisableKeepConnections = !f.keepConnections

	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	o.Metrics = registry
	return o, nil
}

func (f *serveFlags) logger(out io.Writer) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: f.logLevel}
	switch f.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	default:
		return nil, fmt.Errorf("--log-format must be text or json, not %q", f.logFormat)
	}
}

// probeConcurrency leaves half of the file descriptors for agents and the API server.
func probeConcurrency() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return monitor.DefaultConcurrency
	}
	return int(min(limit.Cur/2, monitor.DefaultConcurrency))
}
