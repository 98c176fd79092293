package inspect

import (
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// Follow keeps the Fleet in step with the cluster's caches. Call it once, before any
// view is served.
func (f *Fleet) Follow(c *kube.Cluster) {
	follow(f, api.KindEntry, c.Entries())
	follow(f, api.KindGroup, c.Groups())
	follow(f, api.KindServiceEntry, c.ServiceEntries())
	follow(f, api.KindService, c.Services())
	follow(f, api.KindIstioGateway, c.IstioGateways())
	follow(f, api.KindGateway, c.Gateways())
}

func follow[T kube.Object](f *Fleet, kind api.Kind, cache *kube.Cache[T]) {
	cache.OnChange(func(old, current T) {
		var none T
		switch key := api.KeyOf(kind, kube.Either(old, current)); none {
		case current:
			f.remove(key, old)
		case old:
			f.put(key, nil, current)
		default:
			f.put(key, old, current)
		}
	})
}

func conditionsOf(object metav1.Object) (stored api.Stored, address string) {
	switch o := object.(type) {
	case *istiov1.WorkloadEntry:
		return api.ReadIstio(o.Status.GetConditions()), o.Spec.GetAddress()
	case *istiov1.WorkloadGroup:
		return api.ReadIstio(o.Status.GetConditions()), ""
	case *istiov1.ServiceEntry:
		return api.ReadIstio(o.Status.GetConditions()), ""
	case *istiov1.Gateway:
		return api.ReadIstio(o.Status.GetConditions()), ""
	case *corev1.Service:
		return api.ReadGateway(o.Status.Conditions), ""
	case *gatewayv1.Gateway:
		if len(o.Status.Addresses) > 0 {
			address = o.Status.Addresses[0].Value
		}
		return api.ReadGateway(o.Status.Conditions), address
	default:
		return api.Stored{}, ""
	}
}

func putInMesh(m *mesh.Mesh, object metav1.Object) {
	switch o := object.(type) {
	case *istiov1.WorkloadEntry:
		m.PutEntry(o)
	case *istiov1.WorkloadGroup:
		m.Put(mesh.FromGroup(o))
	case *istiov1.ServiceEntry:
		m.Put(mesh.FromServiceEntry(o))
	case *corev1.Service:
		m.Put(mesh.FromService(o))
	}
}
