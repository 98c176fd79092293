package api

import (
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Kind is a kind of thing that has health.
type Kind string

// The values of Kind. Each has a row in Kinds.
const (
	KindEntry        Kind = "WorkloadEntry"
	KindGroup        Kind = "WorkloadGroup"
	KindServiceEntry Kind = "ServiceEntry"
	KindService      Kind = "Service"
	KindIstioGateway Kind = "IstioGateway"
	KindGateway      Kind = "Gateway"
	// KindGatewayPod is one pod or address behind gateways. Its value is a metric's label.
	KindGatewayPod Kind = "GatewayReplica"
	// KindListener is one listener on one such pod or address.
	KindListener Kind = "GatewayListener"
	// KindEndpoint is one address of a ServiceEntry's inline endpoints or DNS hosts.
	KindEndpoint Kind = "InlineEndpoint"
)

// KindInfo is what the stages need to know of a Kind.
type KindInfo struct {
	Kind Kind
	// Resource and ObjectKind name the kind in the API. Both are empty for a kind that
	// is probed but has no object of its own.
	Resource   schema.GroupVersionResource
	ObjectKind string
	// Condition is the type of the condition that holds its health.
	Condition string
	// Probed is set for the kinds of Targets. The others sum the health of Targets up.
	Probed bool
	// Shared is set when every replica has the kind's Targets, so that a peer can try them.
	Shared bool
}

// Kinds returns the table of kinds.
func Kinds() [9]KindInfo {
	istio := istiov1.SchemeGroupVersion.WithResource
	services := schema.GroupVersionResource{Version: "v1", Resource: "services"}
	gateways := schema.GroupVersion(gatewayv1.GroupVersion).WithResource("gateways")
	return [...]KindInfo{
		{Kind: KindEntry, Resource: istio("workloadentries"), ObjectKind: "WorkloadEntry", Condition: Healthy, Probed: true, Shared: true},
		{Kind: KindGroup, Resource: istio("workloadgroups"), ObjectKind: "WorkloadGroup", Condition: Healthy},
		{Kind: KindServiceEntry, Resource: istio("serviceentries"), ObjectKind: "ServiceEntry", Condition: Healthy},
		{Kind: KindService, Resource: services, ObjectKind: "Service", Condition: PrefixedHealthy},
		{Kind: KindIstioGateway, Resource: istio("gateways"), ObjectKind: "Gateway", Condition: Healthy},
		{Kind: KindGateway, Resource: gateways, ObjectKind: "Gateway", Condition: PrefixedHealthy},
		{Kind: KindGatewayPod, Probed: true},
		{Kind: KindListener, Probed: true},
		{Kind: KindEndpoint, Probed: true},
	}
}

// Info returns the kind's row of the table, or the zero KindInfo for an unknown kind.
func (k Kind) Info() KindInfo {
	for _, info := range Kinds() {
		if info.Kind == k {
			return info
		}
	}
	return KindInfo{}
}
