package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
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
	var namespaces errgroup.Group
	namespaces.SetLimit(Concurrency)
	for namespace, services := range byNamespace {
		namespaces.Go(func() error { return s.readPodsIn(ctx, namespace, services) })
	}
	err := namespaces.Wait()
	s.podsMissing = s.podsMissing || err != nil
	return err
}

func (s *Surroundings) readPodsIn(ctx context.Context, namespace string, services []*mesh.Service) error {
	endpointSlices, slicesErr := s.client.endpointSlicesOf(ctx, namespace, ofKind(services, api.KindService))
	pods, podsErr := s.client.podsOf(ctx, namespace, ofKind(services, api.KindServiceEntry))
	slicesByLabel, podsByLabel := byLabel(endpointSlices), byLabel(pods)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, service := range services {
		candidates := pods
		for key, value := range plainLabels(service) {
			if carrying := podsByLabel[label{key, value}]; len(carrying) < len(candidates) {
				candidates = carrying
			}
		}
		s.pods[service.Key] = service.ReadyPods(slicesByLabel[label{discoveryv1.LabelServiceName, service.Key.Name}], candidates)
		delete(s.views, service.Key)
	}
	return cmp.Or(slices.DeleteFunc([]error{podsErr, slicesErr}, func(err error) bool { return errors.Is(err, ErrNotServed) })...)
}

type label struct{ key, value string }

func byLabel[T metav1.Object](objects []T) map[label][]T {
	index := map[label][]T{}
	for _, object := range objects {
		for key, value := range object.GetLabels() {
			index[label{key, value}] = append(index[label{key, value}], object)
		}
	}
	return index
}

// plainLabels are those of a selector that istiod does not derive, so that a pod has to carry them.
func plainLabels(service *mesh.Service) labels.Set {
	plain := maps.Clone(service.Selector)
	maps.DeleteFunc(plain, func(key, _ string) bool { return strings.HasPrefix(key, "topology.") })
	return plain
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

func (c *Client) podsOf(ctx context.Context, namespace string, services []*mesh.Service) ([]*corev1.Pod, error) {
	if len(services) == 0 {
		return nil, nil
	}
	var options metav1.ListOptions
	if len(services) == 1 {
		options.LabelSelector = plainLabels(services[0]).String()
	}
	return c.Pods(ctx, namespace, options)
}
