package kube

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api/nested"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// Worklist knows which subjects must be evaluated again. One goroutine evaluates them, and each
// evaluation declares the inputs that it reads, so a change reaches just the subjects that depend
// on it. An input is any comparable value. Only Wait blocks, and all is safe for concurrent use.
type Worklist[Subject comparable] struct {
	wake wake.Signal

	mu     sync.Mutex
	dirty  map[Subject]struct{}
	alarms map[Subject]*time.Timer
	// current is the subject that was last begun.
	current Subject
	readers map[any]map[Subject]struct{}
	reads   map[Subject][]any
}

// NewWorklist returns an empty Worklist.
func NewWorklist[Subject comparable]() *Worklist[Subject] {
	return &Worklist[Subject]{
		wake:    wake.NewSignal(),
		dirty:   map[Subject]struct{}{},
		alarms:  map[Subject]*time.Timer{},
		readers: map[any]map[Subject]struct{}{},
		reads:   map[Subject][]any{},
	}
}

// Mark asks for subjects to be evaluated. With none, it only wakes the worker.
func (w *Worklist[Subject]) Mark(subjects ...Subject) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, subject := range subjects {
		w.dirty[subject] = struct{}{}
	}
	w.wake.Raise()
}

// MarkAt marks a subject at a time, in place of any other that it was given. Zero means never.
func (w *Worklist[Subject]) MarkAt(subject Subject, at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if alarm := w.alarms[subject]; alarm != nil {
		alarm.Stop()
		delete(w.alarms, subject)
	}
	if !at.IsZero() {
		w.alarms[subject] = time.AfterFunc(time.Until(at), func() { w.Mark(subject) })
	}
}

// Touch marks the subjects whose last evaluation read input.
func (w *Worklist[Subject]) Touch(input any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if readers := w.readers[input]; len(readers) > 0 {
		maps.Copy(w.dirty, readers)
		w.wake.Raise()
	}
}

// Wait returns once something has been marked. It returns false if ctx has ended.
func (w *Worklist[Subject]) Wait(ctx context.Context) bool {
	select {
	case <-w.wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Take returns the marked subjects, in no order, and unmarks them.
func (w *Worklist[Subject]) Take() []Subject {
	w.mu.Lock()
	defer w.mu.Unlock()
	subjects := slices.Collect(maps.Keys(w.dirty))
	w.dirty = map[Subject]struct{}{}
	return subjects
}

// Begin starts an evaluation, and forgets what the last one of its subject read.
func (w *Worklist[Subject]) Begin(subject Subject) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.current = subject
	for _, input := range w.reads[subject] {
		nested.Delete(w.readers, input, subject)
	}
	delete(w.reads, subject)
}

// Read declares an input of the evaluation at hand. Call it before looking at the
// input: a change is then either seen or touches the subject.
func (w *Worklist[Subject]) Read(input any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, known := w.readers[input][w.current]; !known {
		nested.Put(w.readers, input, w.current, struct{}{})
		w.reads[w.current] = append(w.reads[w.current], input)
	}
}
