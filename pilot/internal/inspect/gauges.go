package inspect

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/api/gauges"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// GatewayMetrics counts the gateways that this replica looks after, so that the replicas add up to
// the fleet. The metrics of targets cannot stand in for it: a gateway with no pods, or with a probe
// that does not parse, has no targets.
func (f *Fleet) GatewayMetrics() prometheus.Collector {
	byState := prometheus.NewDesc("pilot_status_gateways", "Gateways that this replica looks after, by stored health.", []string{"state"}, nil)
	byReason := prometheus.NewDesc("pilot_status_gateway_holds", "Gateways of this replica whose stored health is not following probes.", []string{"reason"}, nil)
	trouble := prometheus.NewDesc("pilot_status_gateway_trouble", "1 while a gateway of this replica is unhealthy, or failing but held.", []string{"namespace", "kind", "name", "state"}, nil)
	collect := func(out chan<- prometheus.Metric) { f.collectGateways(out, byState, byReason, trouble) }
	return gauges.New(collect, byState, byReason, trouble)
}

func (f *Fleet) collectGateways(out chan<- prometheus.Metric, byState, byReason, trouble *prometheus.Desc) {
	states := map[State]float64{StateHealthy: 0, stateDegraded: 0, StateUnhealthy: 0, StateDrained: 0, StatePending: 0}
	holds := map[health.Reason]float64{health.InvalidProbe: 0, health.AddressNotAllowed: 0, health.MassFailure: 0, health.ProberOverloaded: 0, health.CannotWithdraw: 0}
	for _, gateway := range slices.Concat(f.summaries(filter{kind: api.KindGateway}), f.summaries(filter{kind: api.KindIstioGateway})) {
		if gateway.Replica != f.options.Self {
			continue
		}
		out <- flag(trouble, gateway.State == StateUnhealthy, gateway.Namespace, string(gateway.Kind), gateway.Name, "unhealthy")
		out <- flag(trouble, gateway.Hold.Reason == health.MassFailure, gateway.Namespace, string(gateway.Kind), gateway.Name, "held")
		if gateway.Reason == health.Degraded {
			states[stateDegraded]++
		} else {
			states[gateway.State]++
		}
		if gateway.Hold.Reason.IsHold() {
			holds[gateway.Hold.Reason]++
		}
	}
	for state, count := range states {
		out <- prometheus.MustNewConstMetric(byState, prometheus.GaugeValue, count, string(state))
	}
	for reason, count := range holds {
		out <- prometheus.MustNewConstMetric(byReason, prometheus.GaugeValue, count, string(reason))
	}
}

// EntryMetrics gives a series for each entry that this replica looks after and that has
// stored health, so that Prometheus can answer for longer than Events last.
func (f *Fleet) EntryMetrics() prometheus.Collector {
	const help = "1 while an entry's stored health is True, and 0 while it is False."
	healthy := prometheus.NewDesc("pilot_status_entry_healthy", help, []string{"namespace", "name", "group"}, nil)
	return gauges.New(func(out chan<- prometheus.Metric) {
		for _, entry := range f.summaries(filter{kind: api.KindEntry}) {
			if entry.Replica == f.options.Self && entry.State != StatePending {
				out <- flag(healthy, entry.State == StateHealthy, entry.Namespace, entry.Name, entry.Group)
			}
		}
	}, healthy)
}

func flag(desc *prometheus.Desc, set bool, labels ...string) prometheus.Metric {
	value := 0.0
	if set {
		value = 1
	}
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}
