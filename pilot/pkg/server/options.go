package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
)

// Defaults of Options.
const (
	DefaultLeaseNamespace = "istio-system"
	DefaultBrakeThreshold = 0.8
	DefaultAgentGrace     = 30 * time.Second
)

// Options configure a Server. Config and ReplicaID are required. The zero value of
// every other field is its default, and an empty address opens no port.
type Options struct {
	Config *rest.Config
	// ReplicaID tells this replica from its peers. Use the pod's name.
	ReplicaID string
	// Log defaults to no logging.
	Log *slog.Logger
	// Metrics defaults to a registry of the Server's own. Two Servers that share one
	// need labels to tell them apart: see prometheus.WrapRegistererWith.
	Metrics prometheus.Registerer
	// Version is shown in metrics and to istioctl.
	Version string

	// Namespaces are those to watch, or all if there are none.
	Namespaces []string
	// Revision limits the Server to the objects of one istio.io/rev.
	Revision       string
	LeaseNamespace string
	// LeaseOwners, such as the Server's pod, take its Lease with them if the Server cannot
	// delete it. They must be in LeaseNamespace.
	LeaseOwners []metav1.OwnerReference

	// AllowCIDRs, if there are any, are the only addresses that probes may dial.
	// DenyCIDRs win over them.
	AllowCIDRs, DenyCIDRs []netip.Prefix
	// AllowClusterAddresses are the ranges in which probes may reach nodes, and the Pods and
	// Services of other namespaces. AllowCIDRs do not open those.
	AllowClusterAddresses []netip.Prefix
	// Networks are the Istio networks that probes can dial. The default is the one that LeaseNamespace
	// is labelled with, or else all. That label is read only if all namespaces are watched.
	Networks []string
	// ProbeTLSDir holds the CAs and client certificates that probes may name.
	ProbeTLSDir string
	// ClientCertNamespaces maps a file or folder in ProbeTLSDir to the namespaces whose probes
	// may use the client keys there, or to "*" for all. No probe may use any other key.
	ClientCertNamespaces map[string][]string
	// Resolver looks up the names of targets and of discovery. The default is the system's.
	Resolver *net.Resolver
	// SecretNamespaces are those in which probes may use Secrets that are labelled for it.
	SecretNamespaces []string
	// ProbeConcurrency is the most file descriptors that attempts hold at once.
	ProbeConcurrency int
	// DisableKeepConnections makes false the default of keepConnection for HTTP and gRPC probes.
	DisableKeepConnections bool
	// WriteQPS is the budget of status writes per second.
	WriteQPS float64

	// DisableManageEntries keeps the Server from annotating, labelling, creating and deleting
	// WorkloadEntries to enforce the members of a service, follow a DNS name, steer ztunnel and
	// keep roles. Annotating a service then stops no traffic.
	DisableManageEntries bool
	// Ambient says that the mesh has ambient callers. Without it the labels of namespaces tell,
	// which are read only if all namespaces are watched.
	Ambient bool

	// BrakeThreshold is the share of healthy targets beyond which failing together is
	// blamed on the prober. DisableBrake believes probes whatever fails.
	BrakeThreshold float64
	DisableBrake   bool
	// AgentGrace is how long an entry keeps its health without its agent.
	AgentGrace time.Duration

	// MonitoringAddr serves /healthz, /readyz and, if Metrics can be gathered, /metrics.
	MonitoringAddr string

	Mesh     MeshOptions
	Gateways GatewayOptions
	Agents   AgentOptions
	Inspect  InspectOptions
}

func (o Options) withDefaults() Options {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	if o.Metrics == nil {
		o.Metrics = prometheus.NewRegistry()
	}
	o.Version = cmp.Or(o.Version, "unknown")
	o.LeaseNamespace = cmp.Or(o.LeaseNamespace, DefaultLeaseNamespace)
	o.AgentGrace = cmp.Or(o.AgentGrace, DefaultAgentGrace)
	o.BrakeThreshold = cmp.Or(o.BrakeThreshold, DefaultBrakeThreshold)
	if o.DisableBrake {
		o.BrakeThreshold = 0
	}
	return o
}

func (o Options) validate() error {
	switch {
	case o.Config == nil:
		return errors.New("no REST config is given")
	case !(o.BrakeThreshold >= 0 && o.BrakeThreshold <= 1):
		return fmt.Errorf("the brake threshold must be from 0 to 1, not %v", o.BrakeThreshold)
	case o.AgentGrace < 0:
		return fmt.Errorf("the agent grace period must be above zero, not %v", o.AgentGrace)
	case o.ProbeConcurrency < 0:
		return fmt.Errorf("the probe concurrency must be above zero, not %d", o.ProbeConcurrency)
	}
	for _, namespace := range slices.Concat([]string{o.LeaseNamespace}, o.Namespaces, o.SecretNamespaces) {
		if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
			return fmt.Errorf("%q is not a namespace name: %s", namespace, strings.Join(problems, "; "))
		}
	}
	return nil
}
