package ingest

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api/nested"
)

// Limits bound the registered entries, over all replicas. Those that are being registered
// as a limit is reached may pass it.
type Limits struct {
	PerNamespace, PerAccount int
}

// account is an entry's serviceAccount. Entries that name none share one in each namespace.
type account struct{ namespace, name string }

// registrations counts the registered entries in the cache.
type registrations struct {
	limits      Limits
	byNamespace map[string]int
	byAccount   map[account]int
}

func newRegistrations(limits Limits) registrations {
	return registrations{limits: limits, byNamespace: map[string]int{}, byAccount: map[account]int{}}
}

// add counts an entry, which may be nil, or with -1 stops counting it.
func (r registrations) add(entry *istiov1.WorkloadEntry, sign int) {
	if entry != nil && registered(entry) {
		nested.Add(r.byNamespace, entry.Namespace, sign)
		nested.Add(r.byAccount, account{entry.Namespace, entry.Spec.GetServiceAccount()}, sign)
	}
}

// check says why there is no room for a new entry, if there is none.
func (r registrations) check(entry *istiov1.WorkloadEntry) error {
	switch name := entry.Spec.GetServiceAccount(); {
	case r.byAccount[account{entry.Namespace, name}] >= r.limits.PerAccount:
		return status.Errorf(codes.ResourceExhausted, "service account %q of namespace %s is at its limit of %d registered entries (--max-entries-per-account)",
			name, entry.Namespace, r.limits.PerAccount)
	case r.byNamespace[entry.Namespace] >= r.limits.PerNamespace:
		return status.Errorf(codes.ResourceExhausted, "namespace %s is at its limit of %d registered entries (--max-entries-per-namespace)",
			entry.Namespace, r.limits.PerNamespace)
	default:
		return nil
	}
}
