package topology

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/api/nested"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// podPace lets the changes of a rollout share one count.
const podPace = 100 * time.Millisecond

// Pods returns the ready pods of a service that is checked or has a checked member, and false
// until they have been read. It never waits. The result must not be modified.
func (t *Tracker) Pods(service api.Key) (ready mesh.Pods, known bool) {
	followed := t.pods.of(service)
	return followed.ready, !followed.loading
}

// pods follows the ready pods of the services that matter. It follows a cache only when the
// first such service needs it, so that a mesh with none does not pay for that.
type pods struct {
	read    func(*mesh.Service) (ready mesh.Pods, known bool)
	changed func(api.Key)
	work    *kube.Worklist[api.Key]

	mu sync.RWMutex
	// services are by namespace.
	services map[string]map[api.Key]servicePods
}

// servicePods is zero for a service that is not followed.
type servicePods struct {
	service *mesh.Service
	loading bool
	ready   mesh.Pods
	byZone  map[string]int
}

func newPods(c *kube.Cluster, changed func(api.Key)) *pods {
	p := &pods{changed: changed, work: kube.NewWorklist[api.Key](), services: map[string]map[api.Key]servicePods{}}
	var known bool
	check := func(_ string, state kube.State) { known = state != kube.Loading }
	slicesOf := kube.Input[*kube.EndpointSlice]{Work: p.work, Open: c.EndpointSlices, Check: check}.ByIndex(kube.ByService)
	podsOf := kube.ByKey(kube.Input[*kube.Pod]{Work: p.work, Open: c.Pods, Check: check}, p.selecting)
	p.read = func(s *mesh.Service) (mesh.Pods, bool) {
		ready := mesh.Pods{}
		switch {
		case s.Inline():
			known = true
		case s.Key.Kind == api.KindService:
			for _, slice := range slicesOf(s.Key.NamespacedName()) {
				for _, endpoint := range slice.Endpoints {
					if endpoint.Ready {
						ready[cmp.Or(endpoint.Pod, endpoint.Address)] = endpoint.Zone
					}
				}
			}
		default:
			for _, pod := range podsOf(s.Key.Namespace, s.Key).List(s.Key.Namespace) {
				if pod.Ready && s.SelectsPod(pod.Lookup) {
					ready[pod.Name], _ = pod.Lookup(corev1.LabelTopologyZone)
				}
			}
		}
		return ready, known
	}
	return p
}

// selecting returns the ServiceEntries that count a pod.
func (p *pods) selecting(pod *kube.Pod) (keys []api.Key) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for key, followed := range p.services[pod.Namespace] {
		if pod.Ready && followed.service.SelectsPod(pod.Lookup) {
			keys = append(keys, key)
		}
	}
	return keys
}

// follow keeps count of a service's pods from now until it is gone.
func (p *pods) follow(s *mesh.Service) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !s.Routed() || p.services[s.Key.Namespace][s.Key].service != nil {
		return
	}
	nested.Put(p.services, s.Key.Namespace, s.Key, servicePods{service: s, loading: true})
	p.work.Mark(s.Key)
}

// replace takes each version of a service, or nil for one that is gone.
func (p *pods) replace(key api.Key, current *mesh.Service) {
	p.mu.Lock()
	defer p.mu.Unlock()
	followed := p.services[key.Namespace][key]
	switch {
	case followed.service == nil:
	case current == nil:
		nested.Delete(p.services, key.Namespace, key)
		p.work.Mark(key) // That forgets what it has read.
	case !sameService(followed.service, current):
		followed.service = current
		p.services[key.Namespace][key] = followed
		p.work.Mark(key)
	}
}

func (p *pods) of(service api.Key) servicePods {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.services[service.Namespace][service]
}

func (p *pods) run(ctx context.Context) {
	for p.work.Wait(ctx) {
		for _, key := range p.work.Take() {
			p.work.Begin(key)
			p.count(key)
		}
		wake.Sleep(ctx, podPace)
	}
}

func (p *pods) count(key api.Key) {
	before := p.of(key)
	if before.service == nil {
		return
	}
	ready, known := p.read(before.service)
	if !known || !before.loading && maps.Equal(ready, before.ready) {
		return
	}
	byZone := map[string]int{}
	for _, zone := range ready {
		byZone[zone]++
	}
	delete(byZone, "")
	p.mu.Lock()
	if p.services[key.Namespace][key].service == before.service { // Any other has been marked for a count of its own.
		p.services[key.Namespace][key] = servicePods{service: before.service, ready: ready, byZone: byZone}
	}
	p.mu.Unlock()
	p.changed(key)
}
