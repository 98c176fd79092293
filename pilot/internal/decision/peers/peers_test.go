package peers

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// replica is a Source whose targets all pass.
type replica struct {
	*Source
	notice  api.Notice
	targets map[api.Key]*api.Target
	tried   int
}

func newReplica(id string) *replica {
	r := &replica{targets: map[api.Key]*api.Target{}}
	r.Source = New(Options{
		Self:   id,
		Post:   func(notice api.Notice, _ bool) { r.notice = notice },
		Lookup: func(key api.Key) (*api.Target, bool) { return r.targets[key], r.targets[key] != nil },
		Try: func(_ *api.Target, done func(health.Result)) {
			r.tried++
			done(health.Result{Outcome: health.Passed})
		},
	})
	return r
}

// exchange has every replica post its Notice, and read all.
func exchange(now time.Time, replicas ...*replica) {
	for _, from := range replicas {
		from.Advance(now)
		for _, to := range replicas {
			to.Heard(from.options.Self, from.notice, now)
		}
	}
}

func target(namespace, name string) *api.Target {
	return &api.Target{Key: api.Key{Kind: api.KindEntry, Namespace: namespace, Name: name}, UID: "1", Owner: api.OwnerProber}
}

func TestTwoPeersTryATargetOnceAndOnlyIfItIsTheSame(t *testing.T) {
	for uid, wantReached := range map[string]bool{"1": true, "2": false} {
		all, now := []*replica{newReplica("a"), newReplica("b"), newReplica("c"), newReplica("d")}, time.Now()
		exchange(now, all...)
		for _, r := range all {
			theirs := target("shop", "pay")
			theirs.UID = types.UID(uid)
			r.targets[theirs.Key] = theirs
		}
		var opinions []Opinion
		all[0].Ask(target("shop", "pay"), func(opinion Opinion) { opinions = append(opinions, opinion) })
		for range 4 {
			now = now.Add(postGap)
			exchange(now, all...)
		}
		tried := all[1].tried + all[2].tried + all[3].tried
		if len(opinions) != 1 || (opinions[0].ReachedBy != "") != wantReached || opinions[0].Abstained == wantReached || (tried == 2) != wantReached {
			t.Errorf("with the UID %s: %+v after %d attempts", uid, opinions, tried)
		}
		for _, r := range all {
			if len(r.notice.Requests)+len(r.notice.Answers) > 0 {
				t.Errorf("%s still posts %+v", r.options.Self, r.notice)
			}
		}
	}
}

func TestAPeersTimeCountsFromWhenItCouldHaveReadTheRequest(t *testing.T) {
	a, now, ended := newReplica("a"), time.Now(), false
	a.Heard("b", api.Notice{}, now)
	a.Ask(target("shop", "pay"), func(opinion Opinion) { ended = opinion.Abstained })
	a.Advance(now)
	now = now.Add(time.Hour) // The Lease could not be written.
	a.Advance(now)
	a.Heard("a", a.notice, now)
	due := a.Advance(now)
	if ended || due.Sub(now) != 2750*time.Millisecond {
		t.Fatalf("ended: %t; due in %v", ended, due.Sub(now))
	}
	if a.Advance(due); !ended {
		t.Error("the peer has not abstained")
	}
}

func TestWhatWasAskedWhileTheLeaseCouldNotBeWrittenIsAnsweredInTwoAttempts(t *testing.T) {
	a, b, now, pay := newReplica("a"), newReplica("b"), time.Now(), target("shop", "pay")
	b.targets[pay.Key] = pay
	exchange(now, a, b)
	const asks = 10_000
	reached := 0
	for range asks {
		a.Ask(pay, func(opinion Opinion) {
			if opinion.ReachedBy == "b" {
				reached++
			}
		})
		a.Advance(now)
	}
	for range 4 {
		now = now.Add(postGap)
		exchange(now, a, b)
	}
	// One attempt serves those that were in the Notice, and one those that had no room in it.
	if reached != asks || b.tried != 2 {
		t.Errorf("%d of %d callers have their answer, after %d attempts", reached, asks, b.tried)
	}
}

func TestAnAnswerOnARecreatedEntryIsNoneOnTheOldOne(t *testing.T) {
	a, b, now, old, reborn := newReplica("a"), newReplica("b"), time.Now(), target("shop", "pay"), target("shop", "pay")
	reborn.UID, b.targets[reborn.Key] = "2", reborn
	exchange(now, a, b)
	reached := map[types.UID]bool{}
	for _, t := range []*api.Target{old, reborn} {
		a.Ask(t, func(opinion Opinion) { reached[t.UID] = opinion.ReachedBy != "" })
	}
	for range 4 {
		now = now.Add(postGap)
		exchange(now, a, b)
	}
	if got := fmt.Sprint(reached); got != "map[1:false 2:true]" {
		t.Errorf("reached, by UID: %s", got)
	}
}

func TestRequestsFitALeaseAndOneNamespaceCannotTakeAllOfIt(t *testing.T) {
	a, now := newReplica("a"), time.Now()
	for _, id := range []string{"b", "c"} {
		a.Heard(strings.Repeat(id, 253), api.Notice{}, now)
	}
	for i := range 10_000 {
		a.Ask(target("big", fmt.Sprint("vm-", i)), func(Opinion) {})
	}
	a.Advance(now)
	a.Ask(target("small", "vm"), func(Opinion) {})
	a.Advance(now.Add(postGap))
	text, err := json.Marshal(a.notice)
	if err != nil || len(text) > room || !strings.Contains(string(text), "/small/vm") {
		t.Errorf("the notice has %d bytes, and ends in %s (%v)", len(text), text[len(text)-700:], err)
	}
}
