package server

import (
	"context"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/shard"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// A replica gives its share up once its view has been stale for staleGrace while it could renew
// its Lease. After an outage, every replica is stale until it has listed again.
const staleGrace = 5 * time.Second

func (s *Server) wireCluster() {
	s.addresses = s.cluster.Addresses()
	s.metrics.MustRegister(s.cluster.Metrics()...)
	s.run("stale view", func(ctx context.Context) error {
		reportStale(ctx, func() bool { return s.cluster.Stale() != nil }, s.share.Fenced, func(stale bool) { s.share.SetBlind(shard.StaleView, stale) })
		return nil
	})
}

func reportStale(ctx context.Context, stale, fenced func() bool, report func(bool)) {
	excused := time.Now()
	for wake.Sleep(ctx, time.Second) {
		switch {
		case !stale():
			excused = time.Now()
			report(false)
		case fenced():
			excused = time.Now()
		case time.Since(excused) >= staleGrace:
			report(true)
		}
	}
}
