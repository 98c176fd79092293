package fleet

import (
	"context"
	"errors"
	"maps"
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
	// The services of one kind and namespace share a request.
	scopes := map[api.Key][]*mesh.Service{}
	for _, o := range services {
		if service := o.Model(); service != nil && service.Routed() && !service.Inline() {
			scope := api.Key{Kind: o.Key.Kind, Namespace: o.Key.Namespace}
			scopes[scope] = append(scopes[scope], service)
		}
	}
	var requests errgroup.Group
	requests.SetLimit(Concurrency)
	for scope, services := range scopes {
		requests.Go(func() error { return s.readPodsOf(ctx, scope, services) })
	}
	err := requests.Wait()
	s.podsMissing = s.podsMissing || err != nil
	return err
}

func (s *Surroundings) readPodsOf(ctx context.Context, scope api.Key, services []*mesh.Service) (err error) {
	var options metav1.ListOptions
	if len(services) == 1 {
		options.LabelSelector = wantedLabels(services[0]).String()
	}
	var endpointSlices []*discoveryv1.EndpointSlice
	var pods []*corev1.Pod
	if scope.Kind == api.KindService {
		resource := discoveryv1.SchemeGroupVersion.WithResource("endpointslices")
		endpointSlices, err = listAs[discoveryv1.EndpointSlice](ctx, s.client, resource, scope.Namespace, options)
	} else {
		pods, err = s.client.Pods(ctx, scope.Namespace, options)
	}
	slicesWith, podsWith := byLabel(endpointSlices), byLabel(pods)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, service := range services {
		wanted := wantedLabels(service)
		s.pods[service.Key] = service.ReadyPods(slicesWith(wanted), podsWith(wanted))
		delete(s.views, service.Key)
	}
	if errors.Is(err, ErrNotServed) {
		return nil
	}
	return err
}

// byLabel returns a function that gives the objects which have the rarest of some labels.
func byLabel[T metav1.Object](objects []T) func(labels.Set) []T {
	type label struct{ key, value string }
	index := map[label][]T{}
	for _, object := range objects {
		for key, value := range object.GetLabels() {
			index[label{key, value}] = append(index[label{key, value}], object)
		}
	}
	return func(wanted labels.Set) []T {
		fewest := objects
		for key, value := range wanted {
			if carrying := index[label{key, value}]; len(carrying) < len(fewest) {
				fewest = carrying
			}
		}
		return fewest
	}
}

// wantedLabels are those that a Service's EndpointSlices have to carry, or a ServiceEntry's pods.
// A pod need not carry those that istiod derives.
func wantedLabels(service *mesh.Service) labels.Set {
	if service.Key.Kind == api.KindService {
		return labels.Set{discoveryv1.LabelServiceName: service.Key.Name}
	}
	plain := maps.Clone(service.Selector)
	maps.DeleteFunc(plain, func(key, _ string) bool { return strings.HasPrefix(key, "topology.") })
	return plain
}
