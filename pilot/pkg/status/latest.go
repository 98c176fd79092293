package status

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// replyLifetime is how long a reply stands in for a cache that does not show it. The cache
// may be right: versions go back when etcd is restored.
const replyLifetime = 15 * time.Second

// reply is an object as the API server gave it.
type reply struct {
	*snapshot
	at time.Time
	// cached is the cache's version of the object before the request.
	cached string
}

// overtakenBy reports whether the cache has come as far as the reply. A cache that has not
// moved has not, whatever the order of the two versions.
func (r *reply) overtakenBy(cached *snapshot) bool {
	version := cached.version()
	if version == r.version() {
		return true
	}
	order, err := resourceversion.CompareResourceVersion(version, r.version())
	return cached != nil && version != r.cached && (err != nil || order > 0)
}

// latest returns the newest copy of the object that is at hand, and asks the API
// server only when the cache has none that the values could be about, or may lack a write of ours.
func (a *attempt) latest(ctx context.Context) (*snapshot, error) {
	e := a.part.entry
	base := e.kind.cached(e.name)
	switch {
	case e.ahead == nil:
	case e.ahead.overtakenBy(base):
		e.ahead = nil
	case time.Since(e.ahead.at) >= replyLifetime:
		return a.fetch(ctx)
	default:
		base = e.ahead.snapshot
	}
	if base == nil || e.inDoubt || slices.ContainsFunc(a.values, func(v *Value) bool { return v != nil && v.UID != base.GetUID() }) {
		return a.fetch(ctx)
	}
	return base, nil
}

// fetch reads the object from the API server, which settles what has been deleted.
func (a *attempt) fetch(ctx context.Context) (*snapshot, error) {
	e := a.part.entry
	cached := e.kind.cached(e.name).version()
	object, err := a.server.get(ctx, e.kind.resource, e.name)
	// A server that is starting can answer 404 for a whole kind, so the cache must agree.
	if apierrors.IsNotFound(err) && e.kind.cached(e.name) == nil {
		a.dropAllBut("")
	}
	if err != nil {
		return nil, err
	}
	e.ahead = &reply{snapshot: object, at: time.Now(), cached: cached}
	e.inDoubt = false
	a.mu.Lock()
	e.forgetRightLocked()
	a.mu.Unlock()
	a.dropAllBut(e.ahead.GetUID())
	return e.ahead.snapshot, nil
}

// forgetRightLocked has the entry's values compared with the object even at a version that was right.
func (e *entry) forgetRightLocked() {
	for _, p := range e.parts {
		if p != nil {
			p.rightAt = ""
		}
	}
}

// dropAllBut drops this attempt's values for other objects than uid. A value that
// was set meanwhile may be about an object newer than what we saw.
func (a *attempt) dropAllBut(uid types.UID) {
	e := a.part.entry
	orphaned := func(v *Value) bool { return v != nil && v.UID != uid }
	if slices.ContainsFunc(a.values, orphaned) {
		e.kind.drop(e.name, func(_ int, v *Value) bool { return orphaned(v) && slices.Contains(a.values, v) })
	}
}
