package monitor

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// metrics has no label that names a target.
type metrics struct {
	probes   *prometheus.CounterVec
	duration *prometheus.HistogramVec
	lag      prometheus.Histogram
	inFlight prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer, sockets, waiting func() float64) *metrics {
	factory := promauto.With(registerer)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "pilot_status_probe_sockets",
		Help: "Sockets that are set aside for the attempts that are running now.",
	}, sockets)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "pilot_status_probes_waiting",
		Help: "Attempts that are due, and wait for sockets or for their turn at a host.",
	}, waiting)
	buckets := []float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10}
	return &metrics{
		probes: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "pilot_status_probes_total",
			Help: "Probe attempts, by outcome.",
		}, []string{"protocol", "outcome", "reason"}),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "pilot_status_probe_duration_seconds",
			Help:    "How long attempts took, failed ones included.",
			Buckets: buckets,
		}, []string{"protocol"}),
		lag: factory.NewHistogram(prometheus.HistogramOpts{
			Name:    "pilot_status_schedule_lag_seconds",
			Help:    "How long after their due time attempts started.",
			Buckets: buckets,
		}),
		inFlight: factory.NewGauge(prometheus.GaugeOpts{
			Name: "pilot_status_probes_in_flight",
			Help: "Attempts that are running now.",
		}),
	}
}

func (m *metrics) concluded(protocol string, result health.Result) {
	m.probes.WithLabelValues(protocol, result.Outcome.String(), string(result.Reason)).Inc()
	if result.Outcome == health.Passed || result.Outcome == health.Failed {
		m.duration.WithLabelValues(protocol).Observe(result.Latency.Seconds())
	}
}
