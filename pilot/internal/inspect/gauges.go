package inspect

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// gatewayGauges is a prometheus.Collector. The metrics of targets cannot stand in for
// it: a gateway with no pods, or with a probe that does not parse, has no targets.
type gatewayGauges struct {
	fleet                  *Fleet
	states, holds, trouble *prometheus.Desc
}

// GatewayMetrics counts the gateways that this replica looks after, so that the
// replicas add up to the fleet.
func (f *Fleet) GatewayMetrics() prometheus.Collector {
	return gatewayGauges{
		fleet:   f,
		states:  prometheus.NewDesc("pilot_status_gateways", "Gateways that this replica looks after, by stored health.", []string{"state"}, nil),
		holds:   prometheus.NewDesc("pilot_status_gateway_holds", "Gateways of this replica whose stored health is not following probes.", []string{"reason"}, nil),
		trouble: prometheus.NewDesc("pilot_status_gateway_trouble", "1 while a gateway of this replica is unhealthy, or failing but held.", []string{"namespace", "kind", "name", "state"}, nil),
	}
}

func (g gatewayGauges) Describe(out chan<- *prometheus.Desc) {
	out <- g.states
	out <- g.holds
	out <- g.trouble
}

func (g gatewayGauges) Collect(out chan<- prometheus.Metric) {
	states := map[State]float64{StateHealthy: 0, stateDegraded: 0, StateUnhealthy: 0, StateDrained: 0, StatePending: 0}
	holds := map[health.Reason]float64{health.InvalidProbe: 0, health.AddressNotAllowed: 0, health.MassFailure: 0, health.ProberOverloaded: 0, health.CannotWithdraw: 0}
	gateways := slices.Concat(g.fleet.summaries(filter{kind: api.KindGateway}), g.fleet.summaries(filter{kind: api.KindIstioGateway}))
	for _, gateway := range gateways {
		if gateway.Replica != g.fleet.options.Self {
			continue
		}
		for state, in := range map[string]bool{"unhealthy": gateway.State == StateUnhealthy, "held": gateway.Hold.Reason == health.MassFailure} {
			value := 0.0
			if in {
				value = 1
			}
			out <- prometheus.MustNewConstMetric(g.trouble, prometheus.GaugeValue, value, gateway.Namespace, string(gateway.Kind), gateway.Name, state)
		}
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
		out <- prometheus.MustNewConstMetric(g.states, prometheus.GaugeValue, count, string(state))
	}
	for reason, count := range holds {
		out <- prometheus.MustNewConstMetric(g.holds, prometheus.GaugeValue, count, string(reason))
	}
}
