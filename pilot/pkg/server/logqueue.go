package server

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// logBacklog is how many lines may wait for the log. It is above what a large fleet logs
	// when all of it flips at once.
	logBacklog = 1 << 16
	// logFlush is how long Run waits for the last lines to be written.
	logFlush = 2 * time.Second
)

// logQueue writes log records on a goroutine of its own, which runs while there are any. A log
// that blocks, such as a full pipe on standard error, then costs lines and stops no work.
type logQueue struct {
	dropped prometheus.Counter

	mu      sync.Mutex
	waiting []func()
	// drained is closed when the goroutine ends, and nil while there is none.
	drained chan struct{}
}

func newLogQueue() *logQueue {
	return &logQueue{dropped: prometheus.NewCounter(prometheus.CounterOpts{
		Name: "pilot_status_log_lines_dropped_total",
		Help: "Log lines that were lost because the log was not being read.",
	})}
}

func (q *logQueue) add(write func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == logBacklog {
		q.dropped.Inc()
		return
	}
	q.waiting = append(q.waiting, write)
	if q.drained == nil {
		q.drained = make(chan struct{})
		go q.drain()
	}
}

func (q *logQueue) drain() {
	for write := q.next(); write != nil; write = q.next() {
		write()
	}
}

func (q *logQueue) next() (write func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		close(q.drained)
		q.waiting, q.drained = nil, nil
		return nil
	}
	write, q.waiting[0], q.waiting = q.waiting[0], nil, q.waiting[1:]
	return write
}

func (q *logQueue) flush() {
	q.mu.Lock()
	drained := q.drained
	q.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-time.After(logFlush):
		}
	}
}

// queued is a slog.Handler that hands its records to a logQueue.
type queued struct {
	slog.Handler
	queue *logQueue
}

func (q queued) Handle(ctx context.Context, record slog.Record) error {
	record = record.Clone()
	q.queue.add(func() { _ = q.Handler.Handle(ctx, record) }) // A logger has nobody to tell of an error.
	return nil
}

func (q queued) WithAttrs(attrs []slog.Attr) slog.Handler {
	return queued{q.Handler.WithAttrs(attrs), q.queue}
}

func (q queued) WithGroup(name string) slog.Handler {
	return queued{q.Handler.WithGroup(name), q.queue}
}
