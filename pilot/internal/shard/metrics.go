package shard

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

func (s *Shard) measure(registerer prometheus.Registerer) {
	factory := promauto.With(registerer)
	s.failures = factory.NewCounter(prometheus.CounterOpts{
		Name: "pilot_status_lease_failures_total",
		Help: "Attempts to renew this replica's Lease and read its peers' that failed.",
	})
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "pilot_status_replicas",
		Help: "Live replicas that share the work, as this one sees them.",
	}, func() float64 { return float64(len(s.view.Load().candidates)) })
	flag := func(name, help string, isSet func(*view) bool) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
			if isSet(s.view.Load()) {
				return 1
			}
			return 0
		})
	}
	flag("pilot_status_replica_fenced", "1 while this replica is not sure of its share and writes nothing.", (*view).fenced)
	flag("pilot_status_replica_blind", "1 while this replica has told its peers that it cannot see its targets.",
		func(v *view) bool { return v.self != nil && v.self.Blind })
	flag("pilot_status_replica_stalled", "1 while this replica has stopped making progress and lets its Lease lapse.",
		func(*view) bool { return s.options.Stalled() })
	flag("pilot_status_replica_id_conflict", "1 while this process stands by because another has the same replica id.",
		func(v *view) bool { return v.displaced })
}
