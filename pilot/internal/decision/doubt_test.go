package decision

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func TestADeadMemberIsOutWithin13SecondsForOneWrite(t *testing.T) {
	for how, want := range map[state]string{refusing: refused, hanging: timedOut, poweredOff: timedOut} {
		onOneToThree(t, func(s scenario) {
			pay := s.add(12, "shop", defaults, of("pay"))
			s.add(10, "shop", "{tcpSocket: {port: 80}, periodSeconds: 600}", of("pay"))
			for i := range pay {
				s.run(11700 * time.Millisecond)
				s.set(pay[i:i+1], how)
				s.run(13*time.Second + 2*apiDelay)
				s.expect(pay[:i+1], want)
			}
			s.expectWrites(len(pay))
		})
	}
}

func TestAPeerThatDoesNotAnswerAbstains(t *testing.T) {
	onReplicas(t, []int{2}, func(s scenario) {
		pay := s.add(3, "shop", defaults, of("pay"), func(t *api.Target) { t.Placement.Replica = "replica-0" })
		s.run(time.Minute)
		s.replicas[1].running = false // Its Lease lives on.
		s.set(pay[:1], refusing)
		s.run(13 * time.Second)
		s.expect(pay[:1], refused)
	})
}

func TestLosingTheNetworkEmptiesNoServiceOfAnySize(t *testing.T) {
	for _, size := range []int{2, 6, 12, 16, 200} {
		onOneToThree(t, func(s scenario) {
			pay := s.add(size, "shop", defaults, of("pay"))
			s.eachRunning(func(r *replica) {
				s.run(7 * time.Second)
				r.routeAll(dropping)
			})
			s.run(time.Minute)
			s.expect(pay, keptIn)
			s.cutAll(open)
			s.run(20 * time.Second)
			s.expect(pay, up)
			s.expectNeverOut(pay)
		})
	}
}

func TestLoneEntriesOfManyNamespacesSurviveACutOff(t *testing.T) {
	for _, way := range []route{dropping, rejecting} {
		onOneToThree(t, func(s scenario) {
			for i := range 50 {
				s.add(1, fmt.Sprint("ns-", i), defaults, of("pay"))
			}
			s.cutAll(way)
			s.run(time.Minute)
			s.expect(s.entries, keptIn)
		})
	}
}

func TestAnotherNamespaceDelaysNothing(t *testing.T) {
	for _, how := range []state{poweredOff, exhausting, serving} {
		onOneToThree(t, func(s scenario) {
			for _, e := range s.add(100, "a", "{tcpSocket: {port: 80}, timeoutSeconds: 15}", of("big")) {
				e.state, e.delay = how, 12*time.Second
			}
			small := s.add(3, "b", defaults, of("small"))
			s.run(8 * time.Second)
			s.set(small[:1], poweredOff)
			s.run(13*time.Second + 2*apiDelay)
			s.expect(small[:1], timedOut)
		})
	}
}

func TestWhatAPeerReachesIsDisputedUntilItDies(t *testing.T) {
	for _, way := range []route{dropping, rejecting} {
		onReplicas(t, []int{2, 3}, func(s scenario) {
			pay := s.add(60, "shop", defaults, of("pay"))
			s.replicas[0].route(way, 0)
			s.run(time.Minute)
			s.expectNeverOut(pay)
			var disputed []*entry
			for _, e := range pay {
				if e.subnet == 0 && e.writer == s.replicas[0] {
					disputed = append(disputed, e)
				}
			}
			s.expect(disputed, up+"+Disputed")
			s.expectWrites(len(disputed))
			if got := disputed[0].target.Stored.Hold.Message; !strings.Contains(got, " reaches it, and replica-0 does not") || !strings.Contains(got, "TCP connect") {
				s.t.Errorf("the hold says %q, want both views", got)
			}
			s.set(disputed[:1], poweredOff)
			s.run(20 * time.Second)
			s.expectNeverOut(disputed[1:])
			if disputed[0].healthy() {
				s.t.Errorf("a dead entry is still %s", disputed[0])
			}
		})
	}
}

func TestAPeerThatCanNoLongerTryEndsNoDispute(t *testing.T) {
	onReplicas(t, []int{2, 3}, func(s scenario) {
		pay := s.add(30, "shop", defaults, of("pay"))
		for _, cut := range s.replicas[1:] {
			cut.route(dropping, 0)
		}
		s.run(time.Minute)
		s.replicas[0].exhausted = true
		s.run(2 * time.Minute)
		s.expectNeverOut(pay)
	})
}

