package topology

import (
	"slices"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Members returns a service's entries, checked or not, in no order. It goes through the
// whole namespace, so it is for answering a person.
func (t *Tracker) Members(service api.Key) []*istiov1.WorkloadEntry {
	t.mu.Lock()
	defer t.mu.Unlock()
	var entries []*istiov1.WorkloadEntry
	for m := range t.byLabel[label{namespace: service.Namespace}] {
		if slices.Contains(m.uncheckedIn, service) || m.target != nil && slices.Contains(m.target.Services, service) {
			entries = append(entries, m.entry)
		}
	}
	return entries
}
