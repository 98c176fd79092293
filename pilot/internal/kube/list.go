package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

const (
	// pageSize is the most whole objects of a list that are in memory at once.
	pageSize = 250
	// pageTimeout is the API server's own limit.
	pageTimeout = time.Minute
)

// listing is one reading of all objects. Each is trimmed and stored as it arrives.
type listing[T Object] struct {
	*follower[T]
	seen map[types.NamespacedName]bool
}

// list reads all objects at the server's latest version: as a stream, or in pages if the
// server cannot stream or watches are stalling.
func (f *follower[T]) list(ctx context.Context) error {
	if f.state() == Live {
		f.cache.cluster.metrics.relists.WithLabelValues(f.cache.name()).Inc()
	}
	f.listedAt = time.Now()
	f.whole = f.cache.keepsAll.Load()
	l := listing[T]{f, map[types.NamespacedName]bool{}}
	version, err := "", errStalled
	if f.stalls == 0 {
		version, err = l.stream(ctx)
	}
	if err != nil {
		clear(l.seen)
		if version, err = l.pages(ctx); err != nil {
			return err
		}
	}
	f.retain(l.seen)
	f.version = version
	f.resumeBy = time.Now().Add(maxGap)
	f.gap = false
	f.setState(Live)
	return nil
}

func (l listing[T]) stream(ctx context.Context) (version string, err error) {
	options := metav1.ListOptions{SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}
	err = l.receive(ctx, options, 0, func(kind watch.EventType, object runtime.Object, metadata metav1.Object) (bool, error) {
		if kind == watch.Bookmark {
			if metadata.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true" {
				version = metadata.GetResourceVersion()
			}
			return version != "", nil
		}
		return false, l.add(object)
	})
	if err == nil && version == "" {
		err = errors.New("the stream ended before the last object")
	}
	return version, err
}

func (l listing[T]) pages(ctx context.Context) (version string, err error) {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, position, err := l.page(ctx, options, pageTimeout)
		if err != nil {
			return "", err
		}
		// Without the allocation, one cached object would keep its whole page in memory.
		if err := meta.EachListItemWithAlloc(page, l.add); err != nil {
			return "", err
		}
		options.Continue = position.GetContinue()
		if options.Continue == "" {
			return position.GetResourceVersion(), nil
		}
	}
}

func (f *follower[T]) page(ctx context.Context, options metav1.ListOptions, timeout time.Duration) (runtime.Object, metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	page, err := f.source.ListWithContext(ctx, options)
	if err != nil {
		return nil, nil, err
	}
	position, err := meta.ListAccessor(page)
	return page, position, err
}

func (l listing[T]) add(object runtime.Object) error {
	name, err := l.put(object)
	l.seen[name] = true
	return err
}

func (f *follower[T]) put(received runtime.Object) (types.NamespacedName, error) {
	object, ok := f.cache.trim(received)
	if !ok {
		return types.NamespacedName{}, fmt.Errorf("a %T is not one of the %s", received, f.cache.name())
	}
	f.cache.put(api.NameOf(object), object)
	return api.NameOf(object), nil
}

// retain removes all objects but the given ones.
func (f *follower[T]) retain(keep map[types.NamespacedName]bool) {
	var none T
	for _, object := range f.cache.List(f.namespace) {
		if name := api.NameOf(object); !keep[name] {
			f.cache.put(name, none)
		}
	}
}
