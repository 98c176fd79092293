package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube/apiclient"
)

const (
	// relistPause is the wait between the end of a watch and the next list.
	relistPause = time.Second
	// maxBatch is the most events in one Update.
	maxBatch = 256
)

// Change is a new state of one object.
type Change struct {
	*Object
	// Gone is set when the object was deleted or has left the selection.
	Gone bool
	// Listed is set when the state comes from a fresh list. It is then the present one even if
	// its version is older than one seen before, as it is after a restore of etcd.
	Listed bool
}

// Present returns the changes that bring objects into being.
func Present(objects []*Object) []Change {
	changes := make([]Change, len(objects))
	for i, object := range objects {
		changes[i].Object = object
	}
	return changes
}

// Update is what has happened since the last one.
type Update struct {
	Changes []Change
	// Trouble is set once when the API server stops answering, and Recovered once when
	// it answers again.
	Trouble   error
	Recovered bool
}

// Notice says what has become of the connection, and is empty if nothing has.
func (u Update) Notice() string {
	switch {
	case u.Trouble != nil:
		return "warning: " + u.Trouble.Error() + "; retrying"
	case u.Recovered:
		return "The API server answers again."
	default:
		return ""
	}
}

// Follow calls apply with every change after a listing, until it returns true or ctx
// ends. Whenever a watch breaks or is not allowed, it lists again and reports the
// difference, so the last state of each object always arrives.
func (c *Client) Follow(ctx context.Context, from *Listing, apply func(Update) (done bool)) error {
	known := map[api.Key]*Object{}
	for _, object := range from.Objects {
		known[object.Key] = object
	}
	for away := false; ; {
		if !away && c.watch(ctx, from, known, apply) {
			return nil
		}
		select {
		case <-time.After(relistPause):
		case <-ctx.Done():
			return ctx.Err()
		}
		listing, err := c.list(ctx, from.Selection)
		if err == nil && len(listing.versions) < len(from.versions) {
			// A server that is starting denies and hides kinds for a moment. That deletes nothing.
			err = append(listing.Omitted, ErrNotServed)[0]
		}
		var update Update
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			from, update = listing, Update{Changes: reconcile(known, listing.Objects), Recovered: away}
		case !away:
			update.Trouble = err
		}
		if away = err != nil; apply(update) {
			return nil
		}
	}
}

// watch streams changes until a watch ends, and reports whether apply is done.
func (c *Client) watch(ctx context.Context, from *Listing, known map[api.Key]*Object, apply func(Update) bool) bool {
	ctx, stop := context.WithCancel(ctx)
	var streams sync.WaitGroup
	defer streams.Wait()
	defer stop()
	changes := make(chan Change, maxBatch)
	for kind, version := range from.versions {
		streams.Go(func() {
			defer stop()
			c.stream(ctx, from, kind, version, changes)
		})
	}
	for {
		select {
		case first := <-changes:
			batch := []Change{first}
			for range len(changes) {
				batch = append(batch, <-changes)
			}
			if apply(Update{Changes: record(known, batch)}) {
				return true
			}
		case <-ctx.Done():
			return false
		}
	}
}

func (c *Client) stream(ctx context.Context, from *Listing, kind api.Kind, version string, changes chan<- Change) {
	s := from.Selection
	options := s.options()
	options.ResourceVersion = version
	watcher, err := c.dynamic.Resource(kind.Info().Resource).Namespace(s.Namespace).Watch(ctx, options)
	if err != nil {
		return
	}
	// However the watch ends, a fresh list follows.
	_ = apiclient.Receive(ctx, watcher, func(event watch.Event) (bool, error) {
		raw, ok := event.Object.(*unstructured.Unstructured)
		if !ok || !s.wants(raw.GetName()) {
			return false, nil
		}
		if object, err := NewObject(kind, raw); err == nil {
			select {
			case changes <- Change{Object: object, Gone: event.Type == watch.Deleted || !from.matches(object)}:
			case <-ctx.Done():
			}
		}
		return false, nil
	})
}

// record applies changes to known, and returns them without those of objects that were
// never in the selection.
func record(known map[api.Key]*Object, changes []Change) []Change {
	var kept []Change
	for _, change := range changes {
		switch {
		case !change.Gone:
			known[change.Key] = change.Object
		case known[change.Key] == nil:
			continue
		default:
			delete(known, change.Key)
		}
		kept = append(kept, change)
	}
	return kept
}

// reconcile makes known equal to now, and returns the changes that this took.
func reconcile(known map[api.Key]*Object, now []*Object) []Change {
	var changes []Change
	gone := maps.Clone(known)
	for _, object := range now {
		before := known[object.Key]
		if before != nil && before.GetUID() == object.GetUID() {
			delete(gone, object.Key)
		}
		if before == nil || before.GetResourceVersion() != object.GetResourceVersion() {
			changes = append(changes, Change{Object: object, Listed: true})
		}
	}
	var deletions []Change
	for _, object := range slices.SortedFunc(maps.Values(gone), byName) {
		deletions = append(deletions, Change{Object: object, Gone: true, Listed: true})
	}
	// Deletions go first, since a name may have been used again.
	changes = append(deletions, changes...)
	return record(known, changes)
}
