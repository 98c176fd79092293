package server

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func newTransitionCounter(metrics prometheus.Registerer) *prometheus.CounterVec {
	return promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "pilot_status_transitions_total",
		Help: "Changes of health or hold that this replica decided.",
	}, []string{"kind", "status", "reason"})
}

// transition tells the log, the metrics and the Events.
func (s *Server) transition(t api.Transition) {
	s.logTransition(t)
	// A health that was inherited may have another writer's reason.
	reason := cmp.Or(t.Hold.Reason, t.Health.Reason)
	if !reason.Known() {
		reason = ""
	}
	s.transitions.WithLabelValues(string(t.Key.Kind), t.Health.Status.String(), string(reason)).Inc()
	s.events.Record(t)
}

func (s *Server) logTransition(t api.Transition) {
	// With room for all five, they stay on the stack.
	attrs := append(make([]slog.Attr, 0, 5), slog.String("kind", string(t.Key.Kind)), slog.String("object", t.Key.NamespacedName().String()))
	if t.Health.Status != health.Undecided {
		attrs = append(attrs, slog.String("healthy", t.Health.Status.String()))
	}
	because := func(reason health.Reason, message string) []slog.Attr {
		return append(attrs, slog.String("reason", string(reason)), slog.String("message", message))
	}
	switch ctx := context.Background(); {
	case t.Hold.Active():
		s.log.LogAttrs(ctx, slog.LevelWarn, "health held", because(t.Hold.Reason, t.Hold.Message)...)
	case t.FromHold != "" && t.From == t.Health.Status:
		s.log.LogAttrs(ctx, slog.LevelInfo, "hold lifted", because(t.Health.Reason, t.Health.Message)...)
	default:
		s.log.LogAttrs(ctx, slog.LevelInfo, "health changed", because(t.Health.Reason, t.Health.Message)...)
	}
}
