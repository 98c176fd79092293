package kube

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/atomic"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	// staleAfter is how long a cache may be without a working watch before it counts as stale.
	staleAfter  = 10 * time.Second
	reviewEvery = time.Second
)

// progress is how far one namespace of a cache follows the API server. Only its follower changes it.
type progress struct {
	resource, namespace string
	// reached is a State.
	reached atomic.Uint32
	// lostAt is when the cache was last known to be current. It is zero while a watch works, and
	// until the first load. A later load counts as lost, since it keeps a ready replica from its work.
	lostAt atomic.Time
	// forbidden is set from a refused list or watch until a watch works, or the resource is gone.
	forbidden atomic.Bool
}

func (p *progress) state() State { return State(p.reached.Load()) }

// Forbidden returns, by resource, the watched namespaces in which it may not be listed or watched.
func (c *Cluster) Forbidden() map[string]sets.Set[string] {
	c.mu.Lock()
	defer c.mu.Unlock()
	forbidden := map[string]sets.Set[string]{}
	for _, p := range c.progress {
		if p.forbidden.Load() {
			forbidden[p.resource] = sets.New(p.namespace).Union(forbidden[p.resource])
		}
	}
	return forbidden
}

// Stale returns nil while every cache follows the API server.
func (c *Cluster) Stale() *api.StaleView { return c.stale.Load() }

// review keeps Stale, the log and the metric up to date.
func (c *Cluster) review(ctx context.Context) {
	for wake.Sleep(ctx, reviewEvery) {
		c.lastPause()
		view := c.findStale()
		switch last := c.stale.Swap(view); {
		case last == nil && view != nil:
			c.metrics.stale.Set(1)
			c.log.Warn("this replica's view of the cluster is stale", "resources", view.Resources, "since", view.Since)
		case last != nil && view == nil:
			c.metrics.stale.Set(0)
			c.log.Info("this replica's view of the cluster is current again")
		}
	}
}

// lastPause returns when this process last woke from a pause, as of a frozen machine. It must be called every reviewEvery.
func (c *Cluster) lastPause() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	// Only the wall clock runs on while a machine is suspended.
	idle := max(now.Sub(c.ranAt), now.Round(0).Sub(c.ranAt))
	if !c.ranAt.IsZero() && idle > reviewEvery+maxGapAfterCut {
		c.wokeAt = now
	}
	c.ranAt = now
	return c.wokeAt
}

func (c *Cluster) findStale() *api.StaleView {
	c.mu.Lock()
	defer c.mu.Unlock()
	var view api.StaleView
	for _, p := range c.progress {
		since := p.lostAt.Load()
		if p.state() != Off && !since.IsZero() && time.Since(since) >= staleAfter {
			if view.Resources == nil || since.Before(view.Since) {
				view.Since = since.UTC()
			}
			view.Resources = append(view.Resources, p.resource)
		}
	}
	if view.Resources == nil {
		return nil
	}
	slices.Sort(view.Resources)
	view.Resources = slices.Compact(view.Resources)
	return &view
}

type metrics struct {
	stale   prometheus.Gauge
	relists *prometheus.CounterVec
}

func newMetrics() metrics {
	return metrics{
		stale: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "pilot_status_view_stale",
			Help: "1 while a cache of this replica does not follow the API server.",
		}),
		relists: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "pilot_status_relists_total",
			Help: "Times that all objects of a resource had to be read again.",
		}, []string{"resource"}),
	}
}

// Metrics returns the collectors that describe the caches.
func (c *Cluster) Metrics() []prometheus.Collector {
	return []prometheus.Collector{c.metrics.stale, c.metrics.relists}
}
