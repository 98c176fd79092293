package api

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations by which a remote cluster is withdrawn.
const (
	// RemoteSecret, on a Gateway, names the Secret to switch off while the Gateway is down or drained.
	RemoteSecret = "pilot-status/remote-secret"
	// WithdrawnBy is our annotation on such a Secret. It lists the Gateways for which we keep it off.
	WithdrawnBy = "pilot-status/withdrawn-by"
	// MultiCluster is the label by which istiod finds the Secrets of remote clusters.
	MultiCluster = "istio/multiCluster"
)

// RemoteSecretOf returns the Secret that a Gateway names, or "".
func RemoteSecretOf(gateway metav1.Object) string {
	return strings.TrimSpace(gateway.GetAnnotations()[RemoteSecret])
}

// Corroboration says whether the failure of some targets is their own, and not the prober's.
type Corroboration struct {
	// Doubt is NoCause if all of them have just failed here and for the peers, after something else passed.
	Doubt Cause
	// Since is when the last of them began to fail.
	Since time.Time
}
