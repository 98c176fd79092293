package inspect

import (
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/cluster"
	"github.com/pilot-status/pilot-status/pilot/internal/model"
)

// Follow keeps the Fleet in step with the cluster's caches. Call it once, before any
// view is served.
func (f *Fleet) Follow(c *cluster.Cluster) {
	follow(f, model.KindEntry, c.Entries(), func(entry *istiov1.WorkloadEntry) (model.Stored, string) {
		return model.ReadIstio(entry.Status.GetConditions()), entry.Spec.GetAddress()
	})
	follow(f, model.KindGroup, c.Groups(), func(group *istiov1.WorkloadGroup) (model.Stored, string) {
		return model.ReadIstio(group.Status.GetConditions()), ""
	})
	follow(f, model.KindServiceEntry, c.ServiceEntries(), func(service *istiov1.ServiceEntry) (model.Stored, string) {
		return model.ReadIstio(service.Status.GetConditions()), ""
	})
	follow(f, model.KindService, c.Services(), func(service *corev1.Service) (model.Stored, string) {
		return model.ReadGateway(service.Status.Conditions), ""
	})
	follow(f, model.KindIstioGateway, c.IstioGateways(), func(gateway *istiov1.Gateway) (model.Stored, string) {
		return model.ReadIstio(gateway.Status.GetConditions()), ""
	})
	follow(f, model.KindGateway, c.Gateways(), func(gateway *gatewayv1.Gateway) (model.Stored, string) {
		address := ""
		if addresses := gateway.Status.Addresses; len(addresses) > 0 {
			address = addresses[0].Value
		}
		return model.ReadGateway(gateway.Status.Conditions), address
	})
}

func follow[T cluster.Object](f *Fleet, kind model.Kind, cache *cluster.Cache[T], read func(T) (stored model.Stored, address string)) {
	f.sources[kind] = source{
		get:  func(name types.NamespacedName) (metav1.Object, bool) { return cache.Get(name) },
		read: func(object metav1.Object) (model.Stored, string) { return read(object.(T)) },
	}
	cache.OnChange(func(old, current T) {
		var none T
		switch key := model.KeyOf(kind, cluster.Either(old, current)); none {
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
func (f *Fleet) cached(key model.Key) *record {
	if source, followed := f.sources[key.Kind]; followed {
		if object, exists := source.get(key.NamespacedName()); exists {
			return f.read(key, kept{object: object})
		}
	}
	return nil
}
