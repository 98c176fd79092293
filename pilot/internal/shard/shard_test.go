package shard

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/atomic"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/faketime"
)

var errRefused = errors.New("connection refused")

func forbidden() error { return apierrors.NewForbidden(leaseResource(), "", errors.New("no role")) }

func withThree(t *testing.T, test func(t *testing.T, s *store, a, b, c *replica)) {
	t.Helper()
	faketime.Test(t, func(t *testing.T) {
		s := newStore()
		a, b, c := s.start(t, "a"), s.start(t, "b"), s.start(t, "c")
		wantMembers(t, "a,b,c", a, b, c)
		test(t, s, a, b, c)
	})
}

// writers returns the least and the most replicas that may write for any one key.
func writers(replicas ...*replica) (least, most int) {
	least = len(replicas)
	for i := range 30 {
		count := 0
		for _, r := range replicas {
			if api.MayWrite(r, entry(i)) {
				count++
			}
		}
		least, most = min(least, count), max(most, count)
	}
	return least, most
}

func wantOneWriter(t *testing.T, replicas ...*replica) {
	t.Helper()
	if least, most := writers(replicas...); least != 1 || most != 1 {
		t.Fatalf("keys have between %d and %d writers, want 1", least, most)
	}
}

func TestNothingIsOursUntilTheMembersAreKnown(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		a := newStore().start(t, "a", failing(errRefused))
		pass(time.Minute)
		if a.Ready() || !a.Fenced() || a.Has(entry(0)) || a.timesLogged("cannot renew") != 1 {
			t.Fatalf("ready %v, fenced %v, has a share %v, log:\n%s", a.Ready(), a.Fenced(), a.Has(entry(0)), &a.logged)
		}
		a.link.fail(nil)
		pass(time.Second)
		wantOneWriter(t, a)
	})
}

func TestASettledPoolChangesNothing(t *testing.T) {
	withThree(t, func(t *testing.T, s *store, a, b, c *replica) {
		changes, writes := a.changes.Load(), s.writes()
		pass(time.Minute)
		wantOneWriter(t, a, b, c)
		if got := a.changes.Load() - changes; got != 0 {
			t.Errorf("%d changes were announced", got)
		}
		if got := s.writes() - writes; got != 90 {
			t.Errorf("three replicas renewed %d times in a minute, want 90", got)
		}
		if got := s.watches(); got != 3 {
			t.Errorf("three replicas opened %d watches", got)
		}
	})
}

func TestACleanExitHandsOverAtOnce(t *testing.T) {
	withThree(t, func(t *testing.T, s *store, a, b, c *replica) {
		changes := a.changes.Load()
		if err := c.stop(); err != nil {
			t.Fatal(err)
		}
		pass(moment)
		wantMembers(t, "a,b", a, b)
		wantOneWriter(t, a, b, c)
		if s.size() != 2 || a.changes.Load() != changes+1 || a.view.Load().find("c") != nil {
			t.Errorf("%d Leases, %d changes, c live: %v", s.size(), a.changes.Load()-changes, a.view.Load().find("c") != nil)
		}
	})
}

func TestAKilledReplicaIsReplacedAndCollected(t *testing.T) {
	for phase := time.Duration(0); phase < renewEvery; phase += 250 * time.Millisecond {
		withThree(t, func(t *testing.T, s *store, a, b, c *replica) {
			pass(phase)
			c.kill()
			pass(fenceAfter)
			wantMembers(t, "a,b,c", a, b)
			pass(13*time.Second + moment - fenceAfter)
			wantMembers(t, "a,b", a, b)
			if s.size() != 2 {
				t.Errorf("%d Leases are left, want 2", s.size())
			}
		})
	}
}

func TestACutOffReplicaKeepsItsRolesAndStopsWriting(t *testing.T) {
	for _, fault := range []error{errRefused, errSilence, forbidden(), apierrors.NewNotFound(leaseResource(), "")} {
		withThree(t, func(t *testing.T, _ *store, a, b, c *replica) {
			changes := c.changes.Load()
			c.link.fail(fault)
			pass(fenceAfter)
			if !c.Fenced() || c.changes.Load() != changes+1 {
				t.Fatalf("%v: fenced %v after %d changes", fault, c.Fenced(), c.changes.Load()-changes)
			}
			wantMembers(t, "a,b,c", a, b, c)
			pass(time.Minute)
			wantOneWriter(t, a, b, c)
			c.link.fail(nil)
			pass(requestTimeout + catchUp + time.Second)
			wantMembers(t, "a,b,c", a, b, c)
			wantOneWriter(t, a, b, c)
		})
	}
}

