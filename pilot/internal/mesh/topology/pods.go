package topology

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// podPace lets the changes of a rollout share one count.
const podPace = 100 * time.Millisecond

// Pods returns the ready pods of a service that is checked or has a checked member, and false
// until they have been read. It never waits. The result must not be modified.
func (t *Tracker) Pods(service api.Key) (ready mesh.Pods, known bool) {
	t.pods.mu.RLock()
	defer t.pods.mu.RUnlock()
	followed := t.pods.services[service.Namespace][service]
	if followed == nil {
		return nil, true
	}
	return followed.ready, followed.known
}

// pods follows the ready pods of the services that matter. It follows a cache only when the
// first such service needs it, so that a mesh with none does not pay for that.
type pods struct {
	read    func(*mesh.Service) (ready mesh.Pods, known bool)
	changed func(api.Key)
	work    *kube.Worklist[api.Key, struct{}]

	mu sync.RWMutex
	// services are by namespace.
	services map[string]map[api.Key]*servicePods
}

type servicePods struct {
	service *mesh.Service
	known   bool
	ready   mesh.Pods
	byZone  map[string]int
}

func newPods(c *kube.Cluster, changed func(api.Key)) *pods {
	p := &pods{changed: changed, work: kube.NewWorklist[api.Key, struct{}](), services: map[string]map[api.Key]*servicePods{}}
	ofService := sync.OnceValue(func() podReader { return p.watchSlices(c.EndpointSlices()) })
	ofServiceEntry := sync.OnceValue(func() podReader { return p.watchPods(c.Pods()) })
	p.read = func(s *mesh.Service) (mesh.Pods, bool) {
		switch {
		case s.Key.Kind == api.KindService:
			return ofService()(s)
		case s.Inline():
			return nil, true
		default:
			return ofServiceEntry()(s)
		}
	}
	return p
}

type podReader func(*mesh.Service) (ready mesh.Pods, known bool)

func (p *pods) watchSlices(cache *kube.Cache[*kube.EndpointSlice]) podReader {
	byService := kube.NewIndex(cache, kube.ByService)
	mark := func(service types.NamespacedName) {
		p.work.Mark(api.Key{Kind: api.KindService, Namespace: service.Namespace, Name: service.Name})
	}
	cache.OnState(p.markAll)
	cache.OnChange(func(old, current *kube.EndpointSlice) {
		mark(cmp.Or(old, current).Service)
		mark(cmp.Or(current, old).Service)
	})
	return func(s *mesh.Service) (mesh.Pods, bool) {
		known := cache.State() != kube.Loading
		ready := mesh.Pods{}
		for _, slice := range byService.Get(s.Key.NamespacedName()) {
			for _, endpoint := range slice.Endpoints {
				if endpoint.Ready {
					ready[cmp.Or(endpoint.Pod, endpoint.Address)] = endpoint.Zone
				}
			}
		}
		return ready, known
	}
}

func (p *pods) watchPods(cache *kube.Cache[*kube.Pod]) podReader {
	selects := func(s *mesh.Service, pod *kube.Pod) bool {
		return pod != nil && pod.Ready && s.SelectsPod(pod.Lookup)
	}
	cache.OnState(p.markAll)
	cache.OnChange(func(old, current *kube.Pod) {
		p.mu.RLock()
		defer p.mu.RUnlock()
		for key, followed := range p.services[kube.Either(old, current).Namespace] {
			if selects(followed.service, old) || selects(followed.service, current) {
				p.work.Mark(key)
			}
		}
	})
	return func(s *mesh.Service) (mesh.Pods, bool) {
		known := cache.State() != kube.Loading
		ready := mesh.Pods{}
		for _, pod := range cache.List(s.Key.Namespace) {
			if selects(s, pod) {
				ready[pod.Name], _ = pod.Lookup(corev1.LabelTopologyZone)
			}
		}
		return ready, known
	}
}

func (p *pods) markAll() {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for _, services := range p.services {
		for key := range services {
			p.work.Mark(key)
		}
	}
}

// follow keeps count of a service's pods from now until it is gone.
func (p *pods) follow(s *mesh.Service) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !s.Routed() || p.services[s.Key.Namespace][s.Key] != nil {
		return
	}
	if p.services[s.Key.Namespace] == nil {
		p.services[s.Key.Namespace] = map[api.Key]*servicePods{}
	}
	p.services[s.Key.Namespace][s.Key] = &servicePods{service: s}
	p.work.Mark(s.Key)
}

// replace takes each version of a service, or nil for one that is gone.
func (p *pods) replace(key api.Key, current *mesh.Service) {
	p.mu.Lock()
	defer p.mu.Unlock()
	services := p.services[key.Namespace]
	switch {
	case services[key] == nil:
	case current == nil:
		delete(services, key)
		if len(services) == 0 {
			delete(p.services, key.Namespace)
		}
	case !sameService(services[key].service, current):
		services[key].service = current
		p.work.Mark(key)
	}
}

func (p *pods) in(service api.Key, locality string) int {
	p.mu.RLock()
	defer p.mu.RUnlock()
	followed := p.services[service.Namespace][service]
	switch {
	case followed == nil:
		return 0
	case locality == "":
		return len(followed.ready)
	default:
		return followed.byZone[mesh.ZoneOf(locality)]
	}
}

func (p *pods) run(ctx context.Context) {
	for {
		select {
		case <-p.work.Wake():
		case <-ctx.Done():
			return
		}
		for _, key := range p.work.Take() {
			p.count(key)
		}
		select {
		case <-time.After(podPace):
		case <-ctx.Done():
		}
	}
}

func (p *pods) count(key api.Key) {
	p.mu.RLock()
	followed := p.services[key.Namespace][key]
	var before servicePods
	if followed != nil {
		before = *followed
	}
	p.mu.RUnlock()
	if followed == nil {
		return
	}
	ready, known := p.read(before.service)
	if !known || before.known && maps.Equal(ready, before.ready) {
		return
	}
	byZone := map[string]int{}
	for _, zone := range ready {
		byZone[zone]++
	}
	delete(byZone, "")
	p.mu.Lock()
	followed.known = true
	followed.ready = ready
	followed.byZone = byZone
	p.mu.Unlock()
	p.changed(key)
}
