package status

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.uber.org/atomic"
)

func TestAValueThatIsSetOnlyWhileItIsMissingBacksOffAllTheSame(t *testing.T) {
	for name, value := range map[string]Value{
		"label":      {Labels: map[string]*string{"ours": new("x")}},
		"annotation": {Annotations: map[string]*string{"ours": new("x")}},
		"condition":  want("", "Ours", "x"),
	} {
		t.Run(name, func(t *testing.T) {
			var log strings.Builder
			inWorld(t, Options{Log: slog.New(slog.NewTextHandler(&log, nil))}, func(t *testing.T, w *world, p *Producer) {
				value.UID, value.Urgent, value.Pace = w.create("a"), true, time.Nanosecond
				p.Set(nameOf("a"), value)
				for writes, end := 0, time.Now().Add(time.Minute); time.Now().Before(end); after(50 * time.Millisecond) {
					if len(w.written()) == writes {
						continue
					}
					writes++
					p.Forget(nameOf("a"))
					after(10 * time.Millisecond)
					w.edit("a", func(o *object) { o.Labels, o.Annotations = nil, nil })
					w.setField("a", "conditions", `[]`)
					p.Set(nameOf("a"), value)
				}
				if got, stats := len(w.written()), w.queue.Stats(); got < 5 || got > 10 || stats.Contested != 1 {
					t.Errorf("%d writes in a minute and %+v, want 5 to 10 and a contest", got, stats)
				}

				before := len(w.written())
				p.Set(nameOf("a"), Value{UID: value.UID, Labels: map[string]*string{"ours": new("news")}, Pace: time.Nanosecond})
				after(50 * time.Millisecond)
				w.expectWrites(before + 1)

				p.Forget(nameOf("a"))
				after(3 * resyncPeriod)
				if len(w.kind.entries) != 0 {
					t.Error("the queue still has a row for an object of which nothing is wanted")
				}
			})
			if !strings.Contains(log.String(), "another writer keeps changing") {
				t.Errorf("the log has no warning: %q", log.String())
			}
		})
	}
}

func TestAValueThatIsOverwrittenAgainAndAgainYieldsForAWhile(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world, p *Producer) {
		uid := w.create("a")
		var yields atomic.Int64
		set := func(message string) {
			value := want(uid, "Ours", message)
			value.Yield = func() { yields.Add(1) }
			p.Set(nameOf("a"), value)
			after(2 * time.Second)
		}
		overwrite := func(gap time.Duration) {
			for range maxOverwrites {
				w.setField("a", "conditions", `[]`)
				after(gap)
			}
		}
		expect := func(message string, yielded int, calls int64) {
			t.Helper()
			w.expect("a", "Health", "up")
			w.expect("a", "Ours", message)
			if stats := w.queue.Stats(); stats.Yielded != yielded || yields.Load() != calls {
				t.Fatalf("%+v after %d yields, want %d yielded after %d", stats, yields.Load(), yielded, calls)
			}
		}
		w.kind.NewProducer().Set(nameOf("a"), want(uid, "Health", "up"))
		set("x")
		overwrite(2 * overwriteGap)
		expect("x", 0, 0)

		after(time.Hour)
		overwrite(2 * time.Second)
		set("x")
		after(yieldTime - time.Minute)
		expect("", 1, 1)
		after(time.Minute + resyncPeriod)
		expect("x", 0, 1)

		after(time.Hour)
		overwrite(2 * time.Second)
		expect("", 1, 2)
		set("news")
		expect("news", 0, 2)
		overwrite(2 * time.Second)
		p.Forget(nameOf("a"))
		if after(time.Second); len(w.queue.contests) != 0 {
			t.Errorf("%d contests are left of a value that is forgotten", len(w.queue.contests))
		}
	})
}