func TestAReplicaThatWasFoundDeadLosesItsRolesBeforeItWritesAgain(t *testing.T) {
	withThree(t, func(t *testing.T, _ *store, a, b, c *replica) {
		c.link.fail(errRefused)
		pass(2 * deadAfter)
		var forgot atomic.Bool
		c.OnChange(func() {
			time.Sleep(2 * catchUp) // However slow a handler is.
			if !c.Has(api.Placement{}) {
				forgot.Store(true)
			}
		})
		c.link.fail(nil)
		for c.Fenced() {
			pass(moment)
		}
		if !forgot.Load() {
			t.Error("it may write what it knew before its peers took over")
		}
		pass(3 * catchUp)
		wantOneWriter(t, a, b, c)
	})
}

func TestARenewalAloneDoesNotLiftTheFence(t *testing.T) {
	withThree(t, func(t *testing.T, _ *store, _, _, c *replica) {
		c.link.fail(errRefused, "list")
		pass(fenceAfter)
		if !c.Fenced() {
			t.Error("a replica that cannot read its peers' Leases may write")
		}
	})
}

func TestTheFenceNeedsNoGoroutine(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		s := &Shard{}
		s.view.Store(&view{sureUntil: time.Now().Add(fenceAfter)})
		before := s.Fenced()
		time.Sleep(fenceAfter)
		if before || !s.Fenced() {
			t.Errorf("fenced before a pause: %v, after: %v", before, s.Fenced())
		}
	})
}

func TestAnOutageKillsNobody(t *testing.T) {
	for outage := time.Second; outage < 30*time.Second; outage += 1500 * time.Millisecond {
		withThree(t, func(t *testing.T, _ *store, a, b, c *replica) {
			for _, r := range []*replica{a, b, c} {
				r.link.fail(errRefused)
			}
			pass(outage)
			// They do not all find their way back at the same time.
			a.link.fail(nil)
			pass(3 * time.Second)
			b.link.fail(nil)
			c.link.fail(nil)
			pass(time.Minute)
			if a.timesLogged("stopped renewing")+a.timesLogged("rejoins") > 0 {
				t.Errorf("after an outage of %v:\n%s", outage, &a.logged)
			}
			wantOneWriter(t, a, b, c)
		})
	}
}

func TestClocksNeedNotAgree(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		s := newStore()
		a := s.start(t, "a")
		s.start(t, "behind", func(_ *Options, l *link) { l.skew = -time.Hour })
		ahead := s.start(t, "ahead", func(_ *Options, l *link) { l.skew = time.Hour })
		pass(time.Minute)
		wantMembers(t, "a,ahead,behind", a)
		ahead.kill()
		pass(14 * time.Second)
		wantMembers(t, "a,behind", a)
	})
}

func TestARestartTakesItsLeaseOverAtOnce(t *testing.T) {
	withThree(t, func(t *testing.T, _ *store, a, b, c *replica) {
		changes := a.changes.Load()
		c.kill()
		c = c.link.start(t, "c")
		wantOneWriter(t, a, b, c)
		pass(time.Minute)
		if a.changes.Load() != changes {
			t.Errorf("a peer saw a change:\n%s", &a.logged)
		}
	})
}

