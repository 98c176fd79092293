// Package server joins the stages of pilot-status. It is what "pilot-status serve"
// runs, and the API through which istiod or any other program links it in.
//
// A Server has no globals, flags or signal handlers and never exits the process.
// Several can share one, and when Run returns all of its goroutines have ended.
package server

import (
	"fmt"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/atomic"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pilot-status/pilot-status/pilot/internal/agents"
	"github.com/pilot-status/pilot-status/pilot/internal/agents/ads"
	"github.com/pilot-status/pilot-status/pilot/internal/agents/ingest"
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/ledger"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/probes"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/events"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/revision"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/topology"
	"github.com/pilot-status/pilot-status/pilot/internal/report/gateways"
	"github.com/pilot-status/pilot-status/pilot/internal/report/roles"
	"github.com/pilot-status/pilot-status/pilot/internal/shard"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// Server is one replica of pilot-status.
type Server struct {
	options   Options
	log       *slog.Logger
	logQueue  *logQueue
	cluster   *kube.Cluster
	addresses *kube.Addresses
	queue     *status.Queue
	core      *decision.Core
	ledger    *ledger.Ledger
	agents    *agents.Source
	probes    *probes.Source
	roles     *roles.Keeper
	tracker   *topology.Tracker
	share     *shard.Shard
	revision  *revision.Filter
	gateways  *gateways.Reporter
	ingest    *ingest.Ingest
	ports     *ads.Server
	debugger  api.Debugger
	events    *events.Recorder

	// metrics has this Server's alone, so no name can clash in it.
	metrics     *prometheus.Registry
	transitions *prometheus.CounterVec

	// The wiring fills these in New. They do not change afterwards.
	stages []stage
	// consumers take the core's decisions, by the kind of their targets.
	consumers map[api.Kind]consumer

	started atomic.Bool
	// loaded is closed once the caches are filled and the replica knows its share.
	loaded chan struct{}
}

// consumer turns the core's decisions into status. Its methods are called on the core's
// goroutine, and must not block.
type consumer interface {
	Decided(*api.Target, *api.Decision)
	Released(api.Key)
}

// New returns a Server. It starts nothing and makes no request.
func New(options Options) (*Server, error) {
	options = options.withDefaults()
	if err := options.validate(); err != nil {
		return nil, err
	}
	logs := newLogQueue()
	options.Log = slog.New(queued{options.Log.Handler(), logs})
	s := &Server{
		options: options, log: options.Log, logQueue: logs, metrics: prometheus.NewRegistry(),
		consumers: map[api.Kind]consumer{}, loaded: make(chan struct{}),
	}
	s.transitions = newTransitionCounter(s.metrics)
	if err := s.wire(); err != nil {
		return nil, err
	}
	if err := options.Metrics.Register(s.metrics); err != nil {
		return nil, fmt.Errorf("register the metrics: %w", err)
	}
	return s, nil
}

// wire makes the parts. Each step uses those that the steps before it made.
func (s *Server) wire() (err error) {
	o := s.options
	if s.cluster, err = kube.New(o.Config, o.Namespaces, s.log); err != nil {
		return err
	}
	if s.queue, err = status.New(s.cluster.Config, status.Options{QPS: o.WriteQPS, Client: s.cluster.HTTP, Log: s.log, Metrics: s.metrics}); err != nil {
		return err
	}
	if err := s.wireShard(); err != nil {
		return err
	}
	s.wireCluster()
	if err := s.wireCore(); err != nil {
		return err
	}
	s.wireWorkloads()
	if err := s.wireGateways(); err != nil {
		return err
	}
	if err := s.wireInspect(); err != nil {
		return err
	}
	s.wireMonitoring()
	return s.wireAgents()
}

// Component is Run in the shape of an istiod component. It blocks until stop is closed
// and the Server has shut down.
func (s *Server) Component(stop <-chan struct{}) error {
	return s.Run(wait.ContextForChannel(stop))
}

// Ready reports whether the Server has loaded its objects and begun its work. It stays
// true through an outage of the API server, in which probing goes on, and turns false
// only while another process has taken its ReplicaID.
func (s *Server) Ready() bool {
	select {
	case <-s.loaded:
		return s.share.Ready()
	default:
		return false
	}
}

// Scope says whether a resource's objects live in namespaces.
type Scope uint8

// The values of Scope.
const (
	Namespaced Scope = iota
	ClusterScoped
)

// NewProducer lets the host store status of its own through the write queue, on any
// resource with a status subresource. Its values share writes with those of
// pilot-status. A resource that the Server does not watch yet is watched from now on.
//
// Every replica writes what it is given, so a host with several should use
// status.Value.Allowed to let only one of them.
func (s *Server) NewProducer(resource schema.GroupVersionResource, scope Scope) (*status.Producer, error) {
	if resource.Version == "" || resource.Resource == "" {
		return nil, fmt.Errorf("%q names no version or no resource", resource)
	}
	return s.cluster.WritesOf(s.queue, resource, scope == ClusterScoped).NewProducer(), nil
}
