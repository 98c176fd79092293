package gatewayapi

import (
	"maps"
	"time"

	"github.com/pilot-status/pilot-status/pkg/backoff"
)

const (
	// stormGap without a change ends a storm.
	stormGap = 5 * time.Second

	minStormPace = 5 * time.Second
	maxStormPace = 30 * time.Second
	firstQuiet   = 100 * time.Millisecond
	maxQuiet     = 3 * time.Second
)

// storms paces the Gateways and ListenerSets whose counts of routes keep changing. The evaluations, and so the writes,
// that a storm costs grow with the logarithm of its length and of its pauses.
type storms map[ref]*storm

type storm struct {
	// start and last are its first and latest changes.
	start, last time.Time
	// evaluated is when the object was last due, and due when it is next.
	evaluated, due time.Time
	// pauses counts the times that the storm seemed to be over.
	pauses int
	timer  *time.Timer
}

// changed arranges a call of evaluate: at once for a first change, at a slow pace while changes
// keep coming, and soon after the last.
func (all storms) changed(owner ref, evaluate func()) {
	now := time.Now()
	s := all[owner]
	if s == nil || s.isOver() {
		all[owner] = &storm{start: now, last: now, due: now, timer: time.AfterFunc(0, evaluate)}
		return
	}
	if !now.Before(s.due) {
		s.evaluated = s.due
	}
	if now.Sub(s.last) >= s.quiet() {
		s.pauses++
	}
	s.last = now
	pace := min(max(now.Sub(s.start)/2, minStormPace), maxStormPace)
	wait := min(s.evaluated.Add(pace).Sub(now), s.quiet())
	s.due = now.Add(wait)
	s.timer.Reset(wait)
}

func (all storms) forgetOver() {
	maps.DeleteFunc(all, func(_ ref, s *storm) bool { return s.isOver() })
}

func (s *storm) isOver() bool { return time.Since(s.last) > stormGap }

// quiet is how long after a change the storm seems to be over.
func (s *storm) quiet() time.Duration { return backoff.Delay(s.pauses+1, firstQuiet, maxQuiet) }
