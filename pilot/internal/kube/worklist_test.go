package kube

import (
	"slices"
	"testing"
)

func TestAChangeReachesOnlyTheSubjectsThatLastReadIt(t *testing.T) {
	w := NewWorklist[string, int]()
	w.Read("a", 1)
	w.Read("b", 1)
	w.Read("c", 2)
	w.Begin("b")
	w.Read("b", 2)
	w.Touch(1)
	w.Touch(1)
	<-w.Wake()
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
