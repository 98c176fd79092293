package agents

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api/nested"
)

// Quota bounds what each service account and each namespace holds. It is not safe for concurrent use.
type Quota struct {
	things                   string
	perNamespace, perAccount int
	byNamespace              map[string]int
	byAccount                map[types.NamespacedName]int
}

// NewQuota returns a Quota of things, as the flags --max-THINGS-per-account and --max-THINGS-per-namespace name them.
func NewQuota(things string, perNamespace, perAccount int) *Quota {
	return &Quota{things, perNamespace, perAccount, map[string]int{}, map[types.NamespacedName]int{}}
}

// Add changes what an account holds.
func (q *Quota) Add(account types.NamespacedName, delta int) {
	nested.Add(q.byNamespace, account.Namespace, delta)
	nested.Add(q.byAccount, account, delta)
}

// Check says why an account has no room for one more, if it has none.
func (q *Quota) Check(account types.NamespacedName) error {
	switch {
	case q.byAccount[account] >= q.perAccount:
		return status.Errorf(codes.ResourceExhausted, "service account %q of namespace %s is at its limit of %d %s (--max-%[4]s-per-account)",
			account.Name, account.Namespace, q.perAccount, q.things)
	case q.byNamespace[account.Namespace] >= q.perNamespace:
		return status.Errorf(codes.ResourceExhausted, "namespace %s is at its limit of %d %s (--max-%[3]s-per-namespace)", account.Namespace, q.perNamespace, q.things)
	default:
		return nil
	}
}
