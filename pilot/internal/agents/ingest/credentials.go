package ingest

import (
	"cmp"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// expiryWarning returns what the entry should say of the session's credential, if anything.
func (s *session) expiryWarning(now time.Time) string {
	c := s.caller.Credential
	if !c.NearsExpiry(now) {
		return ""
	}
	return "its " + c.Kind + " is valid only until " + c.Expires.UTC().Format(time.RFC3339)
}

// countExpiringLocked sets the gauge. A namespace that has had agents stays, at zero.
func (in *Ingest) countExpiringLocked(now time.Time) {
	for namespace := range in.expiringIn {
		in.expiringIn[namespace] = 0
	}
	for name, s := range in.sessions {
		agents := in.expiringIn[name.Namespace]
		if s.caller.Credential.NearsExpiry(now) {
			agents++
		}
		in.expiringIn[name.Namespace] = agents
	}
	for namespace, agents := range in.expiringIn {
		in.expiring.WithLabelValues(namespace).Set(float64(agents))
	}
}

// Accounts knows which service accounts are gone. istiod renews a certificate whatever
// has become of its account, so the certificate alone would let a host in for ever.
type Accounts struct {
	cache *kube.Cache[*metav1.PartialObjectMetadata]
	// mustExist is unset where certificates may name accounts that the cluster never had.
	mustExist bool

	mu      sync.Mutex
	deleted map[types.NamespacedName]bool
}

// WatchAccounts returns the Accounts of a cluster. Unless mustExist is set, only an
// account that is deleted while this process runs counts as gone.
func WatchAccounts(c *kube.Cluster, mustExist bool) *Accounts {
	a := &Accounts{mustExist: mustExist, deleted: map[types.NamespacedName]bool{}}
	a.cache = kube.Watch(c, kube.Source[*corev1.ServiceAccount, *metav1.PartialObjectMetadata]{
		Resource: corev1.SchemeGroupVersion.WithResource("serviceaccounts"),
		Trim: func(account *corev1.ServiceAccount) *metav1.PartialObjectMetadata {
			return &metav1.PartialObjectMetadata{ObjectMeta: kube.Identity(account)}
		},
	})
	return a
}

// OnDelete calls handler, which must not block, after an account has been deleted. Call it once.
func (a *Accounts) OnDelete(handler func()) {
	a.cache.OnChange(func(old, current *metav1.PartialObjectMetadata) {
		name := api.NameOf(cmp.Or(current, old))
		a.mu.Lock()
		delete(a.deleted, name)
		if current == nil && !a.mustExist {
			a.deleted[name] = true
		}
		a.mu.Unlock()
		if current == nil {
			handler()
		}
	})
}

// check refuses a caller whose account is gone. A nil Accounts refuses nobody.
func (a *Accounts) check(caller api.Caller) error {
	if a == nil || caller.ServiceAccount == "" {
		return nil
	}
	name := caller.Account()
	if _, exists := a.cache.Get(name); exists || a.cache.State() != kube.Live {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.mustExist || a.deleted[name] {
		return status.Errorf(codes.PermissionDenied, "service account %s does not exist", name)
	}
	return nil
}
