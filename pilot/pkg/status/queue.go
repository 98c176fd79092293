package status

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/atomic"
	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	// DefaultQPS is the write budget of a Queue whose Options name none.
	DefaultQPS = 1000

	workers      = 64
	flushTimeout = 5 * time.Second
	resyncPeriod = time.Minute
	// A resync takes its objects in batches, so that a large one does not keep the processors from other work.
	resyncBatch = 128
	resyncPause = 20 * time.Millisecond
)

// Options configure a Queue. The zero value is usable.
type Options struct {
	// QPS is the budget of writes per second, for all kinds together.
	QPS float64
	// Client, if not nil, is one that was made from the same config. Writes that share a connection
	// with the watch that reports them cost both ends fewer system calls.
	Client *http.Client
	// Log defaults to no logging, and Metrics to no metrics.
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Queue stores wanted values. See the package comment for what it guarantees.
type Queue struct {
	server  apiServer
	log     *slog.Logger
	metrics metrics
	budget  *rate.Limiter
	gate    gate
	places  places
	work    workqueue.TypedInterface[*entry]
	// later adds to work after a delay. It is set by Run, as it owns a goroutine.
	later    workqueue.TypedDelayingInterface[*entry]
	flushing atomic.Bool
	// refusals and backlogs keep one cause from logging once for every object.
	refusals, backlogs rate.Sometimes

	mu    sync.Mutex
	kinds []*Kind
	// pending holds the parts whose values are not known to be stored.
	pending  map[*part]*wait
	contests map[contestKey]contest
}

// wait is the state of a pending part.
type wait struct {
	since time.Time
	// parked is set while only a change elsewhere can help.
	parked    bool
	contested bool
	problem   string
}

// New returns a Queue that writes to the API server in config once it runs.
func New(config *rest.Config, options Options) (*Queue, error) {
	server, err := newRESTServer(config, options.Client)
	if err != nil {
		return nil, err
	}
	return newQueue(server, options)
}

func newQueue(server apiServer, options Options) (*Queue, error) {
	if options.QPS < 0 || math.IsNaN(options.QPS) {
		return nil, fmt.Errorf("the write budget must be above zero, not %v", options.QPS)
	}
	qps := cmp.Or(options.QPS, DefaultQPS)
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	q := &Queue{
		server:   server,
		log:      log,
		budget:   rate.NewLimiter(rate.Limit(qps), int(min(max(qps, 1), DefaultQPS))),
		gate:     gate{log: log},
		places:   places{scopes: map[scopeKey]*scope{}},
		work:     workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[*entry]{Queue: newLanes()}),
		refusals: rate.Sometimes{Interval: time.Minute},
		backlogs: rate.Sometimes{Interval: time.Minute},
		pending:  map[*part]*wait{},
		contests: map[contestKey]contest{},
	}
	q.metrics = newMetrics(options.Metrics, q.Stats)
	return q, nil
}

// Run writes until ctx ends, then flushes for up to five seconds. Call it once.
func (q *Queue) Run(ctx context.Context) error {
	q.later = workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[*entry]{Queue: q.work})
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for range workers {
		running.Go(func() { q.worker(writing) })
	}
	q.resync(ctx)
	q.flush()
	stopWriting()
	q.later.ShutDown()
	running.Wait()
	q.server.hangUp()
	return nil
}

// Recheck looks again at every value that is not stored yet. Call it when the answer
// of a Value's Allowed may have changed.
func (q *Queue) Recheck() {
	q.mu.Lock()
	parts := slices.Collect(maps.Keys(q.pending))
	for _, w := range q.pending {
		w.parked = false
	}
	q.mu.Unlock()
	for _, p := range parts {
		q.work.Add(p.entry)
	}
}

// resync looks again at every object, which repairs what a missed call of Observe or Recheck
// left. An object that is right costs a look at the cache and no request.
func (q *Queue) resync(ctx context.Context) {
	for wake.Sleep(ctx, resyncPeriod) {
		var entries []*entry
		q.mu.Lock()
		for _, kind := range q.kinds {
			entries = slices.AppendSeq(entries, maps.Values(kind.entries))
		}
		q.mu.Unlock()
		for batch := range slices.Chunk(entries, resyncBatch) {
			for _, e := range batch {
				q.work.Add(e)
			}
			if !wake.Sleep(ctx, resyncPause) {
				return
			}
		}
	}
}

func (q *Queue) worker(ctx context.Context) {
	// A worker pays before it takes an entry. Paying afterwards would let ordinary
	// work sit in the workers while urgent work waits behind it.
	for paid := false; ; {
		if !paid && q.budget.Wait(ctx) != nil {
			return
		}
		e, shutDown := q.work.Get()
		if shutDown {
			return
		}
		paid = true
		ordinary := e.isOrdinary()
		if q.places.take(e, ordinary) {
			paid = q.gate.pass(ctx) && !q.reconcile(ctx, e)
			for _, next := range q.places.release(e, ordinary) {
				q.work.Add(next)
			}
		}
		q.work.Done(e)
	}
}

// flush lifts pacing and waits until nothing that can be written is left.
func (q *Queue) flush() {
	q.flushing.Store(true)
	q.Recheck()
	for deadline := time.Now().Add(flushTimeout); q.workable() > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			q.log.Warn("stopping before all status is stored", "objects", q.workable())
			return
		}
	}
}

func (q *Queue) workable() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	count := 0
	for _, w := range q.pending {
		if !w.parked {
			count++
		}
	}
	return count
}

func (q *Queue) markPendingLocked(p *part, now time.Time) *wait {
	w := q.pending[p]
	if w == nil {
		w = &wait{since: now}
		q.pending[p] = w
	}
	w.parked = false
	return w
}

func (q *Queue) finishLocked(p *part) {
	delete(q.pending, p)
	p.entry.urgent[p.section].Store(false)
}
