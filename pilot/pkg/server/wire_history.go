package server

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pilot-status/pilot-status/pilot/internal/inspect"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/events"
)

// wireHistory adds what tells of the time before this process started.
func (s *Server) wireHistory(fleet *inspect.Fleet) {
	if s.options.Inspect.MetricsPerEntry {
		s.metrics.MustRegister(fleet.EntryMetrics())
	}
	s.runLoaded("history", func(ctx context.Context) error {
		past, err := events.Past(ctx, s.cluster.API, s.options.Namespaces)
		if err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
			s.log.Info("history starts now, since earlier Events could not be listed", "resource", "events", "error", err)
		}
		fleet.Refill(past)
		return nil
	})
}
