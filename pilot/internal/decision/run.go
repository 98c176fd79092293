package decision

import (
	"context"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// inbox is the work that other goroutines have left for the core's.
type inbox struct {
	wake wake.Signal
	// stopped is closed when no more will be done.
	stopped chan struct{}
	// busySince is when the core began the piece of work that it is at, or zero while it is idle.
	busySince atomic.Time

	mu    sync.Mutex
	tasks []func()
}

func (in *inbox) add(task func()) {
	in.mu.Lock()
	in.tasks = append(in.tasks, task)
	in.mu.Unlock()
	in.wake.Raise()
}

func (in *inbox) take() (tasks []func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	tasks, in.tasks = in.tasks, nil
	return tasks
}

func (in *inbox) progress() { in.busySince.Store(time.Now()) }

// Stalled returns how long the core has been at one piece of work.
func (c *Core) Stalled() time.Duration {
	if since := c.inbox.busySince.Load(); !since.IsZero() {
		return time.Since(since)
	}
	return 0
}

// Wait blocks until the work that has been left so far is done, or Run has returned.
func (c *Core) Wait() {
	done := make(chan struct{})
	c.inbox.add(func() { close(done) })
	select {
	case <-done:
	case <-c.inbox.stopped:
	}
}

// Run decides until ctx ends, and then once more on the evidence that has come.
func (c *Core) Run(ctx context.Context) error {
	defer close(c.inbox.stopped)
	for pause := time.Duration(0); c.inbox.wake.Wait(ctx, pause); {
		pause = time.Hour
		if next := c.Step(); !next.IsZero() {
			pause = time.Until(next)
		}
	}
	c.Step()
	return nil
}

// Step does the work that is waiting or due, and returns when more falls due, or zero if none
// will. It is Run's loop body, so call it only while Run is not running.
func (c *Core) Step() (next time.Time) {
	defer c.inbox.busySince.Store(time.Time{})
	for tasks := c.inbox.take(); ; {
		for _, task := range tasks {
			c.inbox.progress()
			task()
		}
		now := time.Now()
		c.ringAlarms(now)
		changed := c.changed
		c.changed = nil
		for _, t := range changed {
			c.inbox.progress()
			if t.own != nil {
				t.own.marked = false
				c.evaluate(t, false)
			}
		}
		// Each of these may leave work for the one after it.
		next = api.Sooner(c.alarms.next, c.checkReach(now))
		next = api.Sooner(next, c.surveys.Advance(now))
		next = api.Sooner(next, c.peers.Advance(now))
		tasks = c.inbox.take()
		if len(tasks) == 0 && len(c.changed) == 0 {
			return next
		}
	}
}

// Changed says that a source has new evidence on a target.
func (c *Core) Changed(key api.Key) { c.inbox.add(func() { c.mark(key) }) }

// mark has a target evaluated, if this replica looks after it.
func (c *Core) mark(key api.Key) {
	if t := c.targets[key]; t != nil && t.own != nil && !t.own.marked {
		t.own.marked = true
		c.changed = append(c.changed, t)
	}
}