func TestADisputeEndsWithItsTargetHoweverLongTheTimeout(t *testing.T) {
	onReplicas(t, []int{2}, func(s scenario) {
		slow := s.add(1, "shop", "{tcpSocket: {port: 80}, timeoutSeconds: 60}", of("pay"))
		s.add(9, "shop", defaults, of("pay"))
		s.run(20 * time.Second)
		slow[0].writer.route(dropping, slow[0].subnet)
		s.run(5 * time.Minute)
		s.expect(slow, up+"+Disputed")
		s.set(slow, poweredOff)
		s.run(15 * time.Minute)
		s.expect(slow, timedOut)
	})
}

func TestACutOffReplicaGivesItsShareUpOnceAndTakesItBack(t *testing.T) {
	for _, emptyShare := range []bool{false, true} {
		onReplicas(t, []int{2}, func(s scenario) {
			pay, cut := s.add(30, "shop", defaults, of("pay"), func(t *api.Target) {
				if emptyShare { // As under a floor, one replica has them all.
					t.Placement.Key = t.Routes[0]
				}
			}), s.replicas[0]
			s.run(time.Second)
			if emptyShare {
				cut = pay[0].writer
			}
			cut.routeAll(dropping)
			s.run(30 * time.Second)
			movedAt := s.replicasAt
			s.run(2 * time.Minute)
			if !cut.blind || !s.replicasAt.Equal(movedAt) {
				s.t.Errorf("blind: %t; the shares last moved %v ago", cut.blind, time.Since(s.replicasAt))
			}
			s.expect(pay, up)
			cut.routeAll(open)
			if s.run(10 * time.Second); cut.blind {
				s.t.Error("the replica has not taken its share back")
			}
			s.expectNeverOut(pay)
		})
	}
}

func TestACutOffReplicaOfASmallFleetLetsItsPeerBringEntriesBack(t *testing.T) {
	onReplicas(t, []int{2}, func(s scenario) {
		pay := s.add(8, "shop", defaults, of("pay"))
		s.edit(pay[:1], drained)
		s.run(time.Second)
		pay[0].writer.routeAll(dropping)
		s.edit(pay[:1], func(t *api.Target) { t.Drain = "" })
		s.run(time.Minute)
		s.expect(pay, up)
	})
}

func TestLostPacketsTakeNothingOutAndHideNoDeath(t *testing.T) {
	for offset := range 20 {
		alone(t, func(s scenario) {
			pay := s.add(100, "shop", defaults, of("pay"))
			s.run(20*time.Second + time.Duration(offset)*time.Second/2)
			s.replicas[0].loss = 0.3
			s.run(30 * time.Second)
			s.set(pay[:1], poweredOff)
			s.run(40 * time.Second)
			s.expect(pay[:1], timedOut)
			s.expectNeverOut(pay[1:])
		})
	}
}

func TestAWrongProbeEmptiesNoServiceHoweverSlowlyItIsApplied(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		pay := s.add(40, "shop", defaults, of("pay"))
		for i := range pay {
			s.run(time.Second)
			s.edit(pay[i:i+1], s.probedBy(wrongProbe))
		}
		s.run(time.Minute)
		s.expect(pay, up+"+Unproven")

		writes := s.writes
		s.restartAll()
		s.run(time.Minute)
		s.expectWrites(writes)
		s.edit(pay, s.probedBy(defaults))
		s.run(time.Second)
		s.expect(pay, up)
	})
}

func TestAWrongProbeEmptiesNoServiceWhenTheReplicaStartsDuringTheCommit(t *testing.T) {
	for _, wrong := range []string{
		"{httpGet: {port: 81}, periodSeconds: 1}",
		"{httpGet: {port: 80}, periodSeconds: 1, expect: {body: ready}}", // The stored message cannot show this edit.
	} {
		alone(t, func(s scenario) {
			pay := s.add(4, "shop", "{httpGet: {port: 80}, periodSeconds: 1}", of("pay"))
			apply := func(entries []*entry) {
				s.edit(entries, s.probedBy(wrong))
				s.set(entries, answering500)
			}
			s.run(time.Minute)
			s.replicas[0].stop(false)
			apply(pay[:2])
			s.replicas[0].start()
			s.run(5 * time.Second)
			apply(pay[2:])
			s.run(time.Minute)
			s.expectNeverOut(pay)
		})
	}
}

func TestAWrongProbeEmptiesNoServiceWhoseFirstMemberCouldNotBeProbed(t *testing.T) {
	const wrong = "{tcpSocket: {port: 81}, periodSeconds: 1}"
	alone(t, func(s scenario) {
		pay := s.add(2, "shop", defaults, of("pay"))
		s.run(time.Minute)
		s.set(pay[:1], barring)
		s.edit(pay[:1], s.probedBy("tcp://:8080"))
		s.run(time.Minute)
		s.set(pay[:1], serving)
		s.edit(pay[:1], s.probedBy(wrong))
		s.run(5 * time.Second)
		s.edit(pay[1:], s.probedBy(wrong))
		s.run(time.Minute)
		s.expectNeverOut(pay)
	})
}

