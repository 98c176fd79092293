package status

import "container/list"

// ordinaryShare gives ordinary work one write in this many while urgent work waits.
const ordinaryShare = 8

// lanes orders the work queue: urgent entries first, without starving the rest.
// The work queue serialises all calls.
type lanes struct {
	urgent, ordinary list.List
	// replies has the entries that await the cache. They go first, since as a rule that takes no
	// request, and behind a long backlog their replies would pile up in memory.
	replies list.List
	// promotable finds the entries in the ordinary lane.
	promotable map[*entry]*list.Element
	turn       int
}

func newLanes() *lanes { return &lanes{promotable: map[*entry]*list.Element{}} }

func (l *lanes) Len() int { return l.replies.Len() + l.urgent.Len() + l.ordinary.Len() }

func (l *lanes) Push(e *entry) {
	switch {
	case e.awaitsCache():
		l.replies.PushBack(e)
	case e.isUrgent():
		l.urgent.PushBack(e)
	default:
		l.promotable[e] = l.ordinary.PushBack(e)
	}
}

// Touch moves a waiting entry that has become urgent.
func (l *lanes) Touch(e *entry) {
	if element, ok := l.promotable[e]; ok && e.isUrgent() {
		delete(l.promotable, e)
		l.urgent.PushBack(l.ordinary.Remove(element))
	}
}

func (l *lanes) Pop() *entry { return l.pop(true) }

// pop returns the next entry, or nil if all are ordinary and those must wait.
func (l *lanes) pop(ordinaryToo bool) *entry {
	if l.replies.Len() > 0 {
		e, _ := l.replies.Remove(l.replies.Front()).(*entry)
		return e
	}
	l.turn++
	lane := &l.urgent
	if ordinaryToo && l.ordinary.Len() > 0 && (l.urgent.Len() == 0 || l.turn%ordinaryShare == 0) {
		lane = &l.ordinary
	}
	if lane.Len() == 0 {
		return nil
	}
	e, _ := lane.Remove(lane.Front()).(*entry)
	delete(l.promotable, e)
	return e
}
