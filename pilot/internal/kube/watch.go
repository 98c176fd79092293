package kube

import (
	"context"
	"errors"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube/apiclient"
)

// A quiet watch and a stalled one look alike. So each watch asks the server to end it after
// watchFor, and has stalled if stallAfter later neither that end nor an event has arrived.
const (
	watchFor   = 20 * time.Second
	stallAfter = 10 * time.Second
	// trialFor is the length of the first watch after trouble, whose end shows that it is over.
	trialFor = 2 * time.Second
	// maxGap is the longest time between two watches that is taken to be too short for a restore of etcd. Errors are no
	// sure sign of a restore, since proxies and client-go's retries hide them, and nor are versions, which come again.
	maxGap = 5 * time.Second
	// maxGapAfterCut takes its place after a watch that ended before its time, as each does whose API server stops. No
	// API server starts so quickly, but one that has only dropped a slow watcher answers at once.
	maxGapAfterCut = time.Second
)

var (
	errStalled = errors.New("the watch has stalled")
	errGap     = errors.New("there was a gap between two watches")
	// errUnanswered keeps the version, or a proxy that hangs up on every watch would have all objects read each second.
	errUnanswered = errors.New("the watch was cut before its answer")
)

// watch applies changes, through one watch after another, until one ends before its time.
func (f *follower[T]) watch(ctx context.Context) error {
	heard := time.Now()
	worked := func() {
		heard = time.Now()
		f.stalls, f.costly = 0, 0
		f.lostAt.Store(time.Time{})
		f.forbidden.Store(false)
	}
	for {
		started, length := time.Now(), watchFor
		if f.forbidden.Load() || !f.lostAt.Load().IsZero() {
			length = trialFor
		}
		options := metav1.ListOptions{ResourceVersion: f.version, TimeoutSeconds: new(int64(length / time.Second))}
		err := f.receive(ctx, options, length, func(kind watch.EventType, object runtime.Object, metadata metav1.Object) (bool, error) {
			worked()
			return false, f.apply(kind, object, metadata)
		})
		if err == nil && time.Since(started) >= length-length/10 {
			worked()
			f.resumeBy = time.Now().Add(maxGap)
			if f.whole == f.cache.keepsAll.Load() {
				continue
			}
			f.version = ""
		}
		if !errors.Is(err, errStalled) {
			heard = time.Now()
		}
		if f.lostAt.Load().IsZero() {
			f.lostAt.Store(heard)
		}
		return err
	}
}

func (f *follower[T]) apply(kind watch.EventType, object runtime.Object, metadata metav1.Object) (err error) {
	var none T
	f.version = metadata.GetResourceVersion()
	if kind == watch.Deleted {
		f.cache.put(api.NameOf(metadata), none)
	} else if kind != watch.Bookmark {
		_, err = f.put(object)
	}
	return err
}

// eventHandler takes one event of a watch, and reports whether it wants no more.
type eventHandler func(watch.EventType, runtime.Object, metav1.Object) (done bool, err error)

// receive runs one watch. It may be silent for length, and after that for stallAfter at a time.
func (f *follower[T]) receive(ctx context.Context, options metav1.ListOptions, length time.Duration, handle eventHandler) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	started := time.Now()
	end := started.Add(length)
	stall := time.AfterFunc(length+stallAfter, func() { cancel(errStalled) })
	defer stall.Stop()
	options.AllowWatchBookmarks = true
	events, err := f.source.WatchWithContext(ctx, options)
	if err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	defer events.Stop()
	// This is all that client-go says of such a watch.
	if reflect.TypeOf(events) == reflect.TypeOf(watch.NewEmptyWatch()) {
		return errors.Join(context.Cause(ctx), errUnanswered)
	}
	if options.ResourceVersion != "" {
		// A process that was paused has only just seen its watch end, however long ago that was.
		paused := f.cache.cluster.lastPause().After(f.listedAt)
		f.gap = f.gap || paused || time.Now().After(f.resumeBy)
		// A server that is still slow to open a watch is spared the list.
		if f.gap && time.Since(started) <= maxGap {
			return errGap
		}
		defer func() { f.resumeBy = time.Now().Add(maxGapAfterCut) }()
	}
	return apiclient.Receive(ctx, events, func(event watch.Event) (bool, error) {
		metadata, err := meta.Accessor(event.Object)
		if err != nil {
			return false, err
		}
		stall.Stop() // Slow handlers are no stall.
		done, err := handle(event.Type, event.Object, metadata)
		stall.Reset(max(time.Until(end), 0) + stallAfter)
		return done, err
	})
}
