package mesh

import (
	"cmp"
	"slices"

	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// View is one service with all that it selects.
type View struct {
	Service *Service
	// Members are in the order of their names. They include standbys, and the entries that istiod drops.
	Members []Member
	// Tally counts the Members that are endpoints, and the ready pods.
	Tally Tally
}

// View returns a service with those of the Mesh's entries that it selects, or nil if there is no such service.
func (m *Mesh) View(key api.Key, pods Pods) *View {
	s := m.services[key]
	if s == nil {
		return nil
	}
	v := &View{Service: s, Tally: Tally{Pods: len(pods)}}
	for entry := range m.Candidates(s) {
		if !s.Routed() && m.Of(entry).Group != s {
			continue
		}
		member := s.member(entry, s.Checked() && s.Drops(entry) == "" && api.TakesOptIn(entry) || m.Of(entry).Checked())
		v.Members = append(v.Members, member)
		if member.IsEndpoint() {
			v.Tally.Add(entry.Name, member.Standing, member.Stored.Hold.Message)
		}
	}
	slices.SortFunc(v.Members, func(a, b Member) int { return cmp.Compare(a.Entry.Name, b.Entry.Name) })
	if s.Resolution == networking.ServiceEntry_DNS_ROUND_ROBIN {
		v.keepFirst()
	}
	return v
}

// keepFirst leaves sidecars the one endpoint that istiod picks. Pods come before entries, and
// an entry is picked before its draining label is read.
func (v *View) keepFirst() {
	picked := v.Tally.Pods > 0
	for i := range v.Members {
		sidecars := &v.Members[i].Sidecars
		if picked && sidecars.Gets {
			*sidecars = Delivery{Why: NotFirst}
		}
		picked = picked || sidecars.Gets || sidecars.Why == Draining
	}
}

// Member returns an entry as a member of one of its services. The entry need not be in the Mesh,
// so it may be an edited copy.
func (m *Mesh) Member(key api.Key, entry *istiov1.WorkloadEntry) Member {
	s := m.services[key]
	member := s.member(entry, m.Of(entry).Checked())
	if s.Resolution != networking.ServiceEntry_DNS_ROUND_ROBIN || !member.Sidecars.Gets {
		return member
	}
	v := m.View(key, nil)
	v.Members = append(slices.DeleteFunc(v.Members, func(other Member) bool { return other.Entry.Name >= entry.Name }), member)
	v.keepFirst()
	return v.Members[len(v.Members)-1]
}
