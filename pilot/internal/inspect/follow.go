package inspect

import (
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// Follow keeps the Fleet in step with the cluster's caches. Call it once, before any
// view is served.
func (f *Fleet) Follow(c *kube.Cluster) {
	follow(f, api.KindEntry, c.Entries(), func(entry *istiov1.WorkloadEntry) (api.Stored, string) {
		return api.ReadIstio(entry.Status.GetConditions()), entry.Spec.GetAddress()
	})
	follow(f, api.KindGroup, c.Groups(), func(group *istiov1.WorkloadGroup) (api.Stored, string) {
		return api.ReadIstio(group.Status.GetConditions()), ""
	})
	follow(f, api.KindServiceEntry, c.ServiceEntries(), func(service *istiov1.ServiceEntry) (api.Stored, string) {
		return api.ReadIstio(service.Status.GetConditions()), ""
	})
	follow(f, api.KindService, c.Services(), func(service *corev1.Service) (api.Stored, string) {
		return api.ReadGateway(service.Status.Conditions), ""
	})
	follow(f, api.KindIstioGateway, c.IstioGateways(), func(gateway *istiov1.Gateway) (api.Stored, string) {
		return api.ReadIstio(gateway.Status.GetConditions()), ""
	})
	follow(f, api.KindGateway, c.Gateways(), func(gateway *gatewayv1.Gateway) (api.Stored, string) {
		address := ""
		if addresses := gateway.Status.Addresses; len(addresses) > 0 {
			address = addresses[0].Value
		}
		return api.ReadGateway(gateway.Status.Conditions), address
	})
}

func follow[T kube.Object](f *Fleet, kind api.Kind, cache *kube.Cache[T], read func(T) (stored api.Stored, address string)) {
	f.sources[kind] = source{
		get:  func(name types.NamespacedName) (metav1.Object, bool) { return cache.Get(name) },
		read: func(object metav1.Object) (api.Stored, string) { return read(object.(T)) },
	}
	cache.OnChange(func(old, current T) {
		var none T
		switch key := api.KeyOf(kind, kube.Either(old, current)); none {
		case current:
			f.remove(key)
		case old:
			f.put(key, nil, current)
		default:
			f.put(key, old, current)
		}
	})
}

// cached returns a record of an object, with no history, or nil if there is no such object.
func (f *Fleet) cached(key api.Key) *record {
	if source, followed := f.sources[key.Kind]; followed {
		if object, exists := source.get(key.NamespacedName()); exists {
			return f.read(key, kept{object: object})
		}
	}
	return nil
}
