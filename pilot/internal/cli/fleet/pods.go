package fleet

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// ReadPods finds the ready pods of some services, for View. With an error, some may be missing.
func (s *Surroundings) ReadPods(ctx context.Context, services []*Object) error {
	byNamespace := map[string][]*mesh.Service{}
	for _, o := range services {
		if service := o.Model(); service != nil && service.Routed() && !service.Inline() {
			byNamespace[o.Key.Namespace] = append(byNamespace[o.Key.Namespace], service)
		}
	}
	var failure error
	for namespace, services := range byNamespace {
		endpointSlices, slicesErr := s.client.endpointSlicesOf(ctx, namespace, ofKind(services, api.KindService))
		pods, podsErr := s.client.podsOf(ctx, namespace, ofKind(services, api.KindServiceEntry))
		for _, err := range []error{slicesErr, podsErr} {
			if err != nil && !errors.Is(err, ErrNotServed) {
				failure = err
			}
		}
		s.mu.Lock()
		for _, service := range services {
			s.pods[service.Key] = service.ReadyPods(endpointSlices, pods)
			delete(s.views, service.Key)
		}
		s.mu.Unlock()
	}
	return failure
}

func ofKind(services []*mesh.Service, kind api.Kind) []*mesh.Service {
	return slices.DeleteFunc(slices.Clone(services), func(service *mesh.Service) bool { return service.Key.Kind != kind })
}

func (c *Client) endpointSlicesOf(ctx context.Context, namespace string, services []*mesh.Service) ([]*discoveryv1.EndpointSlice, error) {
	if len(services) == 0 {
		return nil, nil
	}
	var options metav1.ListOptions
	if len(services) == 1 {
		options.LabelSelector = discoveryv1.LabelServiceName + "=" + services[0].Key.Name
	}
	return listAs[discoveryv1.EndpointSlice](ctx, c, discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), namespace, options)
}

// podsOf narrows the list for one ServiceEntry, by those of its labels that istiod does not derive.
func (c *Client) podsOf(ctx context.Context, namespace string, services []*mesh.Service) ([]*corev1.Pod, error) {
	if len(services) == 0 {
		return nil, nil
	}
	narrowing := labels.Set{}
	for key, value := range services[0].Selector {
		if len(services) == 1 && !strings.HasPrefix(key, "topology.") {
			narrowing[key] = value
		}
	}
	return c.Pods(ctx, namespace, metav1.ListOptions{LabelSelector: narrowing.String()})
}
