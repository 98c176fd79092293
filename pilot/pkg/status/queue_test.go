package status

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/atomic"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

var errAway = errors.New("connection refused")

func inWorld(t *testing.T, options Options, test func(t *testing.T, w *world, p *Producer)) {
	t.Helper()
	faketime.Test(t, func(t *testing.T) {
		w := newWorld(t, options)
		defer w.stop()
		test(t, w, w.kind.NewProducer())
	})
}

func TestTheLastValueLandsAfterALongOutage(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world, p *Producer) {
		uid := w.create("a")
		w.failWith(errAway)
		for i := range 1000 {
			p.Set(nameOf("a"), want(uid, "Ours", strconv.Itoa(i)))
			after(time.Second)
		}
		if stats := w.queue.Stats(); stats.Pending != 1 || stats.Oldest[0].Problem != errAway.Error() {
			t.Errorf("stats = %+v, want one pending object with its problem", stats)
		}
		w.failWith(nil)
		after(maxPause + time.Second)
		w.expect("a", "Ours", "999")
		w.expectWrites(1)
	})
}

func TestABacklogDoesNotHammerAServerThatIsAway(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world, p *Producer) {
		w.failWith(errAway)
		for i := range 300 {
			p.Set(nameOf(strconv.Itoa(i)), want(w.create(strconv.Itoa(i)), "Ours", "x"))
		}
		after(time.Minute)
		if got, most := w.requested(), perScope*40; got > most {
			t.Errorf("%d requests in a minute, want at most %d", got, most)
		}
	})
}

func TestProducersShareOneWrite(t *testing.T) {
	inWorld(t, Options{}, func(_ *testing.T, w *world, p *Producer) {
		uid := w.create("a")
		w.failWith(errAway)
		p.Set(nameOf("a"), want(uid, "First", "1"))
		w.kind.NewProducer().Set(nameOf("a"), want(uid, "Second", "2"))
		after(time.Second)
		w.failWith(nil)
		after(time.Minute)
		w.expect("a", "First", "1")
		w.expect("a", "Second", "2")
		w.expectWrites(1)
	})
}

func TestARightValueIsNotWrittenInAnyOrderOrSpelling(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world, p *Producer) {
		uid := w.create("a")
		ours := `{"type":"Ours","status":"True","reason":"R","message":"m","observedGeneration":"1","lastProbeTime":"2020-01-01T00:00:00Z"}`
		w.setField("a", "conditions", `[`+ours+`,{"type":"Theirs"}]`)
		p.Set(nameOf("a"), Value{UID: uid, Merger: Conditions{Set: []Condition{
			{Type: "Ours", Status: "True", Reason: "R", Message: "m", ObservedGeneration: 1, LastProbeTime: time.Now()},
		}}})
		after(time.Second)
		w.setField("a", "conditions", `[{"type":"Theirs"},`+ours+`]`)
		after(time.Minute)
		if w.requested() != 0 || w.queue.Stats().Pending != 0 {
			t.Errorf("%d requests and %+v, want none of either", w.requested(), w.queue.Stats())
		}
	})
}

func TestForeignDataSurvivesAStaleAndLossyCache(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world, p *Producer) {
		w.retype = func(status []byte) []byte { return bytes.ReplaceAll(status, []byte(`:7`), []byte(`:"7"`)) }
		uid := w.create("a")
		theirs := `{"type":"Theirs","message":"a < b","observedGeneration":7}`
		w.setField("a", "conditions", `[`+theirs+`]`)
		w.with(func() { w.lagging = true })
		w.setField("a", "unknown", `{"kept":true}`)
		p.Set(nameOf("a"), want(uid, "Ours", "x"))
		after(time.Second)
		w.expect("a", "Ours", "x")
		w.expect("a", "Theirs", "a < b")
		if got := w.field("a", "conditions"); !strings.Contains(got, `"observedGeneration":7}`) || w.field("a", "unknown") != `{"kept":true}` {
			t.Errorf("foreign data changed: %s and %s", got, w.field("a", "unknown"))
		}
	})
}

func TestAQuickFlipBackIsNotLostToAStaleCache(t *testing.T) {
	inWorld(t, Options{}, func(_ *testing.T, w *world, p *Producer) {
		uid := w.create("a")
		p.Set(nameOf("a"), want(uid, "Ours", "up"))
		after(time.Minute)
		w.with(func() { w.lagging = true })
		for _, message := range []string{"down", "up"} {
			p.Set(nameOf("a"), want(uid, "Ours", message))
			after(2 * time.Second)
			w.expect("a", "Ours", message)
		}
	})
}

