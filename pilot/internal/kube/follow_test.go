package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

type thing = corev1.ConfigMap

// things is a cache on an API server in memory. It must live in a synctest bubble.
type things struct {
	*Cache[*thing]
	t *testing.T

	mu  sync.Mutex
	log bytes.Buffer
	// history has every change. Its length is the server's version.
	history []*thing
	// listErr and watchErr, while set, are the server's answers.
	listErr, watchErr error
	// pagesFail makes a list fail unless it asks for one object.
	pagesFail bool
	// Watches that were opened before these times deliver nothing, or have ended.
	stalledBefore, cutBefore time.Time
	streams                  bool
	// slowness is how long it takes to open a watch.
	slowness time.Duration
	// discovered is the one resource that discovery lists.
	discovered     string
	readyz         int
	lists, watches int
}

// Write takes the cache's log.
func (th *things) Write(line []byte) (int, error) {
	th.mu.Lock()
	defer th.mu.Unlock()
	return th.log.Write(line)
}

func (th *things) logged() string {
	th.mu.Lock()
	defer th.mu.Unlock()
	return th.log.String()
}

func watchThings(t *testing.T, prepare func(*things)) *things {
	th := &things{t: t, discovered: "things", readyz: http.StatusOK, history: []*thing{{}}}
	prepare(th)
	c, err := New(&rest.Config{Host: "127.0.0.1:1", Transport: th}, nil, slog.New(slog.NewTextHandler(th, nil)))
	if err != nil {
		t.Fatal(err)
	}
	th.Cache = Watch(c, Source[*thing, *thing]{
		Resource: schema.GroupVersionResource{Version: "v1", Resource: "things"},
		Required: true,
		Trim:     Whole[*thing],
	})
	th.followers[""].source = &cache.ListWatch{ListWithContextFunc: th.list, WatchFuncWithContext: th.watch}
	go func() { _ = c.Run(t.Context()) }()
	synctest.Wait()
	return th
}

// eachServer runs a test on a server that can stream a list, and on one that cannot.
func eachServer(t *testing.T, test func(*testing.T, *things)) {
	for _, streams := range []bool{true, false} {
		t.Run(fmt.Sprint("streams=", streams), func(t *testing.T) {
			faketime.Test(t, func(t *testing.T) { test(t, watchThings(t, func(th *things) { th.streams = streams })) })
		})
	}
}

func (th *things) with(change func()) {
	th.mu.Lock()
	defer th.mu.Unlock()
	change()
}

func (th *things) RoundTrip(request *http.Request) (*http.Response, error) {
	th.mu.Lock()
	defer th.mu.Unlock()
	code, body := http.StatusOK, `{}`
	if request.URL.Path == "/readyz" {
		code = th.readyz
	} else {
		body = `{"resources": [{"name": "` + th.discovered + `"}]}`
	}
	return &http.Response{StatusCode: code, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func (th *things) presentLocked() []*thing {
	byName := map[string]*thing{}
	for _, object := range th.history[1:] {
		byName[object.Name] = object.DeepCopy()
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *thing) int { return strings.Compare(a.Name, b.Name) })
}

func (th *things) list(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
	th.mu.Lock()
	defer th.mu.Unlock()
	th.lists++
	page := &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(len(th.history))}}
	for _, object := range th.presentLocked() {
		if len(page.Items) == int(options.Limit) {
			page.Continue = object.Name
			break
		}
		if object.Name >= options.Continue {
			page.Items = append(page.Items, *object)
		}
	}
	if th.pagesFail && options.Limit != 1 {
		return nil, errors.New("the list is too large")
	}
	return page, th.listErr
}

func (th *things) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	var slowness time.Duration
	th.with(func() { slowness = th.slowness })
	select {
	case <-time.After(slowness):
	case <-ctx.Done():
	}
	th.mu.Lock()
	defer th.mu.Unlock()
	th.watches++
	if errors.Is(th.watchErr, io.EOF) {
		return watch.NewEmptyWatch(), nil // As client-go does.
	}
	if th.watchErr != nil {
		return nil, th.watchErr
	}
	opened, events := time.Now(), make(chan watch.Event, 1000)
	version, _ := strconv.Atoi(options.ResourceVersion)
	if options.SendInitialEvents != nil {
		if !th.streams {
			return nil, apierrors.NewBadRequest("cannot stream")
		}
		for _, object := range th.presentLocked() {
			events <- watch.Event{Type: watch.Added, Object: object}
		}
		events <- watch.Event{Type: watch.Bookmark, Object: &thing{ObjectMeta: metav1.ObjectMeta{
			ResourceVersion: strconv.Itoa(len(th.history)), Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
		}}}
		return watch.NewProxyWatcher(events), nil
	}
	go func() {
		defer close(events)
		for open := true; open; {
			select {
			case <-time.After(100 * time.Millisecond):
			case <-ctx.Done():
				return
			}
			th.with(func() {
				if opened.Before(th.stalledBefore) {
					return
				}
				open = !opened.Before(th.cutBefore) && time.Since(opened) < time.Duration(*options.TimeoutSeconds)*time.Second
				for ; open && version < len(th.history); version++ {
					events <- watch.Event{Type: watch.Modified, Object: th.history[version].DeepCopy()}
				}
			})
		}
	}()
	return watch.NewProxyWatcher(events), nil
}

