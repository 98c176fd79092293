package kube

import (
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Entries returns the cache of WorkloadEntries.
func (c *Cluster) Entries() *Cache[*istiov1.WorkloadEntry] {
	return Watch(c, Source[*istiov1.WorkloadEntry, *istiov1.WorkloadEntry]{
		Resource: api.KindEntry.Info().Resource,
		Required: true,
		Trim:     c.shareLabels,
		Status:   func(entry *istiov1.WorkloadEntry) ([]byte, error) { return protojson.Marshal(&entry.Status) },
	})
}

// Groups returns the cache of WorkloadGroups.
func (c *Cluster) Groups() *Cache[*istiov1.WorkloadGroup] {
	return Watch(c, Source[*istiov1.WorkloadGroup, *istiov1.WorkloadGroup]{
		Resource: api.KindGroup.Info().Resource,
		Required: true,
		Trim:     Whole[*istiov1.WorkloadGroup],
		Status:   func(group *istiov1.WorkloadGroup) ([]byte, error) { return protojson.Marshal(&group.Status) },
	})
}

// ServiceEntries returns the cache of ServiceEntries.
func (c *Cluster) ServiceEntries() *Cache[*istiov1.ServiceEntry] {
	return Watch(c, Source[*istiov1.ServiceEntry, *istiov1.ServiceEntry]{
		Resource: api.KindServiceEntry.Info().Resource,
		Required: true,
		Trim:     Whole[*istiov1.ServiceEntry],
		Status:   func(service *istiov1.ServiceEntry) ([]byte, error) { return protojson.Marshal(&service.Status) },
	})
}

// IstioGateways returns the cache of networking.istio.io Gateways.
func (c *Cluster) IstioGateways() *Cache[*istiov1.Gateway] {
	return Watch(c, Source[*istiov1.Gateway, *istiov1.Gateway]{
		Resource: api.KindIstioGateway.Info().Resource,
		Trim:     Whole[*istiov1.Gateway],
		Status:   func(gateway *istiov1.Gateway) ([]byte, error) { return protojson.Marshal(&gateway.Status) },
	})
}

// Gateways returns the cache of Gateway API Gateways.
func (c *Cluster) Gateways() *Cache[*gatewayv1.Gateway] {
	return Watch(c, Source[*gatewayv1.Gateway, *gatewayv1.Gateway]{
		Resource: api.KindGateway.Info().Resource,
		Trim:     Whole[*gatewayv1.Gateway],
		Status:   func(gateway *gatewayv1.Gateway) ([]byte, error) { return json.Marshal(gateway.Status) },
	})
}
