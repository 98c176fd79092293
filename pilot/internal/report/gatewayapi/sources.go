package gatewayapi

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"

	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

func watchRoutes(c *kube.Cluster) map[string]*kube.Cache[*route] {
	return map[string]*kube.Cache[*route]{
		kindHTTPRoute: watchRoute[*gatewayv1.HTTPRoute](c, kindHTTPRoute),
		kindGRPCRoute: watchRoute[*gatewayv1.GRPCRoute](c, kindGRPCRoute),
		kindTLSRoute:  watchRoute[*gatewayv1.TLSRoute](c, kindTLSRoute),
		kindTCPRoute:  watchRoute[*gatewayv1.TCPRoute](c, kindTCPRoute),
	}
}

func watchRoute[Raw kube.Object](c *kube.Cluster, kind string) *kube.Cache[*route] {
	return kube.Watch(c, kube.Source[Raw, *route]{
		Resource: schema.GroupVersion(gatewayv1.GroupVersion).WithResource(strings.ToLower(shortKind(kind)) + "s"),
		Trim:     func(from Raw) *route { return trimRoute(kind, from) },
		Status:   (*route).encodeStatus,
	})
}

func watchListenerSets(c *kube.Cluster) *kube.Cache[*gatewayv1.ListenerSet] {
	return kube.Watch(c, kube.Source[*gatewayv1.ListenerSet, *gatewayv1.ListenerSet]{
		Resource: schema.GroupVersion(gatewayv1.GroupVersion).WithResource("listenersets"),
		Trim:     kube.Whole[*gatewayv1.ListenerSet],
		Status:   func(set *gatewayv1.ListenerSet) ([]byte, error) { return json.Marshal(set.Status) },
	})
}

func watchPolicies(c *kube.Cluster) *kube.Cache[*gatewayv1.BackendTLSPolicy] {
	return kube.Watch(c, kube.Source[*gatewayv1.BackendTLSPolicy, *gatewayv1.BackendTLSPolicy]{
		Resource: schema.GroupVersion(gatewayv1.GroupVersion).WithResource("backendtlspolicies"),
		Trim:     kube.Whole[*gatewayv1.BackendTLSPolicy],
		Status:   func(policy *gatewayv1.BackendTLSPolicy) ([]byte, error) { return json.Marshal(policy.Status) },
	})
}

// watchGrants uses v1beta1, which every release of the Gateway API serves.
func watchGrants(c *kube.Cluster) *kube.Cache[*gatewayv1beta1.ReferenceGrant] {
	return kube.Watch(c, kube.Source[*gatewayv1beta1.ReferenceGrant, *gatewayv1beta1.ReferenceGrant]{
		Resource: schema.GroupVersion(gatewayv1beta1.GroupVersion).WithResource("referencegrants"),
		Trim:     kube.Whole[*gatewayv1beta1.ReferenceGrant],
	})
}

func watchSecrets(c *kube.Cluster) *kube.Cache[*credential] {
	// These types are never certificates, and are the largest and the most sensitive.
	const wanted = "type!=helm.sh/release.v1,type!=" + string(corev1.SecretTypeServiceAccountToken)
	return kube.Watch(c, kube.Source[*corev1.Secret, *credential]{
		Resource:      corev1.SchemeGroupVersion.WithResource("secrets"),
		FieldSelector: wanted,
		Trim:          trimSecret,
	})
}

func watchConfigMaps(c *kube.Cluster) *kube.Cache[*credential] {
	return kube.Watch(c, kube.Source[*corev1.ConfigMap, *credential]{
		Resource: corev1.SchemeGroupVersion.WithResource("configmaps"),
		Trim:     trimConfigMap,
	})
}
