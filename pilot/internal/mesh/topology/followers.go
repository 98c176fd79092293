package topology

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/names"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// Follower looks after the DNS names of one service.
type Follower interface {
	// Pass is given each new version of the service, and the latest with refresh when its names are due.
	Pass(ctx context.Context, service *api.Service, refresh bool)
	// Stop is called when the service is no longer wanted, or no longer this replica's.
	Stop()
}

// Followers runs a Follower for each of the wanted services that this replica looks after. Looking
// names up and writing entries take time, so each has a goroutine, and no service waits for another.
type Followers struct {
	share  api.Share
	wanted func(*api.Service) bool
	start  func(api.Key) Follower
	// work holds the services that may need their goroutine started, woken or stopped.
	work *kube.Worklist[api.Key]

	mu       sync.Mutex
	services map[api.Key]*api.Service
}

// NewFollowers returns Followers that start none until they Run.
func NewFollowers(share api.Share, wanted func(*api.Service) bool, start func(api.Key) Follower) *Followers {
	return &Followers{share: share, wanted: wanted, start: start, work: kube.NewWorklist[api.Key](), services: map[api.Key]*api.Service{}}
}

// Put takes a new version of a service, or nil for one that is gone. It never blocks.
func (f *Followers) Put(key api.Key, service *api.Service) {
	wanted := service != nil && f.wanted(service)
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.services, key)
	if wanted {
		f.services[key] = service
	}
	f.work.Mark(key)
}

// Reshare looks again at whose each service is.
func (f *Followers) Reshare() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.work.Mark(slices.Collect(maps.Keys(f.services))...)
}

func (f *Followers) latest(key api.Key) *api.Service {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.services[key]
}

// following is the goroutine of one service.
type following struct {
	changed wake.Signal
	stop    context.CancelFunc
	done    sync.WaitGroup
}

// Run starts and stops the goroutines until ctx ends, and then waits for them.
func (f *Followers) Run(ctx context.Context) error {
	running := map[api.Key]*following{}
	for f.work.Wait(ctx) {
		for _, key := range f.work.Take() {
			mine := f.latest(key) != nil && f.share.Has(api.Placement{Key: key})
			switch one := running[key]; {
			case one != nil && mine:
				one.changed.Raise()
			case one != nil:
				one.stop()
				one.done.Wait()
				delete(running, key)
			case mine:
				ctx, stop := context.WithCancel(ctx)
				one = &following{changed: wake.NewSignal(), stop: stop}
				one.done.Go(func() { f.follow(ctx, key, one.changed) })
				running[key] = one
			}
		}
	}
	for _, one := range running {
		one.done.Wait()
	}
	return nil
}

func (f *Followers) follow(ctx context.Context, key api.Key, changed wake.Signal) {
	follower := f.start(key)
	defer follower.Stop()
	var due time.Time
	for changed.Wait(ctx, time.Until(due)) {
		refresh := !time.Now().Before(due)
		if refresh {
			due = names.NextRefresh()
		}
		if service := f.latest(key); service != nil {
			follower.Pass(ctx, service, refresh)
		}
	}
}
