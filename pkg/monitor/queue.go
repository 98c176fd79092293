package monitor

import "time"

// queue is a heap of targets, the soonest due on top. A target is in at most one.
type queue[K comparable] []queued[K]

// queued holds the order beside the target, so that comparing two reads no other memory.
type queued[K comparable] struct {
	// due is the target's, as the time since Monitor.epoch.
	due    time.Duration
	target *target[K]
}

func (q queue[K]) Len() int           { return len(q) }
func (q queue[K]) Less(i, j int) bool { return q[i].due < q[j].due }

func (q queue[K]) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].target.index, q[j].target.index = int32(i), int32(j)
}

func (q *queue[K]) Push(item any) {
	t, _ := item.(*target[K])
	t.queue, t.index = q, int32(len(*q))
	*q = append(*q, queued[K]{t.due, t})
}

func (q *queue[K]) Pop() any {
	last := len(*q) - 1
	t := (*q)[last].target
	(*q)[last], *q, t.queue = queued[K]{}, (*q)[:last], nil
	return t
}

// top returns the target that is due soonest. There must be one.
func (q queue[K]) top() *target[K] { return q[0].target }

// hasDueBy reports whether any target is due by the given time.
func (q queue[K]) hasDueBy(when time.Duration) bool { return len(q) > 0 && q[0].due <= when }
