package shard

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/atomic"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/faketime"
)

// listener keeps the last request id that a replica has heard from each other one.
type listener struct {
	mu   sync.Mutex
	last map[string]string
}

func (l *listener) hear(replica string, notice *api.Notice) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last[replica] = "left"; notice != nil {
		l.last[replica] = fmt.Sprint(notice.Requests[0].ID)
	}
}

func (l *listener) expect(t *testing.T, want string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if got := fmt.Sprint(l.last); got != want {
		t.Errorf("heard %s, want %s", got, want)
	}
}

func asking(id uint64) api.Notice { return api.Notice{Requests: []api.Request{{ID: id}}} }

func TestANoticeReachesPeersAtOnceOnlyIfItIsUrgent(t *testing.T) {
	withThree(t, func(t *testing.T, _ *store, a, b, _ *replica) {
		heard := &listener{last: map[string]string{}}
		b.OnNotice(heard.hear)
		a.Post(asking(1), true)
		pass(moment)
		heard.expect(t, "map[a:1]")
		a.Post(asking(2), false)
		pass(moment)
		heard.expect(t, "map[a:1]")
		pass(renewEvery)
		heard.expect(t, "map[a:2]")
		if err := a.stop(); err != nil {
			t.Fatal(err)
		}
		pass(moment)
		heard.expect(t, "map[a:left]")
	})
}

func TestNoticesArePromptAgainSoonAfterAWatchGoesSilent(t *testing.T) {
	for name, unanswered := range map[string]bool{"open": false, "opening": true} {
		t.Run(name, func(t *testing.T) {
			withThree(t, func(t *testing.T, s *store, a, b, _ *replica) {
				heard := &listener{last: map[string]string{}}
				a.Post(asking(0), true)
				pass(moment)
				b.OnNotice(heard.hear)
				if s.silenceWatches(); unanswered {
					b.link.fail(errSilence, "watch")
					pass(time.Minute)
					b.link.fail(nil)
				}
				pass(6 * time.Second)
				// Some of these fall between two of b's rounds.
				for id := uint64(1); id <= 5; id++ {
					a.Post(asking(id), true)
					pass(moment)
					heard.expect(t, fmt.Sprintf("map[a:%d]", id))
				}
			})
		})
	}
}

func TestAnOlderOrLeftOverNoticeIsIgnored(t *testing.T) {
	self, _ := newIdentity(Options{ID: "a", Namespace: "istio-system"}, "first")
	lease := func(sequence uint64) *coordinationv1.Lease {
		posted := notices{own: envelope{Process: "first", Sequence: sequence, Notice: asking(sequence)}}
		return self.renewed(nil, false, posted.text(), time.Now())
	}
	heard := &listener{last: map[string]string{}}
	n := notices{read: map[string]readNotice{}, handler: heard.hear}
	n.hearAll([]*coordinationv1.Lease{lease(2)})
	n.hear(lease(1))
	heard.expect(t, "map[a:2]")

	// A release that knows no notices has taken the Lease over.
	takenOver := lease(2)
	takenOver.Annotations[processAnnotation] = "second"
	n.hearAll([]*coordinationv1.Lease{takenOver})
	heard.expect(t, "map[a:left]")
}

func TestPeersLearnOfUnwrittenClaimsHoweverMany(t *testing.T) {
	for _, c := range []struct {
		entries, namespaces       int
		neighbour, otherNamespace bool
	}{{1, 1, false, false}, {50_000, 1, true, false}, {50_000, 50_000, true, true}} {
		withThree(t, func(t *testing.T, _ *store, a, b, _ *replica) {
			var entries []types.NamespacedName
			for i := range c.entries {
				entries = append(entries, types.NamespacedName{Namespace: fmt.Sprint("ns-", i%c.namespaces), Name: fmt.Sprint("vm-", i)})
			}
			a.SetUnclaimed(entries)
			pass(moment)
			for name, want := range map[string]bool{"ns-0/vm-0": true, "ns-0/other": c.neighbour, "other/vm-0": c.otherNamespace} {
				namespace, entry, _ := strings.Cut(name, "/")
				if by, got := b.Unclaimed(types.NamespacedName{Namespace: namespace, Name: entry}); got != want || got && by != "a" {
					t.Errorf("with %d entries, %s is unclaimed: %t, by %q", c.entries, name, got, by)
				}
			}
			if _, own := a.Unclaimed(entries[0]); own || len(a.notices.text()) > 2*unclaimedRoom {
				t.Errorf("its own peer: %t; the notice has %d bytes", own, len(a.notices.text()))
			}
			a.SetUnclaimed(nil)
			pass(time.Second)
			if _, still := b.Unclaimed(entries[0]); still {
				t.Error("the entry is still unclaimed")
			}
		})
	}
}

func TestAStalledReplicaLosesItsShareAndRejoins(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		var stalled atomic.Bool
		s := newStore()
		a, b := s.start(t, "a", func(o *Options, _ *link) { o.Stalled = stalled.Load }), s.start(t, "b")
		stalled.Store(true)
		pass(deadAfter + 2*renewEvery)
		wantMembers(t, "b", b)
		wantOneWriter(t, a, b)
		stalled.Store(false)
		pass(catchUp + time.Second)
		wantMembers(t, "a,b", a, b)
		if a.timesLogged("stopped making progress") != 1 {
			t.Errorf("the log is:\n%s", &a.logged)
		}
	})
}