func (th *things) store(names ...string) {
	th.with(func() {
		for _, name := range names {
			th.history = append(th.history, &thing{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: strconv.Itoa(len(th.history) + 1)}})
		}
	})
}

// fail breaks the open watches, and has the server give these answers from now on.
func (th *things) fail(listErr, watchErr error) {
	th.with(func() { th.listErr, th.watchErr, th.cutBefore = listErr, watchErr, time.Now().Add(1) })
}

func TestAResourceThatComesOnAndCannotBeListedIsStale(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		th := watchThings(t, func(th *things) {
			th.listErr, th.discovered = apierrors.NewNotFound(schema.GroupResource{}, ""), "others"
		})
		th.after(time.Second, Off)
		th.with(func() { th.listErr, th.pagesFail = nil, true })
		if th.after(time.Minute, Loading); th.cluster.Stale() == nil {
			t.Error("the view is not stale")
		}
		th.with(func() { th.pagesFail = false })
		if th.after(2*time.Minute, Live); th.cluster.Stale() != nil {
			t.Error("the view is still stale")
		}
	})
}

func (th *things) after(d time.Duration, state State, want ...string) {
	th.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	var got []string
	for _, object := range th.List("") {
		got = append(got, object.Name)
	}
	if slices.Sort(got); !slices.Equal(got, want) || th.State() != state {
		th.t.Fatalf("%v are cached in state %d, want %v in state %d", got, th.State(), want, state)
	}
}

func (th *things) expectStale(want bool) {
	th.t.Helper()
	if view, gauge := th.cluster.Stale(), testutil.ToFloat64(th.cluster.metrics.stale); (view != nil) != want || (gauge == 1) != want {
		th.t.Fatalf("the stale view is %v and its gauge %v, want stale to be %v", view, gauge, want)
	}
}

func TestAListOrAWatchThatIsRefusedShowsUntilItIsGranted(t *testing.T) {
	refusal := apierrors.NewForbidden(schema.GroupResource{Resource: "things"}, "", errors.New("no rule allows it"))
	eachServer(t, func(t *testing.T, th *things) {
		for _, c := range []struct {
			list, watch error
			namespaces  int
		}{{nil, nil, 0}, {nil, refusal, 1}, {nil, nil, 0}, {refusal, refusal, 1}, {nil, nil, 0}, {syscall.ECONNREFUSED, syscall.ECONNREFUSED, 0}} {
			th.with(func() {
				th.listErr = c.list
				th.watchErr = c.watch
			})
			time.Sleep(time.Minute)
			if got := th.cluster.Forbidden()["things"].Len(); got != c.namespaces {
				t.Errorf("when a list gives %v and a watch %v, it is forbidden in %d namespaces, want %d", c.list, c.watch, got, c.namespaces)
			}
		}
	})
}

func TestAQuietClusterIsNeverListedAgain(t *testing.T) {
	eachServer(t, func(t *testing.T, th *things) {
		th.store("a")
		th.with(func() { th.lists, th.watches = 0, 0 })
		th.after(10*time.Minute, Live, "a")
		if th.lists != 0 || th.watches > 30 || th.logged() != "" {
			t.Errorf("%d lists and %d watches in ten minutes, want none and 30; the log has:\n%s", th.lists, th.watches, th.logged())
		}
	})
}

func TestAStalledWatchIsNoticedAndRelisted(t *testing.T) {
	eachServer(t, func(t *testing.T, th *things) {
		th.with(func() { th.stalledBefore = time.Now().Add(1) })
		th.store("drain")
		th.after(32*time.Second, Live, "drain")
		th.after(3*time.Second, Live, "drain")
		th.expectStale(false)
		for _, line := range []string{"a watch has stalled", "is stale", "is current again"} {
			if strings.Count(th.logged(), line) != 1 {
				t.Errorf("want %q once in the log:\n%s", line, th.logged())
			}
		}
	})
}

