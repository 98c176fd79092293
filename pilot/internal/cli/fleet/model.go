package fleet

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// Model returns the model of who gets traffic, for the Surroundings as they are now.
func (s *Surroundings) Model() *mesh.Mesh {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := mesh.New(nil, nil, nil)
	for _, o := range s.objects {
		switch {
		case o.Entry != nil:
			m.PutEntry(o.Entry)
		case o.Group != nil:
			m.Put(mesh.FromGroup(o.Group))
		case o.ServiceEntry != nil:
			m.Put(mesh.FromServiceEntry(o.ServiceEntry))
		case o.Service != nil:
			m.Put(mesh.FromService(o.Service))
		}
	}
	return m
}

// ReadyPods returns a service's ready pods, or none if they cannot be read.
func (c *Client) ReadyPods(ctx context.Context, s *mesh.Service) mesh.Pods {
	var slices []*discoveryv1.EndpointSlice
	var pods []*corev1.Pod
	if s.Key.Kind == api.KindService {
		options := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + s.Key.Name}
		slices, _ = listAs[discoveryv1.EndpointSlice](ctx, c, discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), s.Key.Namespace, options)
	} else if s.Routed() {
		pods, _ = c.Pods(ctx, s.Key.Namespace, metav1.ListOptions{LabelSelector: labels.Set(s.Selector).String()})
	}
	return s.ReadyPods(slices, pods)
}
