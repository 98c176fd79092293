package kube

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// Identity returns the metadata that a cache and the write queue need, for a Trim to start from.
func Identity(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:       object.GetNamespace(),
		Name:            object.GetName(),
		UID:             object.GetUID(),
		ResourceVersion: object.GetResourceVersion(),
		Generation:      object.GetGeneration(),
	}
}

// Namespaces returns the cache of Namespaces, which holds their names and labels.
func (c *Cluster) Namespaces() *Cache[*metav1.PartialObjectMetadata] {
	return Watch(c, Source[*corev1.Namespace, *metav1.PartialObjectMetadata]{
		Resource:      corev1.SchemeGroupVersion.WithResource("namespaces"),
		ClusterScoped: true,
		Trim: func(namespace *corev1.Namespace) *metav1.PartialObjectMetadata {
			trimmed := &metav1.PartialObjectMetadata{ObjectMeta: Identity(namespace)}
			trimmed.Labels = namespace.Labels
			return trimmed
		},
	})
}

// GatewayClasses returns the cache of GatewayClasses.
func (c *Cluster) GatewayClasses() *Cache[*gatewayv1.GatewayClass] {
	return Watch(c, Source[*gatewayv1.GatewayClass, *gatewayv1.GatewayClass]{
		Resource:      schema.GroupVersion(gatewayv1.GroupVersion).WithResource("gatewayclasses"),
		ClusterScoped: true,
		Trim:          Whole[*gatewayv1.GatewayClass],
		Status:        func(class *gatewayv1.GatewayClass) ([]byte, error) { return json.Marshal(class.Status) },
	})
}

// EndpointSlice is what is kept of an EndpointSlice.
type EndpointSlice struct {
	metav1.ObjectMeta
	Service   types.NamespacedName
	PortNames []string
	Endpoints []Endpoint
}

// Endpoint is one address of a Service.
type Endpoint struct {
	Address string
	// Pod is the name of the Pod that has the address, if one in the Service's namespace does.
	Pod   string
	Ready bool
	Zone  string
}

// EndpointSlices returns the cache of EndpointSlices.
func (c *Cluster) EndpointSlices() *Cache[*EndpointSlice] {
	return Watch(c, Source[*discoveryv1.EndpointSlice, *EndpointSlice]{
		Resource: discoveryv1.SchemeGroupVersion.WithResource("endpointslices"),
		Trim:     trimEndpointSlice,
	})
}

// ByService is the key of an Index of EndpointSlices.
func ByService(slice *EndpointSlice) []types.NamespacedName {
	return []types.NamespacedName{slice.Service}
}

func trimEndpointSlice(slice *discoveryv1.EndpointSlice) *EndpointSlice {
	trimmed := &EndpointSlice{
		ObjectMeta: Identity(slice),
		Service:    types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]},
	}
	for _, port := range slice.Ports {
		trimmed.PortNames = append(trimmed.PortNames, ptr.Deref(port.Name, ""))
	}
	for _, endpoint := range slice.Endpoints {
		if len(endpoint.Addresses) == 0 {
			continue
		}
		// Addresses after the first have no meaning.
		kept := Endpoint{Address: endpoint.Addresses[0], Ready: mesh.IsReadyEndpoint(endpoint), Zone: ptr.Deref(endpoint.Zone, "")}
		if ref := endpoint.TargetRef; ref != nil && ref.Kind == "Pod" && (ref.Namespace == "" || ref.Namespace == slice.Namespace) {
			kept.Pod = ref.Name
		}
		trimmed.Endpoints = append(trimmed.Endpoints, kept)
	}
	return trimmed
}
