package gateways

import (
	"slices"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// maxIndexes is far more than the label keys that a mesh's Gateways select by.
const maxIndexes = 64

type podIndex = kube.Index[kube.Label, *kube.Pod]

// finder reads caches for one Gateway at a time.
type finder struct {
	options *Options

	pod            func(types.NamespacedName) *kube.Pod
	podsWith       func(namespace string, label podLabel) *kube.Cache[*kube.Pod]
	slices         func(service types.NamespacedName) []*kube.EndpointSlice
	class          func(types.NamespacedName) *gatewayv1.GatewayClass
	serviceEntries func(namespace string) []*istiov1.ServiceEntry
	entries        func(namespace string) []*istiov1.WorkloadEntry
	services       func(namespace string) []*corev1.Service

	// indexes holds a podIndex for each label key that selectors have lately used. Most Pods
	// are in none of them, but every change of a Pod is offered to all.
	indexes *lru.Cache

	// unsure is set once the evaluation has read a cache that proves nothing.
	unsure bool
}

func newFinder(options *Options, work *kube.Worklist[api.Key]) *finder {
	c := options.Cluster
	f := &finder{options: options}
	f.indexes = lru.NewWithEvictionFunc(maxIndexes, func(_ lru.Key, index any) { index.(*podIndex).Close() })
	needed := func(_ string, state kube.State) { f.unsure = f.unsure || state != kube.Live }
	// We do not start without the right to list entries, so where they are off there are none.
	// Without Services, only some listeners go unchecked.
	optional := func(_ string, state kube.State) { f.unsure = f.unsure || state == kube.Loading }
	pods := kube.Input[*kube.Pod]{Work: work, Open: c.Pods, Same: sameInstance, Check: needed}
	f.pod = pods.ByName()
	f.podsWith = kube.ByKey(pods, podLabels)
	f.slices = kube.Input[*kube.EndpointSlice]{Work: work, Open: c.EndpointSlices, Check: needed}.ByIndex(kube.ByService)
	f.class = kube.Input[*gatewayv1.GatewayClass]{Work: work, Open: c.GatewayClasses, Check: optional}.ByName()
	f.serviceEntries = kube.Input[*istiov1.ServiceEntry]{Work: work, Open: c.ServiceEntries, Check: optional}.ByNamespace()
	f.entries = kube.Input[*istiov1.WorkloadEntry]{Work: work, Open: c.Entries, Check: optional}.ByNamespace()
	f.services = kube.Input[*corev1.Service]{Work: work, Open: c.Services, Check: optional}.ByNamespace()
	return f
}

// sameInstance reports whether two versions of a Pod count the same towards health.
func sameInstance(a, b *kube.Pod) bool {
	return a.Trouble == b.Trouble && slices.Equal(a.ProxyIPs, b.ProxyIPs) && len(a.LabelSet) == len(b.LabelSet) && a.Carries(b.LabelSet...)
}

// podLabel stands for the Pods that have a label, in one namespace or, for "", in all.
type podLabel struct {
	namespace string
	label     kube.Label
}

func podLabels(p *kube.Pod) (all []podLabel) {
	for _, l := range p.LabelSet {
		all = append(all, podLabel{"", l}, podLabel{p.Namespace, l})
	}
	return all
}

// selectPods returns the Pods of a namespace, or of all for "", that carry all the labels.
func (f *finder) selectPods(namespace string, labels []kube.Label) []instance {
	// A Pod that matches has the first label, so every change that matters touches it.
	pods := f.podsWith(namespace, podLabel{namespace, labels[0]})
	key := kube.KeyOf(labels[0])
	index, indexed := f.indexes.Get(key)
	if !indexed {
		index = kube.NewIndex(pods, func(p *kube.Pod) []kube.Label { return p.Labelled(key) })
		f.indexes.Add(key, index)
	}
	var found []instance
	for _, p := range index.(*podIndex).Get(labels[0]) {
		if (namespace == "" || p.Namespace == namespace) && p.Carries(labels...) {
			found = append(found, instanceOf(p))
		}
	}
	return found
}

func (f *finder) endpoints(service types.NamespacedName) (found []kube.Endpoint) {
	for _, slice := range f.slices(service) {
		found = append(found, slice.Endpoints...)
	}
	return found
}

// controllerOf goes by Istio's own class names where GatewayClasses cannot be read.
func (f *finder) controllerOf(gateway *gatewayv1.Gateway) string {
	class := f.class(types.NamespacedName{Name: string(gateway.Spec.GatewayClassName)})
	if api.ControllerOf(gateway, nil) == "" && f.options.Cluster.GatewayClasses().State() == kube.Off {
		f.unsure = true
	}
	return api.ControllerOf(gateway, class)
}

func (f *finder) entriesWithHost(namespace, host string) []*istiov1.ServiceEntry {
	return slices.DeleteFunc(f.serviceEntries(namespace), func(entry *istiov1.ServiceEntry) bool {
		return !slices.Contains(entry.Spec.GetHosts(), host)
	})
}

func (f *finder) servicesOf(p *kube.Pod) []*corev1.Service {
	return slices.DeleteFunc(f.services(p.Namespace), func(service *corev1.Service) bool {
		return len(service.Spec.Selector) == 0 || !p.Carries(labelsOf(service.Spec.Selector)...)
	})
}
