package api

import (
	"maps"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// StoredOn reads the conditions of an object of any kind that has health.
func StoredOn(object metav1.Object) Stored {
	switch o := object.(type) {
	case *istiov1.WorkloadEntry:
		return ReadIstio(o.Status.GetConditions())
	case *istiov1.WorkloadGroup:
		return ReadIstio(o.Status.GetConditions())
	case *istiov1.ServiceEntry:
		return ReadIstio(o.Status.GetConditions())
	case *istiov1.Gateway:
		return ReadIstio(o.Status.GetConditions())
	case *corev1.Service:
		return ReadGateway(o.Status.Conditions)
	case *gatewayv1.Gateway:
		return ReadGateway(o.Status.Conditions)
	default:
		return Stored{}
	}
}

// SameIntent reports whether a change left an object's generation, annotations and labels alone.
func SameIntent(old, current metav1.Object) bool {
	return old.GetGeneration() == current.GetGeneration() &&
		maps.Equal(old.GetAnnotations(), current.GetAnnotations()) && maps.Equal(old.GetLabels(), current.GetLabels())
}