func TestAFlipBackIsNotLostAfterALostReply(t *testing.T) {
	inWorld(t, Options{}, func(_ *testing.T, w *world, p *Producer) {
		uid := w.create("a")
		p.Set(nameOf("a"), want(uid, "Ours", "up"))
		after(time.Minute)
		w.with(func() { w.lagging, w.loseReply = true, true })
		p.Set(nameOf("a"), want(uid, "Ours", "down"))
		after(10 * time.Millisecond)
		w.expect("a", "Ours", "down")
		w.with(func() { w.loseReply = false })
		p.Set(nameOf("a"), want(uid, "Ours", "up"))
		after(5 * time.Second)
		w.expect("a", "Ours", "up")
	})
}

func TestAnErasedValueIsRepairedAtOnceAndAFightBacksOff(t *testing.T) {
	var log bytes.Buffer
	inWorld(t, Options{Log: slog.New(slog.NewTextHandler(&log, nil))}, func(t *testing.T, w *world, p *Producer) {
		value := want(w.create("a"), "Ours", "x")
		p.Set(nameOf("a"), value)
		after(10 * time.Millisecond)
		w.setField("a", "conditions", `[]`)
		after(10 * time.Millisecond)
		w.expect("a", "Ours", "x")

		for range 1200 {
			w.setField("a", "conditions", `[]`)
			p.Set(nameOf("a"), value) // A producer that repeats itself gains nothing.
			after(100 * time.Millisecond)
		}
		repairs := testutil.ToFloat64(w.queue.metrics.repairs)
		if repairs < 5 || repairs > 12 || w.queue.Stats().Contested != 1 {
			t.Errorf("%v repairs in two minutes and %+v, want 5 to 12 and one contested", repairs, w.queue.Stats())
		}
		p.Set(nameOf("a"), want(value.UID, "Ours", "news"))
		after(DefaultPace + 10*time.Millisecond)
		w.expect("a", "Ours", "news")
	})
	if got := strings.Count(log.String(), "another writer"); got != 1 {
		t.Errorf("the fight was logged %d times, want once:\n%s", got, &log)
	}
}

func TestAValueNeverReachesAnotherObjectOrGeneration(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world, p *Producer) {
		reborn, edited := want(w.create("reborn"), "Ours", "x"), want(w.create("edited"), "Ours", "x")
		edited.Generation = 1
		w.with(func() { w.lagging = true })
		w.create("reborn")
		w.edit("edited", func(o *object) { o.Generation++ })
		p.Set(nameOf("reborn"), reborn)
		p.Set(nameOf("edited"), edited)
		p.Set(nameOf("never"), want("no-such-uid", "Ours", "x"))
		after(time.Minute)
		w.expectWrites(0)
		if got := w.tableSize(); got != 1 {
			t.Errorf("%d objects in the table, want only the edited one", got)
		}
	})
}

func TestACacheMissDoesNotProveDeletion(t *testing.T) {
	inWorld(t, Options{}, func(_ *testing.T, w *world, p *Producer) {
		w.with(func() { w.lagging = true })
		p.Set(nameOf("a"), want(w.create("a"), "Ours", "x"))
		after(time.Second)
		w.expect("a", "Ours", "x")
	})
}

func TestANotFoundFromAStartingServerLosesNothing(t *testing.T) {
	inWorld(t, Options{}, func(_ *testing.T, w *world, p *Producer) {
		w.failWith(apierrors.NewNotFound(schema.GroupResource{}, ""))
		p.Set(nameOf("a"), want(w.create("a"), "Ours", "x"))
		after(time.Minute)
		w.failWith(nil)
		after(time.Minute)
		w.expect("a", "Ours", "x")
	})
}

func TestOwnershipIsCheckedJustBeforeTheWrite(t *testing.T) {
	inWorld(t, Options{}, func(_ *testing.T, w *world, p *Producer) {
		owned := atomic.NewBool(true)
		value := want(w.create("a"), "Ours", "x")
		value.Allowed = func(metav1.Object) bool { return owned.Load() }
		w.failWith(errAway)
		p.Set(nameOf("a"), value)
		after(time.Minute)
		owned.Store(false)
		w.failWith(nil)
		after(time.Minute)
		w.expectWrites(0)
		owned.Store(true)
		w.queue.Recheck()
		after(time.Second)
		w.expect("a", "Ours", "x")
	})
}

