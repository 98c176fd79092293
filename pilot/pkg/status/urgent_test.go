package status

import (
	"fmt"
	"testing"
	"time"
)

func TestAnErasedValueThatTurnsUrgentIsRepairedAheadOfOtherWork(t *testing.T) {
	inWorld(t, Options{QPS: 10}, func(_ *testing.T, w *world, p *Producer) {
		value := want(w.create("erased"), "Ours", "x")
		p.Set(nameOf("erased"), value)
		after(time.Minute)
		for i := range 300 {
			name := fmt.Sprint("ordinary", i)
			p.Set(nameOf(name), want(w.create(name), "Ours", "x"))
		}
		after(time.Second)
		w.setField("erased", "conditions", `[]`)
		value.Urgent = true
		p.Set(nameOf("erased"), value)
		after(5 * time.Second)
		w.expect("erased", "Ours", "x")
	})
}

func TestRepliesDoNotPileUpBehindABacklog(t *testing.T) {
	inWorld(t, Options{QPS: 10}, func(t *testing.T, w *world, p *Producer) {
		for i := range 300 {
			name := fmt.Sprint("flip", i)
			value := want(w.create(name), "Ours", "x")
			value.Urgent = true
			p.Set(nameOf(name), value)
		}
		after(10 * time.Second)
		w.queue.mu.Lock()
		defer w.queue.mu.Unlock()
		kept := 0
		for _, e := range w.kind.entries {
			if e.ahead != nil {
				kept++
			}
		}
		if kept > 2 || len(w.written()) < 90 {
			t.Errorf("%d replies are kept after %d writes", kept, len(w.written()))
		}
	})
}

func TestRereadingBehindAFrozenCacheDelaysNoUrgentWrite(t *testing.T) {
	inWorld(t, Options{}, func(_ *testing.T, w *world, p *Producer) {
		urgent := want(w.create("urgent"), "Ours", "x")
		urgent.Urgent = true
		values := map[string]Value{}
		for i := range 500 {
			values[fmt.Sprint("stored", i)] = want(w.create(fmt.Sprint("stored", i)), "Ours", "x")
		}
		w.with(func() { w.lagging = true })
		for name, value := range values {
			p.Set(nameOf(name), value)
		}
		after(5 * time.Second)
		w.with(func() { w.latency = time.Second })
		after(replyLifetime - 4*time.Second)
		p.Set(nameOf("urgent"), urgent)
		after(4 * time.Second)
		w.expect("urgent", "Ours", "x")
	})
}
