package inspect

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// entryGauge is a prometheus.Collector.
type entryGauge struct {
	fleet   *Fleet
	healthy *prometheus.Desc
}

// EntryMetrics gives a series for each entry that this replica looks after and that has
// stored health, so that Prometheus can answer for longer than Events last.
func (f *Fleet) EntryMetrics() prometheus.Collector {
	const help = "1 while an entry's stored health is True, and 0 while it is False."
	return entryGauge{f, prometheus.NewDesc("pilot_status_entry_healthy", help, []string{"namespace", "name", "group"}, nil)}
}

func (g entryGauge) Describe(out chan<- *prometheus.Desc) { out <- g.healthy }

func (g entryGauge) Collect(out chan<- prometheus.Metric) {
	for _, entry := range g.fleet.summaries(filter{kind: api.KindEntry}) {
		if entry.Replica != g.fleet.options.Self || entry.State == StatePending {
			continue
		}
		value := 0.0
		if entry.State == StateHealthy {
			value = 1
		}
		out <- prometheus.MustNewConstMetric(g.healthy, prometheus.GaugeValue, value, entry.Namespace, entry.Name, entry.Group)
	}
}
