package monitor

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// metrics is a prometheus.Collector. No label names a target.
type metrics struct {
	probes   *prometheus.CounterVec
	duration *prometheus.HistogramVec
	lag      prometheus.Histogram
	inFlight prometheus.Gauge
	sockets  prometheus.GaugeFunc
	waiting  prometheus.GaugeFunc
}

func newMetrics(sockets, waiting func() float64) *metrics {
	buckets := []float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10}
	return &metrics{
		probes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "pilot_status_probes_total",
			Help: "Probe attempts, by outcome.",
		}, []string{"protocol", "outcome", "reason"}),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "pilot_status_probe_duration_seconds",
			Help:    "How long attempts took, failed ones included.",
			Buckets: buckets,
		}, []string{"protocol"}),
		lag: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "pilot_status_schedule_lag_seconds",
			Help:    "How long after their due time attempts started.",
			Buckets: buckets,
		}),
		inFlight: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "pilot_status_probes_in_flight",
			Help: "Attempts that are running now.",
		}),
		sockets: prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "pilot_status_probe_sockets",
			Help: "Sockets that are set aside for the attempts that are running now.",
		}, sockets),
		waiting: prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "pilot_status_probes_waiting",
			Help: "Attempts that are due, and wait for sockets or for their turn at a host.",
		}, waiting),
	}
}

func (m *metrics) started(lag time.Duration) {
	m.lag.Observe(lag.Seconds())
	m.inFlight.Inc()
}

func (m *metrics) concluded(protocol string, result health.Result) {
	m.probes.WithLabelValues(protocol, result.Outcome.String(), string(result.Reason)).Inc()
	if result.Outcome == health.Passed || result.Outcome == health.Failed {
		m.duration.WithLabelValues(protocol).Observe(result.Latency.Seconds())
	}
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, c := range m.collectors() {
		c.Describe(out)
	}
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for _, c := range m.collectors() {
		c.Collect(out)
	}
}

func (m *metrics) collectors() []prometheus.Collector {
	return []prometheus.Collector{m.probes, m.duration, m.lag, m.inFlight, m.sockets, m.waiting}
}
