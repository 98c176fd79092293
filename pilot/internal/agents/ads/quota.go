package ads

import (
	"cmp"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pilot-status/pilot-status/pilot/internal/agents"
	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// quotas counts the streams that have been let in.
type quotas struct {
	most int

	mu      sync.Mutex
	open    int
	tenants *agents.Quota
}

// newQuotas by default leaves room beside any one tenant, so that none can lock the others out.
func newQuotas(settings agents.Settings) *quotas {
	most := settings.MaxStreams
	perNamespace := cmp.Or(settings.MaxStreamsPerNamespace, most-most/4)
	perAccount := cmp.Or(settings.MaxStreamsPerAccount, most-most/2)
	return &quotas{most: most, tenants: agents.NewQuota("streams", perNamespace, perAccount)}
}

// take counts one more stream of the caller, or says which limit forbids it.
func (q *quotas) take(caller api.Caller) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.tenants.Check(caller.Account()); err != nil && caller.ServiceAccount != "" {
		return err
	}
	if q.open >= q.most {
		return q.full()
	}
	q.open++
	q.tenants.Add(caller.Account(), +1)
	return nil
}

func (q *quotas) release(caller api.Caller) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.open--
	q.tenants.Add(caller.Account(), -1)
}

func (q *quotas) full() error {
	return status.Errorf(codes.ResourceExhausted, "this replica is at its limit of %d streams (--max-streams)", q.most)
}
