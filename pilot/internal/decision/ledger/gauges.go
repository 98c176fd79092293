package ledger

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// gauges counts the targets that this replica writes, so that the replicas add up to
// the fleet. It is a prometheus.Collector.
type gauges struct {
	ledger         *Ledger
	targets, holds *prometheus.Desc
}

// Collector returns the metrics of the targets that this replica looks after.
func (l *Ledger) Collector() prometheus.Collector {
	return gauges{
		ledger:  l,
		targets: prometheus.NewDesc("pilot_status_targets", "Targets that this replica looks after.", []string{"kind", "state"}, nil),
		holds:   prometheus.NewDesc("pilot_status_holds", "Targets of this replica whose stored health is held.", []string{"reason"}, nil),
	}
}

func (g gauges) Describe(out chan<- *prometheus.Desc) {
	out <- g.targets
	out <- g.holds
}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	targets := map[api.Kind]map[string]float64{}
	for _, info := range api.Kinds() {
		if info.Probed {
			targets[info.Kind] = map[string]float64{"pending": 0, "healthy": 0, "unhealthy": 0, "drained": 0}
		}
	}
	holds := map[health.Reason]float64{}
	for _, reason := range health.Holds() {
		holds[reason] = 0
	}
	g.ledger.mu.RLock()
	for key, r := range g.ledger.records {
		if r.decision != nil {
			targets[key.Kind][stateOf(r.decision.Health)]++
			if reason := r.decision.Hold.Reason; reason.IsHold() {
				holds[reason]++
			}
		}
	}
	g.ledger.mu.RUnlock()

	for kind, counts := range targets {
		for state, count := range counts {
			out <- prometheus.MustNewConstMetric(g.targets, prometheus.GaugeValue, count, string(kind), state)
		}
	}
	for reason, count := range holds {
		out <- prometheus.MustNewConstMetric(g.holds, prometheus.GaugeValue, count, string(reason))
	}
}

func stateOf(verdict health.Verdict) string {
	switch {
	case verdict.Status == health.Undecided:
		return "pending"
	case verdict.Status == health.Healthy:
		return "healthy"
	case verdict.Reason == health.Drained:
		return "drained"
	default:
		return "unhealthy"
	}
}