func TestUrgentValuesGoFirstAndOthersKeepAShare(t *testing.T) {
	inWorld(t, Options{QPS: 10}, func(t *testing.T, w *world, p *Producer) {
		for _, lane := range []string{"ordinary", "urgent"} {
			for i := range 100 {
				name := fmt.Sprint(lane, i)
				value := want(w.create(name), "Ours", "x")
				value.Urgent = lane == "urgent"
				p.Set(nameOf(name), value)
			}
			after(time.Second)
		}
		start := len(w.written())
		after(8 * time.Second)
		writes := w.written()[start:]
		ordinary := len(slices.DeleteFunc(slices.Clone(writes), func(w write) bool { return strings.HasPrefix(w.name, "urgent") }))
		if len(writes) < 78 || len(writes) > 82 || ordinary < 9 || ordinary > 11 {
			t.Errorf("%d writes in 8 s at 10 a second, %d of them ordinary; want 80 and 10", len(writes), ordinary)
		}
	})
}

func TestABusyObjectIsPacedWithoutSlowingOthers(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world, p *Producer) {
		busy := w.create("busy")
		for i := range 1000 {
			p.Set(nameOf("busy"), want(busy, "Ours", strconv.Itoa(i)))
			after(10 * time.Millisecond)
		}
		if got := len(w.written()); got > 11 {
			t.Errorf("%d writes in ten seconds, want at most 11", got)
		}
		p.Set(nameOf("calm"), want(w.create("calm"), "Ours", "x"))
		after(w.latency)
		w.expect("calm", "Ours", "x")
		after(DefaultPace)
		w.expect("busy", "Ours", "999")
	})
}

func TestRetryAfterPausesEveryWrite(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world, p *Producer) {
		w.failWith(apierrors.NewTooManyRequests("slow down", 7))
		p.Set(nameOf("a"), want(w.create("a"), "Ours", "x"))
		after(time.Second)
		w.failWith(nil)
		p.Set(nameOf("b"), want(w.create("b"), "Ours", "x"))
		after(5 * time.Second)
		if got := w.requested(); got != 1 {
			t.Errorf("%d requests within Retry-After, want only the first", got)
		}
		after(2 * time.Second)
		w.expectWrites(2)
	})
}

func TestARefusedWriteIsReportedAndLandsOnceAllowed(t *testing.T) {
	var log bytes.Buffer
	inWorld(t, Options{Log: slog.New(slog.NewTextHandler(&log, nil))}, func(t *testing.T, w *world, p *Producer) {
		w.failWith(apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no patch for you")))
		for _, name := range []string{"a", "b", "c"} {
			p.Set(nameOf(name), want(w.create(name), "Ours", "x"))
		}
		after(50 * time.Second)
		if got := testutil.ToFloat64(w.queue.metrics.writes.WithLabelValues("things.example.com", "refused")); got < 3 || got > 20 {
			t.Errorf("%v refused writes, want a few for each object", got)
		}
		w.failWith(nil)
		after(maxRefusedRetry)
		w.expectWrites(3)
	})
	if got := strings.Count(log.String(), "no patch for you"); got != 1 {
		t.Errorf("the refusal was logged %d times, want once:\n%s", got, &log)
	}
}

func TestAnInvalidValueDoesNotKeepAnotherProducersOut(t *testing.T) {
	inWorld(t, Options{}, func(_ *testing.T, w *world, p *Producer) {
		uid := w.create("a")
		w.with(func() {
			w.fault = func(name string, patch []byte) error {
				if bytes.Contains(patch, []byte("bad")) {
					return apierrors.NewInvalid(schema.GroupKind{}, name, nil)
				}
				return nil
			}
		})
		p.Set(nameOf("a"), want(uid, "First", "bad"))
		after(time.Minute)
		w.kind.NewProducer().Set(nameOf("a"), want(uid, "Second", "good"))
		after(time.Second)
		w.expect("a", "Second", "good")
		p.Set(nameOf("a"), want(uid, "First", "mended"))
		after(DefaultPace + time.Second)
		w.expect("a", "First", "mended")
	})
}

func TestShutdownFlushesWhatWasPaced(t *testing.T) {
	inWorld(t, Options{}, func(_ *testing.T, w *world, p *Producer) {
		value := want(w.create("a"), "Ours", "first")
		p.Set(nameOf("a"), value)
		after(time.Second)
		value = want(value.UID, "Ours", "last")
		value.Pace = time.Hour
		p.Set(nameOf("a"), value)
		w.stop()
		w.expect("a", "Ours", "last")
	})
}

func TestShutdownGivesUpOnAServerThatIsAway(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world, p *Producer) {
		w.failWith(errAway)
		p.Set(nameOf("a"), want(w.create("a"), "Ours", "x"))
		start := time.Now()
		w.stop()
		if took := time.Since(start); took < flushTimeout || took > flushTimeout+time.Second {
			t.Errorf("stopping took %v, want about %v", took, flushTimeout)
		}
	})
}
