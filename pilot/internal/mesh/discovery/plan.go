package discovery

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// writes are what turns a group's entries into the wanted ones.
type writes struct {
	changes   []change
	deletions []*istiov1.WorkloadEntry
}

// change creates an entry if have is nil, and deletes one if want is.
type change struct{ have, want *istiov1.WorkloadEntry }

func (c change) name() string { return cmp.Or(c.have, c.want).Name }

// plan returns the writes that are due. With nothing wanted, discovery has ended and all entries go.
func plan(existing, wanted []*istiov1.WorkloadEntry, now time.Time) (due writes) {
	surplus := slices.SortedFunc(slices.Values(existing), func(a, b *istiov1.WorkloadEntry) int { return strings.Compare(a.Name, b.Name) })
	take := func(fits func(*istiov1.WorkloadEntry) bool) (found *istiov1.WorkloadEntry) {
		if i := slices.IndexFunc(surplus, fits); i >= 0 {
			found = surplus[i]
			surplus = slices.Delete(surplus, i, i+1)
		}
		return found
	}
	replaced := false
	for _, want := range wanted {
		have := take(func(have *istiov1.WorkloadEntry) bool { return have.Name == want.Name })
		if have == nil { // Names differ between dns:// and srv://, but an endpoint keeps its health and its drain.
			have = take(func(have *istiov1.WorkloadEntry) bool {
				return have.Spec.GetAddress() == want.Spec.GetAddress() && maps.Equal(have.Spec.GetPorts(), want.Spec.GetPorts())
			})
		}
		if have == nil || !follows(have, want) {
			due.changes = append(due.changes, change{have, want})
		}
		replaced = replaced || have != nil && mesh.StandingOf(have, true).State == mesh.Passing
	}
	for _, entry := range surplus {
		// An address that is away for the work that it was drained for must come back drained.
		drained := api.ReadDrain(api.KeyOf(api.KindEntry, entry), entry.Annotations).InForce(now)
		if len(wanted) == 0 || !drained && (replaced || mesh.StandingOf(entry, true).Status != health.Healthy) {
			due.deletions = append(due.deletions, entry)
		}
	}
	return due
}

func follows(have, want *istiov1.WorkloadEntry) bool {
	return proto.Equal(&have.Spec, &want.Spec) && have.Annotations[api.ServerName] == want.Annotations[api.ServerName] &&
		(have.Labels[mesh.RevisionLabel] == want.Labels[mesh.RevisionLabel] || mesh.IsHidden(have))
}
