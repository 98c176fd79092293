package topology

import (
	"context"
	"maps"
	"sync"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// Followers runs a goroutine for each of the wanted services that this replica looks
// after. Looking names up and writing entries take time, and so no service waits for another.
type Followers struct {
	share  api.Share
	wanted func(*api.Service) bool
	follow func(context.Context, *Followed)
	wake   wake.Signal

	mu       sync.Mutex
	services map[api.Key]*api.Service
	// dirty holds the services that may need their goroutine started, woken or stopped.
	dirty map[api.Key]bool
}

// Followed is one goroutine's service.
type Followed struct {
	Key api.Key
	// Changed receives after the service has changed.
	Changed wake.Signal

	of   *Followers
	stop context.CancelFunc
	done chan struct{}
}

// Service returns the latest version, or nil if it is no longer wanted.
func (f *Followed) Service() *api.Service {
	f.of.mu.Lock()
	defer f.of.mu.Unlock()
	return f.of.services[f.Key]
}

// NewFollowers returns Followers that call follow, which must return when its context ends.
func NewFollowers(share api.Share, wanted func(*api.Service) bool, follow func(context.Context, *Followed)) *Followers {
	return &Followers{
		share: share, wanted: wanted, follow: follow,
		wake: wake.NewSignal(), services: map[api.Key]*api.Service{}, dirty: map[api.Key]bool{},
	}
}

// Put takes a new version of a service, or nil for one that is gone. It never blocks.
func (f *Followers) Put(key api.Key, service *api.Service) {
	wanted := service != nil && f.wanted(service)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !wanted && f.services[key] == nil {
		return
	}
	if f.services[key] = service; !wanted {
		delete(f.services, key)
	}
	f.dirty[key] = true
	f.wake.Raise()
}

// Reshare looks again at whose each service is.
func (f *Followers) Reshare() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for key := range maps.Keys(f.services) {
		f.dirty[key] = true
	}
	f.wake.Raise()
}

// Run starts and stops the goroutines until ctx ends, and then waits for them.
func (f *Followers) Run(ctx context.Context) error {
	running := map[api.Key]*Followed{}
	var all sync.WaitGroup
	defer all.Wait()
	for {
		select {
		case <-f.wake:
		case <-ctx.Done():
			return nil
		}
		f.mu.Lock()
		dirty := f.dirty
		f.dirty = map[api.Key]bool{}
		for key := range dirty {
			dirty[key] = f.services[key] != nil
		}
		f.mu.Unlock()
		for key, wanted := range dirty {
			followed, mine := running[key], wanted && f.share.Has(api.Placement{Key: key})
			switch {
			case followed != nil && mine:
				followed.Changed.Raise()
			case followed != nil:
				followed.stop()
				<-followed.done
				delete(running, key)
			case mine:
				ctx, stop := context.WithCancel(ctx)
				followed = &Followed{Key: key, Changed: wake.NewSignal(), of: f, stop: stop, done: make(chan struct{})}
				running[key] = followed
				all.Go(func() {
					defer close(followed.done)
					f.follow(ctx, followed)
				})
			}
		}
	}
}
