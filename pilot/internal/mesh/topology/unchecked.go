package topology

import (
	"slices"
	"sync"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// Unchecked reports whether a service is known to have endpoints whose health we do not
// decide: entries that are not checked or are another controller's, inline endpoints, or
// the ready pods of a Kubernetes Service. It never waits for the Tracker's work, so it may
// be called from within Put.
func (t *Tracker) Unchecked(service api.Key) bool {
	u := t.unchecked
	u.mu.RLock()
	known, hasPods := u.entries[service] > 0 || u.inline[service], u.hasPods
	u.mu.RUnlock()
	return known || service.Kind == api.KindService && hasPods != nil && hasPods(service.NamespacedName())
}

// podFinder reports whether a Kubernetes Service has a ready pod.
type podFinder func(types.NamespacedName) bool

// unchecked is what Tracker.Unchecked reads. It is written under the Tracker's lock too.
type unchecked struct {
	findPods func() podFinder

	mu      sync.RWMutex
	entries map[api.Key]int
	inline  map[api.Key]bool
	hasPods podFinder
}

func newUnchecked(findPods func() podFinder) *unchecked {
	return &unchecked{findPods: findPods, entries: map[api.Key]int{}, inline: map[api.Key]bool{}}
}

// move counts a member in the given services, and in no others.
func (u *unchecked) move(m *member, services []api.Key) {
	if slices.Equal(m.uncheckedIn, services) {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, key := range services {
		addCount(u.entries, key, +1)
	}
	for _, key := range m.uncheckedIn {
		addCount(u.entries, key, -1)
	}
	m.uncheckedIn = services
}

func (u *unchecked) setInline(service api.Key, inline bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.inline[service] = inline; !inline {
		delete(u.inline, service)
	}
}

// watchPods is called once a Service selects a checked entry, so that a mesh with none
// does not pay for a cache of EndpointSlices.
func (u *unchecked) watchPods() {
	if u.hasPods == nil {
		hasPods := u.findPods()
		u.mu.Lock()
		defer u.mu.Unlock()
		u.hasPods = hasPods
	}
}

func readyPods(c *kube.Cluster) func() podFinder {
	return func() podFinder {
		ready := kube.NewIndex(c.EndpointSlices(), func(slice *kube.EndpointSlice) []types.NamespacedName {
			if slices.ContainsFunc(slice.Endpoints, func(endpoint kube.Endpoint) bool { return endpoint.Ready }) {
				return kube.ByService(slice)
			}
			return nil
		})
		return func(service types.NamespacedName) bool { return len(ready.Get(service)) > 0 }
	}
}

// hasOwnEndpoints reports whether the service is a ServiceEntry with inline endpoints.
func (s *service) hasOwnEndpoints() bool {
	if s == nil {
		return false
	}
	serviceEntry, ok := s.Object.(*istiov1.ServiceEntry)
	return ok && len(serviceEntry.Spec.GetEndpoints()) > 0
}
