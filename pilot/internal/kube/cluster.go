// Package kube holds the API clients and the caches of watched objects.
//
// Each resource is watched once, whoever asks for it, across the configured
// namespaces. A resource that the API server does not serve is switched off with one
// log line, and on when it appears. Cached objects are shared and must not be modified.
package kube

import (
	"context"
	"fmt"
	"hash/maphash"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"time"

	"go.uber.org/atomic"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	networking "istio.io/client-go/pkg/clientset/versioned/typed/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube/apiclient"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// Cluster is one API server as one process sees it.
type Cluster struct {
	// Config and HTTP make further clients.
	Config  *rest.Config
	HTTP    *http.Client
	API     *apiclient.Clients
	Istio   networking.NetworkingV1Interface
	Dynamic dynamic.Interface

	// raw asks for paths that are no resource.
	raw        rest.Interface
	metrics    metrics
	stale      atomic.Pointer[api.StaleView]
	namespaces []string
	log        *slog.Logger
	// away is set while the API server cannot be reached, so that this is logged once.
	away atomic.Bool
	// watchFailures keeps one outage from logging once for every resource.
	watchFailures rate.Sometimes
	// added wakes Run for a cache that was asked for late.
	added wake.Signal
	// labelSets has the labels that entries share, by their hash.
	labelSets *lru.Cache
	labelSeed maphash.Seed

	mu sync.Mutex
	// caches has a *Cache for each key, and progress one item for each of their followers.
	caches    map[cacheKey]any
	progress  []*progress
	writes    map[schema.GroupResource]written
	unstarted []func(context.Context) error
	// ranAt and wokeAt are lastPause's.
	ranAt, wokeAt time.Time
}

// cacheKey tells apart the caches that keep different parts of one resource.
type cacheKey struct {
	resource schema.GroupResource
	kept     reflect.Type
}

// New returns a Cluster that watches the given namespaces, or all if there are none.
func New(config *rest.Config, namespaces []string, log *slog.Logger) (*Cluster, error) {
	config = apiclient.Unthrottled(config)
	withPings(config)
	c := &Cluster{
		Config:        config,
		namespaces:    slices.Compact(slices.Sorted(slices.Values(namespaces))),
		log:           log,
		metrics:       newMetrics(),
		watchFailures: rate.Sometimes{Interval: time.Minute},
		added:         wake.NewSignal(),
		labelSets:     lru.New(maxLabelSets),
		labelSeed:     maphash.MakeSeed(),
		caches:        map[cacheKey]any{},
		writes:        map[schema.GroupResource]written{},
	}
	if len(c.namespaces) == 0 {
		c.namespaces = []string{metav1.NamespaceAll}
	}
	var err error
	if c.HTTP, err = rest.HTTPClientFor(config); err != nil {
		return nil, fmt.Errorf("create the API client: %w", err)
	}
	if c.Istio, err = networking.NewForConfigAndClient(config, c.HTTP); err != nil {
		return nil, fmt.Errorf("create the Istio client: %w", err)
	}
	if c.API, err = apiclient.New(config, c.HTTP); err != nil {
		return nil, err
	}
	if c.Dynamic, err = dynamic.NewForConfigAndClient(config, c.HTTP); err != nil {
		return nil, fmt.Errorf("create the dynamic client: %w", err)
	}
	if c.raw, err = rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), c.HTTP); err != nil {
		return nil, fmt.Errorf("create the discovery client: %w", err)
	}
	return c, nil
}

// Watches reports whether a namespace is among the watched ones.
func (c *Cluster) Watches(namespace string) bool {
	return c.namespaces[0] == metav1.NamespaceAll || slices.Contains(c.namespaces, namespace)
}

// Run fills every cache, those that are asked for later too, until ctx ends. It
// fails if a required resource may not be read.
func (c *Cluster) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { c.review(ctx); return nil })
	for {
		c.mu.Lock()
		for _, run := range c.unstarted {
			group.Go(func() error { return run(ctx) })
		}
		c.unstarted = nil
		c.mu.Unlock()
		select {
		case <-c.added:
		case <-ctx.Done():
			return group.Wait()
		}
	}
}

// Loaded reports whether every cache is either live or off.
func (c *Cluster) Loaded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !slices.ContainsFunc(c.progress, func(p *progress) bool { return p.state() == Loading })
}
