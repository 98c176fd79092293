package shard

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func entry(i int) api.Placement {
	return api.Placement{Key: api.Key{Kind: api.KindEntry, Namespace: "shop", Name: fmt.Sprint("vm-", i)}}
}

func pods(n int) []Member {
	members := make([]Member, n)
	for i := range members {
		members[i].ID = fmt.Sprint("pilot-status-", i)
	}
	return members
}

func drawPool(t *rapid.T) ([]Member, api.Placement) {
	ids := rapid.SampledFrom([]string{"a", "b", "c", "shard-1", "shard-11", "pilot-status-7d9f-x2k"})
	var members []Member
	for _, id := range rapid.SliceOfNDistinct(ids, 2, 5, rapid.ID).Draw(t, "ids") {
		members = append(members, Member{ID: id, Blind: rapid.Bool().Draw(t, "blind")})
	}
	placement := entry(rapid.Int().Draw(t, "key"))
	placement.Replica = rapid.OneOf(rapid.Just(""), ids).Draw(t, "agent's replica")
	return members, placement
}

func memberHas(i int, members []Member, placement api.Placement) bool {
	members = slices.Clone(members)
	members[i].Self = true
	return newSplit(members).has(placement)
}

func TestAllAgreeOnOneWriter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members, placement := drawPool(t)
		writer := Assign(placement, rapid.Permutation(members).Draw(t, "order"))
		someSee := slices.ContainsFunc(members, func(m Member) bool { return !m.Blind })
		for i, member := range members {
			writes := memberHas(i, members, placement)
			holdsAgent := member.ID == placement.Replica
			if writer == "" || writes != (member.ID == writer) || holdsAgent && !writes || writes && member.Blind && someSee && !holdsAgent {
				t.Fatalf("%+v writes: %v; the writer is %q", member, writes, writer)
			}
		}
	})
}

func TestOnlyTheShareOfAMemberThatLeavesMoves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members, placement := drawPool(t)
		members[1].Blind = false
		before, after := Assign(placement, members), Assign(placement, members[1:])
		if before != members[0].ID && after != before {
			t.Fatalf("moved from %s to %s when %s left", before, after, members[0].ID)
		}
	})
}

func TestTheZeroPlacementIsEveryones(t *testing.T) {
	for i := range 3 {
		if !memberHas(i, pods(3), api.Placement{}) {
			t.Errorf("member %d lacks it", i)
		}
	}
}

func TestSharesAreEvenForLikeNames(t *testing.T) {
	const keys = 30_000
	for _, n := range []int{2, 3, 12} {
		s, shares := newSplit(pods(n)), map[string]int{}
		for i := range keys {
			shares[s.writer(entry(i)).ID]++
		}
		for _, member := range pods(n) {
			if got := float64(shares[member.ID]*n) / keys; got < 0.93 || got > 1.07 {
				t.Errorf("%s of %d has %.2f of an even share", member.ID, n, got)
			}
		}
	}
}

func TestTheSplitIsTheSameInEveryVersion(t *testing.T) {
	var split strings.Builder
	for i := range 24 {
		split.WriteString(strings.TrimPrefix(Assign(entry(i), pods(3)), "pilot-status-"))
	}
	self, _ := newIdentity(Options{ID: "pilot-status-0", Namespace: "x", Revision: "canary", Scope: []string{"shop"}}, "")
	if got, want := split.String()+" "+self.pool+" "+self.lease, "122210020111120212020210 f948c2aa8df3 pilot-status-0-f783b94c9b26"; got != want {
		t.Errorf("got %s, want %s: replicas of two versions would disagree", got, want)
	}
}

func TestAnyIDMakesAValidLeaseNameOrAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.OneOf(rapid.String(), rapid.StringMatching(`[A-Za-z._:/é-]{1,120}`)).Draw(t, "id")
		self, err := newIdentity(Options{ID: id, Namespace: "x"}, "")
		if problems := validation.IsDNS1123Subdomain(self.lease); err == nil && len(problems) > 0 {
			t.Fatalf("%q: %v", self.lease, problems)
		}
	})
	for _, id := range []string{"", "a b", "a\n", "\xff", strings.Repeat("a", maxIDLength+1)} {
		if _, err := newIdentity(Options{ID: id, Namespace: "x"}, ""); err == nil {
			t.Errorf("%q was accepted", id)
		}
	}
}

func memberOfFive() *Shard {
	members := pods(5)
	members[0].Self, members[0].Blind = true, true
	s := &Shard{}
	s.view.Store(&view{split: newSplit(members)})
	return s
}

func TestRoleDoesNotAllocate(t *testing.T) {
	s, placement := memberOfFive(), entry(1)
	if got := testing.AllocsPerRun(100, func() { s.Has(placement); s.Fenced() }); got != 0 {
		t.Errorf("%v allocations", got)
	}
}

func BenchmarkRole(b *testing.B) {
	s, placement := memberOfFive(), entry(1)
	for b.Loop() {
		s.Has(placement)
	}
}
