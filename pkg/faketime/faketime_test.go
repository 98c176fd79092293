package faketime

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

// With -race and several processors, synctest.Test alone crashes on this.
func TestManyGoroutinesMaySetTimersThatAreDue(t *testing.T) {
	before := runtime.GOMAXPROCS(0)
	Test(t, func(t *testing.T) {
		start := time.Now()
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				timer := time.NewTimer(time.Hour)
				for range 20_000 {
					<-timer.C
					timer.Reset(0)
				}
			})
		}
		all.Wait()
		if got := time.Since(start); got != time.Hour {
			t.Errorf("%v passed, want an hour", got)
		}
	})
	if got := runtime.GOMAXPROCS(0); got != before {
		t.Errorf("later tests get %d processors, want %d", got, before)
	}
}
