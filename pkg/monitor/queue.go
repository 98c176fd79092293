package monitor

// queue is a heap of targets, the soonest due on top. A target is in at most one.
type queue[K comparable] []*target[K]

func (q queue[K]) Len() int           { return len(q) }
func (q queue[K]) Less(i, j int) bool { return q[i].due.Before(q[j].due) }

func (q queue[K]) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index = i
	q[j].index = j
}

func (q *queue[K]) Push(item any) {
	t, _ := item.(*target[K])
	t.queue = q
	t.index = len(*q)
	*q = append(*q, t)
}

func (q *queue[K]) Pop() any {
	last := len(*q) - 1
	t := (*q)[last]
	t.queue = nil
	(*q)[last] = nil
	*q = (*q)[:last]
	return t
}

// top returns the target that is due soonest. There must be one.
func (q queue[K]) top() *target[K] { return q[0] }
