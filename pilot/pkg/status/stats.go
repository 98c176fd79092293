package status

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// maxListed bounds Stats.Oldest.
const maxListed = 100

// Stats describe the work that a Queue has not finished.
type Stats struct {
	// Pending counts the objects whose wanted status is not known to be stored.
	Pending int `json:"pending"`
	// Contested counts those of them that another writer keeps changing.
	Contested int `json:"contested"`
	// Stuck counts those of them that wait for something other than their turn: their last write
	// failed, they are contested, or a value is not allowed.
	Stuck int `json:"stuck"`
	// Yielded counts the values that are left to another writer. They are not pending.
	Yielded int `json:"yielded"`
	// PausedFor is how long writes will yet wait for the API server.
	PausedFor time.Duration `json:"pausedFor"`
	// Oldest lists up to 100 pending objects, the longest waiting first.
	Oldest []Pending `json:"oldest"`
}

// Pending is an object that waits for a write.
type Pending struct {
	Resource  string    `json:"resource"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	Since     time.Time `json:"since"`
	// Problem is the error of the last attempt, if one has failed.
	Problem string `json:"problem,omitempty"`
}

// Stats returns the queue's present state.
func (q *Queue) Stats() Stats {
	stats := Stats{PausedFor: max(q.gate.remaining(), 0), Oldest: []Pending{}}
	q.mu.Lock()
	defer q.mu.Unlock()
	for p, w := range q.pending {
		e := p.entry
		// An object counts once, by its status if that waits too.
		if p.section != statusSection && q.pending[e.parts[statusSection]] != nil {
			continue
		}
		stats.Pending++
		if w.contested {
			stats.Contested++
		}
		if w.contested || w.parked || w.problem != "" {
			stats.Stuck++
		}
		stats.list(Pending{e.kind.label, e.name.Namespace, e.name.Name, w.since, w.problem})
	}
	for _, c := range q.contests {
		if !c.until.IsZero() {
			stats.Yielded++
		}
	}
	return stats
}

// list adds an object to Oldest if it is among them.
func (s *Stats) list(p Pending) {
	if len(s.Oldest) == maxListed && !p.Since.Before(s.Oldest[maxListed-1].Since) {
		return
	}
	at, _ := slices.BinarySearchFunc(s.Oldest, p.Since, func(other Pending, since time.Time) int { return other.Since.Compare(since) })
	s.Oldest = slices.Insert(s.Oldest, at, p)
	s.Oldest = s.Oldest[:min(len(s.Oldest), maxListed)]
}

type metrics struct {
	writes, repairs *prometheus.CounterVec
	delay           prometheus.Histogram
}

func newMetrics(registerer prometheus.Registerer, stats func() Stats) metrics {
	factory := promauto.With(registerer)
	gauge := func(name, help string, read func(Stats) float64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return read(stats()) })
	}
	gauge("pilot_status_queue_depth", "Objects whose wanted status is not stored yet.", func(s Stats) float64 { return float64(s.Pending) })
	gauge("pilot_status_queue_contested", "Waiting objects that another writer keeps changing.", func(s Stats) float64 { return float64(s.Contested) })
	gauge("pilot_status_queue_oldest_seconds", "How long the oldest of them has waited.", func(s Stats) float64 {
		if len(s.Oldest) == 0 {
			return 0
		}
		return time.Since(s.Oldest[0].Since).Seconds()
	})
	return metrics{
		writes: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "pilot_status_writes_total",
			Help: "Writes of status, labels and annotations, by how they ended.",
		}, []string{"resource", "outcome"}),
		repairs: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "pilot_status_repairs_total",
			Help: "Writes that put back a value which another writer had removed or changed.",
		}, []string{"resource"}),
		delay: factory.NewHistogram(prometheus.HistogramOpts{
			Name:    "pilot_status_change_to_stored_seconds",
			Help:    "Time from a new wanted value until it is stored.",
			Buckets: prometheus.ExponentialBuckets(0.002, 2, 16),
		}),
	}
}