func TestWhileEveryWatchStallsTheViewIsStaleAndListsKeepItNear(t *testing.T) {
	eachServer(t, func(t *testing.T, th *things) {
		th.with(func() { th.stalledBefore = time.Now().Add(10 * time.Minute) })
		var names []string
		for i := range 10 {
			names = append(names, strconv.Itoa(i))
			th.store(names[i])
			th.after(45*time.Second, Live, names...)
			th.expectStale(true)
		}
		if relists := testutil.ToFloat64(th.cluster.metrics.relists); relists > 15 || strings.Contains(th.logged(), "current again") {
			t.Errorf("%v lists in 450 s, want at most 15 and no recovery:\n%s", relists, th.logged())
		}
		th.after(4*time.Minute, Live, names...)
		th.expectStale(false)
	})
}

func TestARestoreIsFollowed(t *testing.T) {
	for name, test := range map[string]struct {
		away  time.Duration
		later []string
	}{
		"to an older version, with no outage seen": {0, []string{"new"}},
		"and is past our version when we ask":      {2 * time.Second, []string{"new", "kept", "kept", "kept", "kept"}},
	} {
		t.Run(name, func(t *testing.T) {
			eachServer(t, func(_ *testing.T, th *things) {
				th.store("kept", "lost", "lost", "lost")
				th.after(5*time.Second, Live, "kept", "lost")
				th.fail(syscall.ECONNREFUSED, syscall.ECONNREFUSED)
				time.Sleep(test.away)
				th.with(func() { th.history = th.history[:2] })
				th.store(test.later...)
				th.fail(nil, nil)
				th.after(2*time.Second, Live, "kept", "new")
			})
		})
	}
}

// A proxy or client-go's retries can keep an outage from showing as an error.
func TestARestoreIsFollowedThoughNoRequestShowsTheOutage(t *testing.T) {
	busy := apierrors.NewTooManyRequests("busy", 0)
	for name, hide := range map[string]func(*things, time.Duration){
		"throttled": func(th *things, _ time.Duration) { th.fail(busy, busy) },
		"waiting": func(th *things, away time.Duration) {
			th.with(func() { th.slowness = away + time.Second })
			th.fail(nil, nil)
		},
	} {
		for _, away := range []time.Duration{1500 * time.Millisecond, 7 * time.Second} {
			t.Run(fmt.Sprint(name, " for ", away), func(t *testing.T) {
				eachServer(t, func(_ *testing.T, th *things) {
					th.store("kept", "lost", "lost")
					th.after(5*time.Second, Live, "kept", "lost")
					hide(th, away)
					time.Sleep(away)
					th.with(func() { th.history, th.slowness = th.history[:2], 0 })
					th.store("new", "kept", "kept")
					th.fail(nil, nil)
					th.after(10*time.Second, Live, "kept", "new")
				})
			})
		}
	}
}

func TestARestoreIsFollowedThoughTheProcessWasPausedThroughIt(t *testing.T) {
	eachServer(t, func(_ *testing.T, th *things) {
		th.store("kept", "lost", "lost")
		th.after(5500*time.Millisecond, Live, "kept", "lost")
		th.cluster.mu.Lock()
		th.cluster.ranAt = th.cluster.ranAt.Add(-5 * time.Second)
		th.cluster.mu.Unlock()
		th.with(func() { th.history = th.history[:2] })
		th.store("new", "kept", "kept")
		th.fail(nil, nil)
		th.after(5*time.Second, Live, "kept", "new")
	})
}

func TestASlowServerIsListedOnlyOnceItIsPromptAgain(t *testing.T) {
	eachServer(t, func(t *testing.T, th *things) {
		th.with(func() { th.slowness = 6 * time.Second })
		th.store("a")
		th.after(5*time.Minute, Live, "a")
		during := testutil.ToFloat64(th.cluster.metrics.relists)
		th.with(func() { th.slowness = 0 })
		th.after(5*time.Minute, Live, "a")
		if all := testutil.ToFloat64(th.cluster.metrics.relists); during != 0 || all != 1 {
			t.Errorf("%v lists while it was slow and %v in all, want none and one", during, all)
		}
	})
}

func TestWatchesThatAreCutBeforeTheirAnswerShowAsStaleAndCauseNoList(t *testing.T) {
	for _, cut := range []error{errUnanswered, io.EOF} {
		eachServer(t, func(t *testing.T, th *things) {
			th.with(func() { th.slowness = 6 * time.Second })
			th.fail(nil, cut)
			th.after(2*time.Minute, Live)
			th.expectStale(true)
			if relists := testutil.ToFloat64(th.cluster.metrics.relists); relists != 0 {
				t.Errorf("%v: %v lists", cut, relists)
			}
		})
	}
}

