package api

import (
	"context"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"k8s.io/apimachinery/pkg/types"
)

// Caller is who opened a gRPC stream.
type Caller struct {
	// Namespace and ServiceAccount are empty unless the caller is a service account,
	// by its token or by its SPIFFE certificate.
	Namespace      string
	ServiceAccount string
	// User and Groups are the caller as Kubernetes authorization names it.
	User   string
	Groups []string
	// Anonymous is set on the plaintext port, where nothing else is known.
	Anonymous bool
	// Credential is what the caller proved itself with.
	Credential Credential
	// AsksEveryReplica is set on the port that istioctl finds by label. It joins the
	// replicas' answers, so each gives only its own share.
	AsksEveryReplica bool
}

// Account returns the caller's service account.
func (c Caller) Account() types.NamespacedName {
	return types.NamespacedName{Namespace: c.Namespace, Name: c.ServiceAccount}
}

// Credential is a token or a certificate. Its dates are zero if they are not known.
type Credential struct {
	// Kind is "token" or "certificate".
	Kind            string
	Issued, Expires time.Time
}

// NearsExpiry reports whether less than a quarter of the credential's life is left, and
// less than a week. One that is renewed at half-life never gets there.
func (c Credential) NearsExpiry(now time.Time) bool {
	return !c.Expires.IsZero() && c.Expires.Sub(now) < min(c.Expires.Sub(c.Issued)/4, 7*24*time.Hour)
}

// Debugger answers one request whose type URL starts with "istio.io/debug". An error
// ends the stream, and should be a gRPC status.
type Debugger func(context.Context, Caller, *discoveryv3.DiscoveryRequest) (*discoveryv3.DiscoveryResponse, error)