func TestAProbeThatChangedWhileNoReplicaRanIsUnproven(t *testing.T) {
	alone(t, func(s scenario) {
		pay := s.add(2, "shop", defaults, of("pay"), s.probedBy(wrongProbe))
		s.run(time.Minute)
		s.expect(pay, up+"+Unproven")
	})
}

func TestAnEditThatTheStoredMessageCannotShowIsUnprovenToo(t *testing.T) {
	alone(t, func(s scenario) {
		pay := s.add(2, "shop", "http://:80/", of("pay"), s.probedBy("{httpGet: {port: 80}, expect: {body: ready}}"))
		s.set(pay, answering500)
		s.run(time.Minute)
		s.expect(pay, up+"+Unproven")
	})
}

func TestAWitnessThatHangsEndsWithItsProbe(t *testing.T) {
	alone(t, func(s scenario) {
		dead := s.add(1, "shop", defaults, of("pay"))
		fellow := s.add(1, "shop", "{tcpSocket: {port: 80}, timeoutSeconds: 3600}", of("pay"))
		s.run(20 * time.Second)
		s.set(s.entries, poweredOff)
		s.run(time.Minute)
		s.set(fellow, serving)
		s.edit(fellow, s.probedBy("tcp://:8080"))
		s.run(2 * time.Minute)
		s.expect(dead, timedOut)
	})
}

func TestANewProbeCountsOnceAnotherMemberPassesOrThereIsNoService(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		pay, stray := s.add(3, "shop", defaults, of("pay")), s.add(1, "shop", defaults)
		s.run(time.Second)
		s.set(pay[:1], refusing)
		s.edit(pay, s.probedBy("tcp://:8080"))
		s.edit(stray, s.probedBy(wrongProbe))
		s.run(3 * time.Second)
		s.expect(stray, "False/BadResponse")
		s.run(10 * time.Second)
		s.expectCounts(pay, map[string]int{refused: 1, up: 2})
	})
}

func TestAnEntryThatWasServingCountsAsHealthy(t *testing.T) {
	const sample = "{tcpSocket: {port: 80}, initialDelaySeconds: 5, periodSeconds: 5, successThreshold: 2}"
	optedIn := func(t *api.Target) { t.Stored, t.WasServing = api.Stored{}, true }
	onOneToThree(t, func(s scenario) {
		good, typo := s.add(1, "shop", sample, of("good"), optedIn), s.add(1, "shop", wrongProbe, of("typo"), optedIn)
		unparsed := s.add(1, "shop", defaults, of("invalid"), optedIn, invalid)
		slow := s.add(1, "shop", defaults, of("slow"), optedIn)
		slow[0].delay = 900 * time.Millisecond
		s.run(300 * time.Millisecond)
		s.expect(good, up)
		s.expect(slow, "True/Unproven")
		s.run(time.Minute)
		s.expect(slow, up)
		s.expect(typo, "True/Unproven+Unproven")
		s.expect(unparsed, "True/Unproven+InvalidProbe")
		s.expectNeverOut(s.entries)
	})
}

func TestAnEntryThatWasServingCountsAsHealthyIfItIsEditedWhileItWaits(t *testing.T) {
	alone(t, func(s scenario) {
		slow := s.add(1, "shop", "tcp://:82", of("slow"), func(t *api.Target) { t.Stored, t.WasServing = api.Stored{}, true })
		slow[0].delay = 900 * time.Millisecond
		s.run(100 * time.Millisecond)
		s.edit(slow, s.probedBy(defaults))
		s.run(300 * time.Millisecond)
		s.expect(slow, "True/Unproven")
	})
}

func (s scenario) blip(entries []*entry, times int) {
	for range times {
		s.set(entries, answering500)
		s.run(14 * time.Second)
		s.set(entries, serving)
		s.run(11 * time.Second)
	}
}

func TestDampingNeverKeepsOutTheOnlyMemberThatPasses(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		vip, pair, stray := s.add(1, "shop", defaults, of("vip")), s.add(2, "shop", defaults, of("pair")), s.add(1, "shop", defaults)
		s.blip([]*entry{vip[0], pair[0], stray[0]}, 3)
		s.expect(vip, up)
		s.expect([]*entry{pair[0], stray[0]}, "False/Flapping")

		s.edit(pair[1:], drained)
		s.run(100 * time.Millisecond)
		s.expect(pair[:1], up)
	})
}
