package ingest

import (
	"cmp"
	"time"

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

// WatchAccounts has callers refused once their service account is gone. istiod renews a certificate
// whatever has become of its account, so the certificate alone would let a host in for ever. Call it
// once, before the cluster runs. onDelete must not block.
func (in *Ingest) WatchAccounts(onDelete func()) {
	in.deletedAccounts = map[types.NamespacedName]bool{}
	in.accounts = kube.Watch(in.options.Cluster, kube.Source[*corev1.ServiceAccount, *metav1.PartialObjectMetadata]{
		Resource: corev1.SchemeGroupVersion.WithResource("serviceaccounts"),
		Trim: func(account *corev1.ServiceAccount) *metav1.PartialObjectMetadata {
			return &metav1.PartialObjectMetadata{ObjectMeta: kube.Identity(account)}
		},
	})
	in.accounts.OnChange(func(old, current *metav1.PartialObjectMetadata) {
		name := api.NameOf(cmp.Or(current, old))
		in.mu.Lock()
		delete(in.deletedAccounts, name)
		if current == nil && !in.accountsMustExist() {
			in.deletedAccounts[name] = true
		}
		in.mu.Unlock()
		if current == nil {
			onDelete()
		}
	})
}

// accountsMustExist is false where certificates may name accounts that the cluster never had.
// Only an account that is deleted while this process runs then counts as gone.
func (in *Ingest) accountsMustExist() bool { return in.options.CAAddress != "" }

func (in *Ingest) isGoneLocked(account types.NamespacedName) bool {
	if in.accounts == nil || account.Name == "" {
		return false
	}
	_, exists := in.accounts.Get(account)
	return !exists && in.accounts.State() == kube.Live && (in.accountsMustExist() || in.deletedAccounts[account])
}