func TestTwoProcessesWithOneIDDoNotFight(t *testing.T) {
	for name, end := range map[string]func(*replica){"kill": (*replica).kill, "exit": func(r *replica) { _ = r.stop() }} {
		t.Run(name, func(t *testing.T) {
			withThree(t, func(t *testing.T, s *store, a, b, c *replica) {
				twin := s.start(t, "c")
				for range 100 {
					wantOneWriter(t, a, b, c, twin)
					if c.Ready() || !twin.Ready() {
						t.Fatalf("ready: the earlier %v, the later %v", c.Ready(), twin.Ready())
					}
					pass(700 * time.Millisecond)
				}
				const metric = "pilot_status_replica_id_conflict"
				want := "# HELP " + metric + " 1 while this process stands by because another has the same replica id.\n# TYPE " + metric + " gauge\n" + metric + " 1\n"
				if err := testutil.GatherAndCompare(c.metrics, strings.NewReader(want), metric); err != nil || c.timesLogged("another process") != 1 {
					t.Errorf("%v\n%s", err, &c.logged)
				}
				end(twin)
				pass(14 * time.Second)
				wantMembers(t, "a,b,c", a, b, c)
				wantOneWriter(t, a, b, c)
			})
		})
	}
}

func TestAProcessThatStandsByLeavesItsTwinsLeaseAlone(t *testing.T) {
	withThree(t, func(t *testing.T, s *store, a, _, c *replica) {
		s.start(t, "c")
		changes := a.changes.Load()
		_ = c.stop()
		pass(moment)
		if a.changes.Load() != changes {
			t.Errorf("a peer saw a change:\n%s", &a.logged)
		}
	})
}

func TestABlindReplicaGivesItsShareUpWhileAnyCauseHolds(t *testing.T) {
	withThree(t, func(t *testing.T, _ *store, a, b, c *replica) {
		own := entry(0)
		for i := 0; !c.Has(own); i++ {
			own = entry(i)
		}
		for _, step := range []struct {
			cause Cause
			blind bool
			want  bool
		}{{CutOff, true, false}, {StaleView, true, false}, {CutOff, false, false}, {StaleView, false, true}} {
			changes := a.changes.Load()
			if c.Has(own) != step.want {
				changes++
			}
			c.SetBlind(step.cause, step.blind)
			pass(moment)
			wantOneWriter(t, a, b, c)
			if got := c.Has(own); got != step.want || a.changes.Load() != changes {
				t.Errorf("blind %v: has its share %v, want %v; %d changes too many at a peer", step.blind, got, step.want, a.changes.Load()-changes)
			}
		}
	})
}

func TestOnlyTheSameRevisionAndScopeShareWork(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		s := newStore()
		in := func(revision string, scope ...string) func(*Options, *link) {
			return func(o *Options, _ *link) { o.Revision, o.Scope = revision, scope }
		}
		a, b := s.start(t, "a", in("", "x", "y")), s.start(t, "b", in("", "y", "x", "x"))
		canary, narrow := s.start(t, "a", in("canary", "x", "y")), s.start(t, "c", in("", "x"))
		wantMembers(t, "a,b", a, b)
		wantMembers(t, "a", canary)
		wantMembers(t, "c", narrow)
		narrow.kill()
		pass(14 * time.Second)
		if s.size() != 3 {
			t.Errorf("%d Leases, want 3: a pool's last Lease has only other pools to collect it", s.size())
		}
	})
}

func TestPoolsThatCoverTheSameObjectsAreReported(t *testing.T) {
	for _, c := range []struct {
		other Options
		want  int
	}{
		{Options{Revision: "blue"}, 1},
		{Options{Scope: []string{"shop", "web"}}, 1},
		{Options{Revision: "green"}, 0},
		{Options{Revision: "blue", Scope: []string{"web"}}, 0},
		{Options{Revision: "blue", Scope: []string{"shop"}}, 0},
	} {
		faketime.Test(t, func(t *testing.T) {
			s := newStore()
			a := s.start(t, "a", func(o *Options, _ *link) { o.Revision, o.Scope = "blue", []string{"shop"} })
			b := s.start(t, "b", func(o *Options, _ *link) { o.Revision, o.Scope = c.other.Revision, c.other.Scope })
			pass(time.Minute)
			if a.timesLogged("same objects") != c.want || b.timesLogged("same objects") != c.want {
				t.Errorf("beside %+v, want %d warnings each:\n%s%s", c.other, c.want, &a.logged, &b.logged)
			}
		})
	}
}

func TestWithoutLeasesItRunsAloneUntilTheyAppear(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		s := newStore()
		b := s.start(t, "b")
		a := s.start(t, "a", failing(apierrors.NewNotFound(schema.GroupResource{}, "")))
		pass(time.Minute)
		wantOneWriter(t, a)
		if !a.Ready() || a.timesLogged("\n") != 1 {
			t.Fatalf("ready %v, log:\n%s", a.Ready(), &a.logged)
		}
		a.link.fail(nil)
		pass(alonePoll)
		wantOneWriter(t, a, b)
	})
}

