package gateways

import (
	"slices"
	"sync"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// input is something that an evaluation read. With only a source, it is the state of that cache.
type input struct {
	source source
	name   types.NamespacedName
	label  kube.Label
}

type source uint8

const (
	fromPods source = iota
	fromSlices
	fromClasses
	fromServiceEntries
	fromEntries
	fromServices
	fromCore
	fromSecrets
)

// finder reads caches for one Gateway at a time, and notes each read in the worklist.
// It asks for a cache when a Gateway first needs it.
type finder struct {
	options *Options
	work    *kube.Worklist[api.Key, input]

	pods           func() *kube.Cache[*kube.Pod]
	slices         func() indexedSlices
	classes        func() *kube.Cache[*gatewayv1.GatewayClass]
	serviceEntries func() *kube.Cache[*istiov1.ServiceEntry]
	entries        func() *kube.Cache[*istiov1.WorkloadEntry]
	services       func() *kube.Cache[*corev1.Service]

	indexes podIndexes

	subject api.Key
	// unsure is set once the evaluation has read a cache that proves nothing.
	unsure bool
}

type indexedSlices struct {
	*kube.Cache[*kube.EndpointSlice]
	index *kube.Index[types.NamespacedName, *kube.EndpointSlice]
}

func newFinder(options *Options, work *kube.Worklist[api.Key, input]) *finder {
	f, c := &finder{options: options, work: work, indexes: newPodIndexes()}, options.Cluster
	f.pods = sync.OnceValue(func() *kube.Cache[*kube.Pod] { return follow(f, fromPods, c.Pods(), sameInstance, f.touchPod) })
	f.slices = sync.OnceValue(func() indexedSlices {
		endpoints := c.EndpointSlices()
		follow(f, fromSlices, endpoints, nil, func(slice *kube.EndpointSlice) { work.Touch(input{source: fromSlices, name: slice.Service}) })
		return indexedSlices{endpoints, kube.NewIndex(endpoints, kube.ByService)}
	})
	f.classes = sync.OnceValue(func() *kube.Cache[*gatewayv1.GatewayClass] {
		return follow(f, fromClasses, c.GatewayClasses(), nil, func(class *gatewayv1.GatewayClass) {
			work.Touch(input{source: fromClasses, name: api.NameOf(class)})
		})
	})
	f.serviceEntries = sync.OnceValue(func() *kube.Cache[*istiov1.ServiceEntry] {
		return followNamespaces(f, fromServiceEntries, c.ServiceEntries())
	})
	f.entries = sync.OnceValue(func() *kube.Cache[*istiov1.WorkloadEntry] { return followNamespaces(f, fromEntries, c.Entries()) })
	f.services = sync.OnceValue(func() *kube.Cache[*corev1.Service] { return followNamespaces(f, fromServices, c.Services()) })
	return f
}

// follow calls touch with both versions of an object that has changed, unless they are the same.
func follow[T kube.Object](f *finder, from source, objects *kube.Cache[T], same func(a, b T) bool, touch func(T)) *kube.Cache[T] {
	objects.OnState(func() { f.work.Touch(input{source: from}) })
	objects.OnChange(func(old, current T) {
		var none T
		if same != nil && old != none && current != none && same(old, current) {
			return
		}
		for _, object := range []T{old, current} {
			if object != none {
				touch(object)
			}
		}
	})
	return objects
}

func followNamespaces[T kube.Object](f *finder, from source, objects *kube.Cache[T]) *kube.Cache[T] {
	return follow(f, from, objects, nil, func(object T) { f.work.Touch(inNamespace(from, object.GetNamespace())) })
}

func inNamespace(from source, namespace string) input {
	return input{source: from, name: types.NamespacedName{Namespace: namespace}}
}

// sameInstance reports whether two versions of a Pod count the same towards health.
func sameInstance(a, b *kube.Pod) bool {
	return a.Trouble == b.Trouble && slices.Equal(a.ProxyIPs, b.ProxyIPs) && len(a.LabelSet) == len(b.LabelSet) && a.Carries(b.LabelSet...)
}

func (f *finder) touchPod(p *kube.Pod) {
	f.work.Touch(input{source: fromPods, name: api.NameOf(p)})
	for _, l := range p.LabelSet {
		f.work.Touch(input{source: fromPods, label: l})
		f.work.Touch(input{source: fromPods, label: l, name: types.NamespacedName{Namespace: p.Namespace}})
	}
}

// during runs the evaluation of one Gateway.
func (f *finder) during(subject api.Key, evaluate func()) {
	f.subject, f.unsure = subject, false
	f.work.Begin(subject)
	f.indexes.during(subject, evaluate)
}

func (f *finder) read(in input, state func() kube.State) {
	f.work.Read(f.subject, in)
	f.work.Read(f.subject, input{source: in.source})
	// We do not start without the right to list entries, so where they are off there are none.
	// Without Services, only some listeners go unchecked.
	mayBeOff := in.source == fromEntries || in.source == fromServiceEntries || in.source == fromServices
	if s := state(); s == kube.Loading || s == kube.Off && !mayBeOff {
		f.unsure = true
	}
}

// selectPods returns the Pods of a namespace, or of all for "", that carry all the labels.
func (f *finder) selectPods(namespace string, labels []kube.Label) []instance {
	pods := f.pods()
	// A Pod that matches has the first label, so every change that matters touches it.
	f.read(input{source: fromPods, label: labels[0], name: types.NamespacedName{Namespace: namespace}}, pods.State)
	var found []instance
	for _, p := range f.indexes.use(f.subject, pods, kube.KeyOf(labels[0])).Get(labels[0]) {
		if (namespace == "" || p.Namespace == namespace) && p.Carries(labels...) {
			found = append(found, instanceOf(p))
		}
	}
	return found
}

func (f *finder) pod(name types.NamespacedName) (*kube.Pod, bool) {
	f.read(input{source: fromPods, name: name}, f.pods().State)
	return f.pods().Get(name)
}

func (f *finder) endpoints(service types.NamespacedName) (found []kube.Endpoint) {
	f.read(input{source: fromSlices, name: service}, f.slices().State)
	for _, slice := range f.slices().index.Get(service) {
		found = append(found, slice.Endpoints...)
	}
	return found
}

// controllerOf goes by Istio's own class names where GatewayClasses cannot be read.
func (f *finder) controllerOf(gateway *gatewayv1.Gateway) string {
	classes, name := f.classes(), types.NamespacedName{Name: string(gateway.Spec.GatewayClassName)}
	f.read(input{source: fromClasses, name: name}, func() kube.State {
		if state := classes.State(); state != kube.Off || api.ControllerOf(gateway, nil) == "" {
			return state
		}
		return kube.Live
	})
	class, _ := classes.Get(name)
	return api.ControllerOf(gateway, class)
}

func (f *finder) entriesWithHost(namespace, host string) []*istiov1.ServiceEntry {
	f.read(inNamespace(fromServiceEntries, namespace), f.serviceEntries().State)
	return slices.DeleteFunc(f.serviceEntries().List(namespace), func(entry *istiov1.ServiceEntry) bool {
		return !slices.Contains(entry.Spec.GetHosts(), host)
	})
}

func (f *finder) workloadEntries(namespace string) []*istiov1.WorkloadEntry {
	f.read(inNamespace(fromEntries, namespace), f.entries().State)
	return f.entries().List(namespace)
}

func (f *finder) servicesOf(p *kube.Pod) []*corev1.Service {
	f.read(inNamespace(fromServices, p.Namespace), f.services().State)
	return slices.DeleteFunc(f.services().List(p.Namespace), func(service *corev1.Service) bool {
		return len(service.Spec.Selector) == 0 || !p.Carries(labelsOf(service.Spec.Selector)...)
	})
}
