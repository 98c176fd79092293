package inspect

import (
	"cmp"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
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
		switch key := api.KeyOf(kind, cmp.Or(current, old)); none {
		case current:
			f.remove(key, old)
		case old:
			f.put(key, nil, current)
		default:
			f.put(key, old, current)
		}
	})
}
