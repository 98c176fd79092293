package kube

import (
	"maps"
	"slices"
	"sync"

	"github.com/pilot-status/pilot-status/pkg/wake"
)

// Worklist knows which subjects must be evaluated again. An evaluation declares the
// inputs that it reads, so a change reaches just the subjects that depend on it. Its
// methods never block and are safe for concurrent use.
type Worklist[Subject, Input comparable] struct {
	wake wake.Signal

	mu      sync.Mutex
	dirty   map[Subject]struct{}
	readers map[Input]map[Subject]struct{}
	reads   map[Subject][]Input
}

// NewWorklist returns an empty Worklist.
func NewWorklist[Subject, Input comparable]() *Worklist[Subject, Input] {
	return &Worklist[Subject, Input]{
		wake:    wake.NewSignal(),
		dirty:   map[Subject]struct{}{},
		readers: map[Input]map[Subject]struct{}{},
		reads:   map[Subject][]Input{},
	}
}

// Mark asks for subjects to be evaluated. With none, it only wakes the worker.
func (w *Worklist[Subject, Input]) Mark(subjects ...Subject) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, subject := range subjects {
		w.dirty[subject] = struct{}{}
	}
	w.wake.Raise()
}

// Touch marks the subjects whose last evaluation read input.
func (w *Worklist[Subject, Input]) Touch(input Input) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if readers := w.readers[input]; len(readers) > 0 {
		maps.Copy(w.dirty, readers)
		w.wake.Raise()
	}
}

// Wake receives a value after something was marked.
func (w *Worklist[Subject, Input]) Wake() <-chan struct{} { return w.wake }

// Take returns the marked subjects, in no order, and unmarks them.
func (w *Worklist[Subject, Input]) Take() []Subject {
	w.mu.Lock()
	defer w.mu.Unlock()
	subjects := slices.Collect(maps.Keys(w.dirty))
	w.dirty = map[Subject]struct{}{}
	return subjects
}

// Begin starts an evaluation, and forgets what the last one read.
func (w *Worklist[Subject, Input]) Begin(subject Subject) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, input := range w.reads[subject] {
		removeFrom(w.readers, input, subject)
	}
	delete(w.reads, subject)
}

// Read declares an input of subject's evaluation. Call it before looking at the
// input: a change is then either seen or touches the subject.
func (w *Worklist[Subject, Input]) Read(subject Subject, input Input) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, known := w.readers[input][subject]; !known {
		addTo(w.readers, input, subject, struct{}{})
		w.reads[subject] = append(w.reads[subject], input)
	}
}
