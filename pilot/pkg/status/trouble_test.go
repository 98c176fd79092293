package status

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestObjectsThatKeepFailingDelayNoOtherAndRecoverTogether(t *testing.T) {
	for name, trouble := range map[string]error{
		"503":     apierrors.NewServiceUnavailable("its own server is down"),
		"500":     apierrors.NewInternalError(errors.New("its webhook is down")),
		"429":     apierrors.NewTooManyRequests("busy", 1),
		"403":     apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("not here")),
		"reset":   errors.New("stream error"),
		"timeout": context.DeadlineExceeded,
	} {
		for _, count := range []int{2, 200} {
			t.Run(fmt.Sprint(name, "/", count), func(t *testing.T) {
				inWorld(t, Options{}, func(t *testing.T, w *world, p *Producer) {
					w.with(func() {
						w.fault = func(name string, _ []byte) error {
							if strings.HasPrefix(name, "bad") {
								return trouble
							}
							return nil
						}
					})
					for i := range count {
						name := fmt.Sprint("bad", i)
						p.Set(nameOf(name), want(w.create(name), "Ours", "x"))
					}
					after(time.Minute)
					if concernsAll(trouble) {
						// Only another object's write can tell these from the API server's own trouble.
						p.Set(nameOf("first"), want(w.create("first"), "Ours", "x"))
						after(30 * time.Second)
					}
					asked := w.requested()
					for i := range 20 {
						p.Set(nameOf(strconv.Itoa(i)), want(w.create(strconv.Itoa(i)), "Ours", "x"))
						after(10 * time.Millisecond)
						w.expect(strconv.Itoa(i), "Ours", "x")
						after(990 * time.Millisecond)
					}
					if got, most := w.requested()-asked, 20+2*22*min(count, backlogQPS); got > most {
						t.Errorf("%d requests in 20 s, want at most %d", got, most)
					}
					if stats := w.queue.Stats(); stats.Stuck != count || stats.Pending != count || len(stats.Oldest) != min(count, maxListed) {
						t.Errorf("%d of %d objects are stuck and %d listed, want all %d", stats.Stuck, stats.Pending, len(stats.Oldest), count)
					}
					w.failWith(nil)
					after(classify(trouble).delay(100) + time.Second)
					if stats := w.queue.Stats(); stats.Pending != 0 {
						t.Errorf("%d objects still wait after the trouble", stats.Pending)
					}
				})
			})
		}
	}
}

// perScope is how many workers one namespace gets while no other wants any.
const perScope = workers / 2

func TestSeveralNamespacesWhoseWritesHangDelayNoOther(t *testing.T) {
	inWorld(t, Options{}, func(_ *testing.T, w *world, p *Producer) {
		for i := range 4 * workers {
			name := fmt.Sprintf("hanging-%c%d", 'a'+i/workers, i)
			p.Set(nameOf(name), want(w.create(name), "Ours", "x"))
		}
		after(time.Second)
		p.Set(nameOf("well"), want(w.create("well"), "Ours", "x"))
		after(w.latency)
		w.expect("well", "Ours", "x")
	})
}

func TestOrdinaryWritesThatHangLeaveRoomForTheirNamespacesFlips(t *testing.T) {
	for name, namespaces := range map[string][]string{
		"alone":       {"hanging-a"},
		"with others": {"hanging-a", "hanging-b", "hanging-c"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, Options{}, func(_ *testing.T, w *world, p *Producer) {
				for _, namespace := range namespaces {
					for i := range 4 * workers {
						name := fmt.Sprint(namespace, i)
						p.Set(nameOf(name), want(w.create(name), "Ours", "x"))
					}
					after(time.Second)
				}
				const flipping = "hanging-a1000"
				flip := want(w.create(flipping), "Ours", "x")
				flip.Urgent = true
				p.Set(nameOf(flipping), flip)
				after(requestTimeout) // Its own request is as slow as the others.
				w.expect(flipping, "Ours", "x")
			})
		})
	}
}

func TestANamespaceWhoseWritesHangDelaysNoOther(t *testing.T) {
	inWorld(t, Options{}, func(t *testing.T, w *world, p *Producer) {
		const count = 10 * perScope
		for i := range count {
			name := fmt.Sprint("hanging", i)
			value := want(w.create(name), "Ours", "x")
			value.Urgent = i >= count-perScope
			p.Set(nameOf(name), value)
			after(time.Millisecond)
		}
		for i := range 2 * requestTimeout / time.Second {
			name := fmt.Sprint(int(i))
			p.Set(nameOf(name), want(w.create(name), "Ours", "x"))
			after(w.latency)
			w.expect(name, "Ours", "x")
			after(time.Second)
		}
		w.expect(fmt.Sprint("hanging", count-perScope), "Ours", "x")
		after(9 * requestTimeout) // Ordinary work gets 29 places of the 32.
		if pending := w.queue.Stats().Pending; pending != 0 {
			t.Errorf("%d objects still wait after eleven rounds", pending)
		}
	})
}

// backUp returns what restores the present objects and version.
func (w *world) backUp() (restore func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	objects, version := maps.Clone(w.objects), w.version
	return func() { w.objects, w.version = objects, version }
}

func TestAValueIsStoredAgainAfterARestore(t *testing.T) {
	for name, happen := range map[string]func(w *world, write, restore func()){
		"the cache follows": func(w *world, write, restore func()) {
			write()
			w.with(restore)
		},
		"the cache never saw the write": func(w *world, write, restore func()) {
			w.with(func() { w.lagging = true })
			write()
			w.with(restore)
			w.with(func() { w.lagging = false })
		},
		"the cache stays in the future": func(w *world, write, restore func()) {
			w.setField("a", "lost", `1`)
			w.setField("a", "lost", `2`)
			w.with(func() { w.lagging = true })
			w.with(restore)
			write()
		},
		"the version is given out again": func(w *world, write, restore func()) {
			write()
			w.with(func() { w.lagging = true })
			w.with(restore)
			w.setField("a", "other", `1`)
			w.with(func() { w.lagging = false })
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, Options{}, func(_ *testing.T, w *world, p *Producer) {
				uid := w.create("a")
				p.Set(nameOf("a"), want(uid, "Ours", "up"))
				after(2 * time.Second)
				happen(w, func() {
					p.Set(nameOf("a"), want(uid, "Ours", "down"))
					after(time.Second)
				}, w.backUp())
				after(replyLifetime)
				w.expect("a", "Ours", "down")
			})
		})
	}
}

func TestAMissedChangeIsRepairedWithinAMinute(t *testing.T) {
	inWorld(t, Options{}, func(_ *testing.T, w *world, p *Producer) {
		p.Set(nameOf("a"), want(w.create("a"), "Ours", "x"))
		after(time.Hour)
		w.mu.Lock()
		w.storeLocked(object{ObjectMeta: w.objects["a"].ObjectMeta})
		w.cache = maps.Clone(w.objects)
		w.mu.Unlock()
		after(resyncPeriod + time.Second)
		w.expect("a", "Ours", "x")
		if w.requested() != 2 {
			w.t.Fatalf("%d requests, want the write and its repair", w.requested())
		}
	})
}
