package kube

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

const (
	// staleAfter is how long a cache may be without a working watch before it counts as stale.
	staleAfter  = 10 * time.Second
	reviewEvery = time.Second
)

// progress is how far one namespace of a cache follows the API server.
type progress struct {
	state State
	// listedAt is when the last list that got an answer was asked for.
	listedAt time.Time
	// lostAt is when the cache was last known to be current. It is zero while a watch works.
	lostAt time.Time
	// wasOff is set once the resource has been off. Loading then keeps a replica that is ready from its work.
	wasOff bool
	// forbidden is set from a refused list or watch until a watch works, or the resource is gone.
	forbidden bool
}

func (p progress) lost() bool { return !p.lostAt.IsZero() }

func (c *Cache[T]) progressOf(namespace string) progress {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.progress[namespace]
}

func (c *Cache[T]) update(namespace string, change func(*progress)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.progress[namespace]
	change(&p)
	c.progress[namespace] = p
}

// ListedSince reports whether a namespace's objects have been read afresh since a time. An object
// that is older than a write of that time is then not late: a restore of etcd has undone the write.
func (c *Cache[T]) ListedSince(namespace string, since time.Time) bool {
	return c.progressOf(namespace).listedAt.After(since) || c.progressOf("").listedAt.After(since)
}

// staleSince returns since when a stale cache may have missed changes.
func (c *Cache[T]) staleSince() (since time.Time, stale bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	since = time.Now().Add(-staleAfter)
	for _, p := range c.progress {
		if (p.state == Live || p.state == Loading && p.wasOff) && p.lost() && !p.lostAt.After(since) {
			since, stale = p.lostAt, true
		}
	}
	return since, stale
}

func (c *Cache[T]) forbiddenIn() (namespaces []string) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for namespace, p := range c.progress {
		if p.forbidden {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}

// Forbidden returns, by resource, the watched namespaces in which it may not be listed or watched.
func (c *Cluster) Forbidden() map[string]sets.Set[string] {
	c.mu.Lock()
	defer c.mu.Unlock()
	forbidden := map[string]sets.Set[string]{}
	for _, w := range c.caches {
		if namespaces := w.forbiddenIn(); len(namespaces) > 0 {
			forbidden[w.name()] = sets.New(namespaces...).Union(forbidden[w.name()])
		}
	}
	return forbidden
}

// Stale returns nil while every cache follows the API server.
func (c *Cluster) Stale() *api.StaleView { return c.stale.Load() }

// review keeps Stale, the log and the metric up to date.
func (c *Cluster) review(ctx context.Context) {
	for ticks := time.Tick(reviewEvery); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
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

func (c *Cluster) findStale() *api.StaleView {
	c.mu.Lock()
	defer c.mu.Unlock()
	var view api.StaleView
	for _, w := range c.caches {
		if since, stale := w.staleSince(); stale {
			if view.Resources == nil || since.Before(view.Since) {
				view.Since = since.UTC()
			}
			view.Resources = append(view.Resources, w.name())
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
