package fleet

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube/apiclient"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	// relistPause is the wait between the end of a watch and the next list.
	relistPause = time.Second
	// maxBatch is the most events in one Update.
	maxBatch = 256
)

// Update is what has happened since the last one.
type Update struct {
	Changes []*Object
	// Notice is set once when the API server stops answering, and once when it answers again.
	Notice string
}

// Follow delivers every change after a listing, and closes the channel when ctx ends.
// Whenever a watch breaks or is not allowed, it lists again and reports the
// difference, so the last state of each object always arrives.
func (c *Client) Follow(ctx context.Context, from *Listing) <-chan Update {
	known := map[api.Key]*Object{}
	record(known, from.Objects)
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
	for wake.Sleep(ctx, relistPause) {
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
	changes := make(chan *Object, maxBatch)
	for kind, version := range from.versions {
		go func() {
			defer stop()
			c.stream(watching, from, kind, version, changes)
		}()
	}
	for {
		select {
		case first := <-changes:
			batch := []*Object{first}
			for range len(changes) {
				batch = append(batch, <-changes)
			}
			send(ctx, updates, Update{Changes: record(known, batch)})
		case <-watching.Done():
			return
		}
	}
}

func (c *Client) stream(ctx context.Context, from *Listing, kind api.Kind, version string, changes chan<- *Object) {
	s := from.Selection
	options := s.options()
	options.ResourceVersion = version
	watcher, err := c.watches.Resource(kind.Info().Resource).Namespace(s.Namespace).Watch(ctx, options)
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
			object.Gone = event.Type == watch.Deleted || !from.matches(object)
			object.Watched = true
			send(ctx, changes, object)
		}
		return false, nil
	})
}

// record applies changes to known, and returns them without those of objects that were
// never in the selection.
func record(known map[api.Key]*Object, changes []*Object) []*Object {
	var kept []*Object
	for _, change := range changes {
		switch {
		case !change.Gone:
			known[change.Key] = change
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
func reconcile(known map[api.Key]*Object, now []*Object) []*Object {
	present := sets.New[types.UID]()
	var changes []*Object
	for _, object := range now {
		present.Insert(object.GetUID())
		if before := known[object.Key]; before == nil || before.GetResourceVersion() != object.GetResourceVersion() {
			changes = append(changes, object)
		}
	}
	var deletions []*Object
	for _, before := range known {
		if !present.Has(before.GetUID()) {
			deleted := *before
			deleted.Gone, deleted.Watched = true, false
			deletions = append(deletions, &deleted)
		}
	}
	slices.SortFunc(deletions, ByName)
	// Deletions go first, since a name may have been used again.
	return record(known, append(deletions, changes...))
}
