package server

import (
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/events"
	"github.com/pilot-status/pilot-status/pilot/internal/shard"
)

// InspectOptions configure the read-only views.
type InspectOptions struct {
	// DebugAddr serves the fleet page, its JSON and pprof, to anyone who can reach it.
	DebugAddr string
	// MetricsPerEntry adds the metric pilot_status_entry_healthy, with a series for each entry.
	MetricsPerEntry bool
}

func (s *Server) wireInspect() error {
	o := s.options
	fleet := inspect.NewFleet(inspect.Options{
		Self:        o.ReplicaID,
		Version:     o.Version,
		AllGateways: o.Gateways.All,
		Owns:        s.revision.Owns,
		Target:      s.ledger.Lookup,
		Detail:      s.core.Detail,
		GatewayPods: s.gateways.Pods,
		View:        s.tracker.View,
		Ask:         s.tracker.Ask,
		Split:       s.split,
		Queue:       s.queue.Stats,
		Stale:       s.cluster.Stale,
		Ready:       s.Ready,
	})
	fleet.Follow(s.cluster)
	s.metrics.MustRegister(fleet.GatewayMetrics())
	s.serveHTTP("debug", o.Inspect.DebugAddr, fleet.Handler())

	s.debugger = inspect.NewIstioctl(fleet, s.cluster.API.AccessReviews()).Answer

	var err error
	s.events, err = events.New(o.Config, events.Options{Replica: o.ReplicaID, Queue: s.queue.Stats, Log: s.log, Metrics: s.metrics})
	if err != nil {
		return err
	}
	s.run("events", s.events.Run)
	s.wireHistory(fleet)
	return nil
}

func (s *Server) split() ([]inspect.Member, inspect.Assign) {
	live := s.share.Members()
	members := make([]inspect.Member, len(live))
	for i, member := range live {
		members[i] = inspect.Member{ID: member.ID, Self: member.Self, Blind: member.Blind}
	}
	return members, func(placement api.Placement) string { return shard.Assign(placement, live) }
}