func TestARefusalAtTheStartIsFatalAndSaysWhy(t *testing.T) {
	noNamespace := apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "istio-system")
	for _, c := range []struct {
		fault func(*Options, *link)
		want  string
	}{
		{failing(forbidden(), "list"), `Leases in namespace "istio-system"`},
		{failing(forbidden(), "create"), `Leases in namespace "istio-system"`},
		{failing(noNamespace, "create"), `"istio-system", which is to hold the replicas' Leases, does not exist`},
	} {
		faketime.Test(t, func(t *testing.T) {
			a := newStore().start(t, "a", c.fault)
			if err := a.stop(); err == nil || !strings.Contains(err.Error(), c.want) || a.timesLogged("\n") > 0 {
				t.Errorf("got %v, want %q and no log:\n%s", err, c.want, &a.logged)
			}
		})
	}
}

func TestItWorksWithoutWatchAndDelete(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		s := newStore()
		a, b := s.start(t, "a", failing(forbidden(), "watch", "delete")), s.start(t, "b")
		pass(renewEvery)
		wantOneWriter(t, a, b)
		b.kill()
		pass(time.Minute)
		wantOneWriter(t, a)
		if a.timesLogged("cannot watch") != 1 || a.timesLogged("pile up") != 1 {
			t.Errorf("want each lack logged once:\n%s", &a.logged)
		}
	})
}

func TestALeaseThatSomeoneTampersWithIsPutRight(t *testing.T) {
	for name, change := range map[string]func(*coordinationv1.Lease) watch.EventType{
		"deleted":   func(*coordinationv1.Lease) watch.EventType { return watch.Deleted },
		"no labels": func(l *coordinationv1.Lease) watch.EventType { l.Labels = nil; return watch.Modified },
		"no spec":   func(l *coordinationv1.Lease) watch.EventType { l.Spec.HolderIdentity = nil; return watch.Modified },
		"no notes":  func(l *coordinationv1.Lease) watch.EventType { l.Annotations = nil; return watch.Modified },
	} {
		t.Run(name, func(t *testing.T) {
			withThree(t, func(t *testing.T, s *store, a, b, c *replica) {
				s.edit(change)
				pass(renewEvery + moment)
				wantMembers(t, "a,b,c", a, b, c)
				wantOneWriter(t, a, b, c)
			})
		})
	}
}

func TestASlowHandlerDoesNotCostTheLease(t *testing.T) {
	withThree(t, func(t *testing.T, _ *store, a, b, c *replica) {
		var slow atomic.Bool
		c.OnChange(func() {
			if !slow.Swap(true) {
				time.Sleep(time.Minute)
			}
		})
		_ = a.stop()
		pass(50 * time.Second)
		wantMembers(t, "b,c", b, c)
		wantOneWriter(t, b, c)
	})
}

// A replica that comes back is a joiner, whom peers without a watch notice only in their
// next round. Nothing else may give a key two writers, and nothing may last.
func TestRandomFaultsNeverLeaveTwoWriters(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withThree(t, func(t *testing.T, _ *store, a, b, c *replica) {
				random := rand.New(rand.NewPCG(seed, 0))
				all := []*replica{a, b, c}
				var doubled time.Duration
				for range 400 {
					if r := all[random.IntN(3)]; random.IntN(8) == 0 {
						r.link.fail([]error{nil, nil, errRefused, errSilence}[random.IntN(4)])
						r.link.lossy.Store(random.IntN(4) == 0)
					}
					const step = 500 * time.Millisecond
					pass(step)
					if _, most := writers(all...); most < 2 {
						doubled = 0
					} else if doubled += step; doubled > fenceAfter {
						t.Fatalf("a key has had two writers for %v", doubled)
					}
				}
				for _, r := range all {
					r.link.fail(nil)
					r.link.lossy.Store(false)
				}
				pass(requestTimeout + renewEvery + time.Second)
				wantOneWriter(t, all...)
			})
		})
	}
}
