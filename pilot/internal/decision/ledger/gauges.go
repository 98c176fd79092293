package ledger

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Collector counts the targets that this replica looks after, so that the replicas add up to the fleet.
func (l *Ledger) Collector() prometheus.Collector { return prometheus.CollectorFunc(l.collect) }

func (l *Ledger) collect(out chan<- prometheus.Metric) {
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
	l.mu.RLock()
	for key, r := range l.records {
		if r.decision != nil {
			targets[key.Kind][stateOf(r.decision.Health)]++
			if reason := r.decision.Hold.Reason; reason.IsHold() {
				holds[reason]++
			}
		}
	}
	l.mu.RUnlock()

	byState := prometheus.NewDesc("pilot_status_targets", "Targets that this replica looks after.", []string{"kind", "state"}, nil)
	for kind, counts := range targets {
		for state, count := range counts {
			out <- prometheus.MustNewConstMetric(byState, prometheus.GaugeValue, count, string(kind), state)
		}
	}
	byReason := prometheus.NewDesc("pilot_status_holds", "Targets of this replica whose stored health is held.", []string{"reason"}, nil)
	for reason, count := range holds {
		out <- prometheus.MustNewConstMetric(byReason, prometheus.GaugeValue, count, string(reason))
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
