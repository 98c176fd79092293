package fleet

import (
	"context"
	"maps"
	"slices"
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
	// Notice is set once when the API server stops answering, and once when it answers again.
	Notice string
}

// Follow delivers every change after a listing, and closes the channel when ctx ends.
// Whenever a watch breaks or is not allowed, it lists again and reports the
// difference, so the last state of each object always arrives.
func (c *Client) Follow(ctx context.Context, from *Listing) <-chan Update {
	known := map[api.Key]*Object{}
	record(known, Present(from.Objects))
	updates := make(chan Update)
	go func() {
		defer close(updates)
		for ctx.Err() == nil {
			c.watch(ctx, from, known, updates)
			from = c.relist(ctx, from, known, updates)
		}
	}()
	return updates
}

// relist tries until the API server answers. It returns nil once ctx has ended.
func (c *Client) relist(ctx context.Context, from *Listing, known map[api.Key]*Object, updates chan<- Update) *Listing {
	recovery := ""
	for Pause(ctx, relistPause) == nil {
		listing, err := c.list(ctx, from.Selection)
		if err == nil && len(listing.versions) < len(from.versions) {
			// A server that is starting denies and hides kinds for a moment. That deletes nothing.
			err = append(listing.Omitted, ErrNotServed)[0]
		}
		if err == nil {
			send(ctx, updates, Update{reconcile(known, listing.Objects), recovery})
			return listing
		}
		if recovery == "" && ctx.Err() == nil {
			send(ctx, updates, Update{Notice: "warning: " + err.Error() + "; retrying"})
			recovery = "The API server answers again."
		}
	}
	return nil
}

// Pause waits, unless ctx ends first.
func Pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func send[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}

// watch streams changes until the watch of any kind ends.
func (c *Client) watch(ctx context.Context, from *Listing, known map[api.Key]*Object, updates chan<- Update) {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	changes := make(chan Change, maxBatch)
	for kind, version := range from.versions {
		go func() {
			defer stop()
			c.stream(watching, from, kind, version, changes)
		}()
	}
	for {
		select {
		case first := <-changes:
			batch := []Change{first}
			for range len(changes) {
				batch = append(batch, <-changes)
			}
			send(ctx, updates, Update{Changes: record(known, batch)})
		case <-watching.Done():
			return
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
		if !ok {
			return false, nil
		}
		if object, err := NewObject(kind, raw); err == nil {
			send(ctx, changes, Change{Object: object, Gone: event.Type == watch.Deleted || !from.matches(object)})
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
