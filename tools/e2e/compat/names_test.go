package compat

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/pilot/pkg/server"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/agent"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// This file uses the Go names that the user docs show, as a program would. The check is that it compiles.

var _ interface {
	Run(context.Context) error
	Component(<-chan struct{}) error
	Ready() bool
	ReportHealth(entry types.NamespacedName, healthy bool, message string)
	AgentGone(entry types.NamespacedName)
} = (*server.Server)(nil)

var _ func(server.Options) (*server.Server, error) = server.New

var _ = server.Options{
	Config: &rest.Config{}, ReplicaID: "", Log: slog.Default(), Metrics: prometheus.DefaultRegisterer, Version: "",
	Namespaces: []string{}, Revision: "", LeaseNamespace: "", LeaseOwners: []metav1.OwnerReference{},
	AllowCIDRs: []netip.Prefix{}, DenyCIDRs: []netip.Prefix{}, ProbeTLSDir: "", Resolver: net.DefaultResolver,
	AllowClusterAddresses: []netip.Prefix{}, ClientCertNamespaces: map[string][]string{},
	SecretNamespaces: []string{}, ProbeConcurrency: 1, WriteQPS: 0.5,
	DisableManageEntries: true, DisableKeepConnections: true,
	BrakeThreshold: 0.5, DisableBrake: true, AgentGrace: time.Second, MonitoringAddr: "",
	Gateways: server.GatewayOptions{All: true, Status: true, Controllers: []string{}, Features: []string{}, ClusterDomain: "", ScopeToNamespace: true},
	Inspect:  server.InspectOptions{DebugAddr: "", MetricsPerEntry: true},
	Agents: server.AgentOptions{
		GRPCAddr: "", SecureGRPCAddr: "", IstioctlAddr: "", Insecure: true,
		CertFile: "", KeyFile: "", ClientCAFile: "", CAAddress: "", CAServerName: "", CATokenFile: "",
		TrustDomains: []string{}, TokenAudiences: []string{},
		MaxStreams: 1, MaxStreamsPerNamespace: 1, MaxStreamsPerAccount: 1,
		MaxEntriesPerNamespace: 1, MaxEntriesPerAccount: 1, Keepalive: time.Second,
	},
}

func _(s *server.Server, name types.NamespacedName, written status.Value) error {
	producer, err := s.NewProducer(schema.GroupVersionResource{}, server.Namespaced)
	if err != nil {
		return err
	}
	producer.Set(name, status.Value{
		UID:         types.UID(""),
		Merger:      status.Conditions{Set: []status.Condition{{Type: "", Status: "True", Reason: ""}}},
		Allowed:     written.Allowed,
		Labels:      written.Labels,
		Annotations: written.Annotations,
		After:       written.After,
	})
	return nil
}

func _(ctx context.Context) error {
	client, err := agent.NewClient(agent.ClientOptions{
		Server:      "",
		Credentials: agent.Credentials{CAFile: "", CertFile: "", KeyFile: "", TokenFile: ""},
		Workload:    agent.Workload{Namespace: "", Entry: "", Group: "", Address: ""},
		Log:         slog.Default(),
	})
	if err != nil {
		return err
	}
	client.Report(health.Verdict{Status: health.Healthy})
	client.Report(health.Verdict{Status: health.Unhealthy, Message: ""})
	return client.Run(ctx)
}
