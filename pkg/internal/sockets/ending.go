package sockets

import (
	"context"
	"sync"
)

// reusable is a context that serves one attempt after another. It has a place for one function
// to call at its end, which is as many as most attempts need.
type reusable struct {
	context.Context

	mu    sync.Mutex
	atEnd func()
	// uses counts the functions that have had the place.
	uses uint64
}

// Reusable returns a context that is ctx, but on which AfterFunc is cheaper.
func Reusable(ctx context.Context) context.Context {
	r := &reusable{Context: ctx}
	context.AfterFunc(ctx, r.end)
	return r
}

// AfterFunc is like context.AfterFunc, but cheaper on a Reusable context.
func AfterFunc(ctx context.Context, f func()) (stop func() bool) {
	r, ok := ctx.(*reusable)
	if !ok {
		return context.AfterFunc(ctx, f)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.atEnd != nil || r.Err() != nil {
		return context.AfterFunc(ctx, f)
	}
	use := r.uses + 1
	r.atEnd, r.uses = f, use
	return func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		waiting := r.uses == use && r.atEnd != nil && r.Err() == nil
		if waiting {
			r.atEnd = nil
		}
		return waiting
	}
}

func (r *reusable) end() {
	r.mu.Lock()
	f := r.atEnd
	r.atEnd = nil
	r.mu.Unlock()
	if f != nil {
		f()
	}
}
