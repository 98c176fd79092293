package server

import (
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func (s *Server) wireMonitoring() {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name:        "pilot_status_build_info",
		Help:        "Always 1, labelled with the version.",
		ConstLabels: prometheus.Labels{"version": s.options.Version},
	})
	build.Set(1)
	s.metrics.MustRegister(build, s.logQueue.dropped)

	mux := http.NewServeMux()
	if gatherer, ok := s.options.Metrics.(prometheus.Gatherer); ok {
		mux.Handle("GET /metrics", promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{}))
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if s.core.Stalled() > deadAfter {
			http.Error(w, "this replica has stopped deciding", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.Ready() {
			http.Error(w, "still loading from the API server, or another process has this replica's id", http.StatusServiceUnavailable)
			return
		}
		// A rollout must not go on to stop the replicas that agents can still reach.
		if s.options.Agents.CAAddress != "" && s.ports.LacksCertificate() {
			http.Error(w, "the CA has issued no certificate that is valid now", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	s.serveHTTP("monitoring", s.options.MonitoringAddr, mux)
}