func TestACutWatchIsResumedWithoutAList(t *testing.T) {
	eachServer(t, func(t *testing.T, th *things) {
		th.fail(nil, nil)
		th.store("a")
		th.after(time.Minute, Live, "a")
		if relists := testutil.ToFloat64(th.cluster.metrics.relists); relists != 0 || th.logged() != "" {
			t.Errorf("%v lists; the log has:\n%s", relists, th.logged())
		}
	})
}

func TestACacheCatchesUpWithinSecondsOfAnyTrouble(t *testing.T) {
	for name, trouble := range map[string]error{
		"refused":   syscall.ECONNREFUSED,
		"throttled": apierrors.NewTooManyRequests("busy", 0),
		"expired":   apierrors.NewResourceExpired("too old"),
		"failing":   apierrors.NewServiceUnavailable("starting"),
	} {
		t.Run(name, func(t *testing.T) {
			eachServer(t, func(_ *testing.T, th *things) {
				th.fail(nil, trouble)
				th.after(90*time.Second, Live)
				th.expectStale(true)
				th.fail(nil, nil)
				th.store("a")
				th.after(3*time.Second, Live, "a")
				th.after(trialFor, Live, "a")
				th.expectStale(false)
			})
		})
	}
}

func TestAListOfManyPagesIsWhole(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		var names []string
		for i := range 2*pageSize + 1 {
			names = append(names, strconv.Itoa(1000+i))
		}
		watchThings(t, func(th *things) { th.store(names...) }).after(0, Live, names...)
	})
}

var errMissing = apierrors.NewNotFound(schema.GroupResource{Resource: "things"}, "")

func TestObjectsOutlastABriefNotFound(t *testing.T) {
	eachServer(t, func(_ *testing.T, th *things) {
		th.store("a")
		th.after(time.Second, Live, "a")
		th.with(func() { th.discovered = "others" })
		th.fail(errMissing, errMissing)
		th.after(goneAfter-time.Second, Live, "a")
		th.after(5*time.Second, Off)
		th.expectStale(false)
	})
}

func TestANotFoundAtTheStartIsBelievedOnlyOfAReadyServerThatDoesNotListTheResource(t *testing.T) {
	for name, test := range map[string]struct {
		discovered   string
		readyz       int
		first, later State
	}{
		"not installed":           {"others", http.StatusOK, Off, Off},
		"readyz is not public":    {"others", http.StatusForbidden, Off, Off},
		"starting":                {"others", http.StatusInternalServerError, Loading, Loading},
		"listed":                  {"things", http.StatusOK, Loading, Loading},
		"only entries are served": {"workloadentries", http.StatusOK, Loading, Off},
	} {
		t.Run(name, func(t *testing.T) {
			faketime.Test(t, func(t *testing.T) {
				th := watchThings(t, func(th *things) { th.discovered, th.readyz, th.listErr = test.discovered, test.readyz, errMissing })
				th.after(0, test.first)
				th.after(goneAfter-time.Second, test.first)
				th.after(10*time.Minute, test.later)
				th.store("drained")
				th.fail(nil, nil)
				th.after(offPoll, Live, "drained")
			})
		})
	}
}

func TestOnlyAnnotationsThatAreReadAreKeptUntilAHostWantsAll(t *testing.T) {
	eachServer(t, func(t *testing.T, th *things) {
		read := map[string]string{"pilot-status/drain": "", "istio.io/connectedAt": "x", "proxy.istio.io/config": "x", "ambient.istio.io/x": "x"}
		all := map[string]string{"example.com/notes": strings.Repeat("x", 250_000), "notistio.io/x": "x", "plain": "x"}
		maps.Copy(all, read)
		th.store("a")
		th.with(func() { th.history[1].Annotations = all })
		th.after(time.Second, Live, "a")
		if got := th.List("")[0].Annotations; !maps.Equal(got, read) || !SameAnnotations(got, all) || SameAnnotations(nil, all) {
			t.Errorf("kept %v, want %v", slices.Collect(maps.Keys(got)), read)
		}
		th.keepsAll.Store(true)
		th.after(watchFor, Live, "a")
		if got := th.List("")[0].Annotations; !maps.Equal(got, all) {
			t.Errorf("kept only %v for a host", slices.Collect(maps.Keys(got)))
		}
	})
}

func TestAClosedIndexCostsNothing(t *testing.T) {
	eachServer(t, func(t *testing.T, th *things) {
		calls := 0
		index := NewIndex(th.Cache, func(object *thing) []string { calls++; return []string{object.Name} })
		th.store("a")
		th.after(time.Second, Live, "a")
		found := len(index.Get("a"))
		index.Close()
		th.store("b")
		if th.after(time.Second, Live, "a", "b"); found != 1 || calls != 1 {
			t.Errorf("found %d objects with %d calls, want one of each", found, calls)
		}
	})
}
