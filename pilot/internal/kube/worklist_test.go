package kube

import (
	"slices"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

func TestAChangeReachesOnlyTheSubjectsThatLastReadIt(t *testing.T) {
	w := NewWorklist[string]()
	for subject, input := range map[string]int{"a": 1, "b": 1, "c": 2} {
		w.Begin(subject)
		w.Read(input)
	}
	w.Begin("b")
	w.Read(2)
	w.Touch(1)
	w.Touch(1)
	w.Wait(t.Context())
	if got := w.Take(); !slices.Equal(got, []string{"a"}) {
		t.Errorf("input 1 reached %v", got)
	}
	for _, subject := range []string{"a", "b", "c"} {
		w.Begin(subject)
	}
	if w.Touch(2); len(w.Take())+len(w.readers)+len(w.reads) > 0 {
		t.Errorf("subjects that read nothing are remembered: %v", w.reads)
	}
}

func TestOnlyTheLastTimeThatASubjectWasGivenCounts(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		w, start := NewWorklist[string](), time.Now()
		w.MarkAt("later", start.Add(time.Second))
		w.MarkAt("later", start.Add(time.Minute))
		w.MarkAt("never", start.Add(time.Second))
		w.MarkAt("never", time.Time{})
		w.Wait(t.Context())
		if got := w.Take(); !slices.Equal(got, []string{"later"}) || time.Since(start) != time.Minute {
			t.Errorf("got %v after %s", got, time.Since(start))
		}
	})
}
