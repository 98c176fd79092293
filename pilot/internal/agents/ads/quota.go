package ads

import (
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/api/nested"
)

// Limits bound the streams of one replica. Zero for a namespace means three quarters of
// Streams, and for an account half, so that no tenant can lock the others out.
type Limits struct {
	Streams, PerNamespace, PerAccount int
}

// tenant is an account, a whole namespace if account is empty, or everyone if both are.
type tenant struct{ namespace, account string }

// quotas counts the streams that have been let in.
type quotas struct {
	limits Limits

	mu   sync.Mutex
	open map[tenant]int
}

func newQuotas(limits Limits) *quotas {
	if limits.PerNamespace == 0 {
		limits.PerNamespace = limits.Streams - limits.Streams/4
	}
	if limits.PerAccount == 0 {
		limits.PerAccount = limits.Streams - limits.Streams/2
	}
	return &quotas{limits: limits, open: map[tenant]int{}}
}

// take counts one more stream of the caller, or says which limit forbids it.
func (q *quotas) take(caller api.Caller) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	known := caller.ServiceAccount != ""
	switch {
	case known && q.open[tenant{caller.Namespace, caller.ServiceAccount}] >= q.limits.PerAccount:
		return status.Errorf(codes.ResourceExhausted, "service account %s/%s is at its limit of %d streams (--max-streams-per-account)",
			caller.Namespace, caller.ServiceAccount, q.limits.PerAccount)
	case known && q.open[tenant{namespace: caller.Namespace}] >= q.limits.PerNamespace:
		return status.Errorf(codes.ResourceExhausted, "namespace %s is at its limit of %d streams (--max-streams-per-namespace)",
			caller.Namespace, q.limits.PerNamespace)
	case q.open[tenant{}] >= q.limits.Streams:
		return q.full()
	}
	q.addLocked(caller.Namespace, caller.ServiceAccount, 1)
	return nil
}

func (q *quotas) release(caller api.Caller) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.addLocked(caller.Namespace, caller.ServiceAccount, -1)
}

func (q *quotas) addLocked(namespace, account string, streams int) {
	tenants := []tenant{{}}
	if account != "" {
		tenants = append(tenants, tenant{namespace: namespace}, tenant{namespace, account})
	}
	for _, t := range tenants {
		nested.Add(q.open, t, streams)
	}
}

func (q *quotas) full() error {
	return status.Errorf(codes.ResourceExhausted, "this replica is at its limit of %d streams (--max-streams)", q.limits.Streams)
}
