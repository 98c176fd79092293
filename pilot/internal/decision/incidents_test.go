package decision

import (
	"slices"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func half(of string) func(*api.Target) {
	return under(api.Floor{Of: of, Floor: health.Floor{Amount: 50, Percent: true}})
}

func TestADarkSiteGoesOutBesideAStandbyThatPasses(t *testing.T) {
	none := func(*api.Target) {}
	for name, c := range map[string]struct{ services, floor func(*api.Target) }{
		"one service":            {of("pay"), none},
		"a host for each site":   {of("east", "pay"), none},
		"a floor on the service": {of("east", "pay"), half("pay")},
		"a floor on its group":   {of("pay"), half("group east")},
	} {
		t.Run(name, func(t *testing.T) {
			onOneToThree(t, func(s scenario) {
				east := s.add(3, "shop", defaults, c.services, inZone("east"), c.floor)
				west := s.add(2, "shop", defaults, of("pay", "west"), inZone("west"), half("pay"))
				s.set(east, poweredOff)
				s.run(18 * time.Second)
				s.expect(east, timedOut)
				s.expect(west, up)
			})
		})
	}
}

func TestTheMembersOfADarkSiteGoOutTogether(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		east := s.add(12, "shop", defaults, of("pay"), inZone("east"))
		s.add(2, "shop", defaults, of("pay"), inZone("west"))
		s.run(time.Minute)
		for s.set(east, poweredOff); s.flips == 0; {
			s.run(10 * time.Millisecond)
		}
		s.run(1500 * time.Millisecond)
		s.expect(east, timedOut)
	})
}

func TestAMemberThatKeepsBlippingAtMostDoublesItsServicesProbes(t *testing.T) {
	alone(t, func(s scenario) {
		blipping := s.add(1, "shop", "{tcpSocket: {port: 80}, periodSeconds: 1}", of("pay"))
		s.add(200, "shop", defaults, of("pay"))
		for range 50 {
			s.set(blipping, answering500)
			s.run(time.Second)
			s.set(blipping, serving)
			s.run(time.Second)
		}
		// Besides those there are its own attempts, and the witnesses of its service and namespace.
		if most := 2*200*10 + 100 + 50*8; s.attempts > most {
			t.Errorf("%d attempts in ten periods, want at most %d", s.attempts, most)
		}
	})
}

func TestOnlyARestartThatRechecksWouldNoticeCountsTowardsFlapping(t *testing.T) {
	for down, want := range map[time.Duration]string{1500 * time.Millisecond: up, 3 * time.Second: "False/Flapping"} {
		alone(t, func(s scenario) {
			s.keepsConnections = true
			pay := s.add(2, "shop", defaults, of("pay"))
			s.run(time.Minute)
			for range 4 {
				s.set(pay[:1], refusing)
				s.run(down)
				s.set(pay[:1], serving)
				s.run(15 * time.Second)
			}
			if s.expect(pay[:1], want); !pay[0].everOut {
				t.Error("the restarts were not noticed")
			}
		})
	}
}

func TestAFloorHoldsUnlessALocalityOfTwoIsDarkBesideOneThatPasses(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		floor := func(of string) func(*api.Target) { return under(api.Floor{Of: of, Floor: health.Floor{Amount: 3}}) }
		lone, lit := s.add(1, "a", defaults, of("pay"), inZone("east"), floor("a")), s.add(2, "b", defaults, of("pay"), inZone("east"), floor("b"))
		s.add(1, "a", defaults, of("pay"), inZone("west"), floor("a"))
		s.add(1, "b", defaults, of("pay"), inZone("west"), floor("b"))
		allDark := s.add(2, "c", defaults, of("pay"), inZone("east"), floor("c"), unbraked)
		dead := slices.Concat(lone, lit[:1], allDark)
		s.set(dead, refusing)
		s.run(time.Minute)
		s.expectCause(dead, api.UnderFloor)
	})
}

func TestDarkMembersGoOutBesideReadyPods(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		vms := s.add(2, "shop", defaults, of("pay"))
		s.set(vms, poweredOff)
		s.run(time.Minute)
		s.expect(vms, keptIn)
		s.pods[service("shop", "pay")] = 3
		s.run(14 * time.Second)
		s.expect(vms, timedOut)
	})
}

func TestNineOfTenThatAnswer500GoOut(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		pay := s.add(10, "shop", defaults, of("pay"))
		s.set(pay[1:], answering500)
		s.run(13*time.Second + 2*apiDelay)
		s.expect(pay[1:], badStatus)
		s.expectWrites(9)
	})
}

func TestMembersThatAllFailAtOnceStayInUntilTheOperatorSaysOtherwise(t *testing.T) {
	for _, how := range []state{hanging, answering403, answering500, refusing, poweredOff} {
		onOneToThree(t, func(s scenario) {
			pay := s.add(3, "shop", defaults, of("pay"))
			s.add(1, "shop", defaults, of("cart"))
			s.set(pay, how)
			s.run(time.Minute)
			s.restartAll()
			s.run(time.Minute)
			s.expect(pay, keptIn)
			s.expectCause(pay, api.NonePasses)
			s.expectWrites(3)

			s.edit(pay, unbraked)
			s.run(time.Minute)
			if slices.ContainsFunc(pay, (*entry).healthy) {
				t.Errorf("with the brake off they are %v", pay)
			}
		})
	}
}

func TestOnlySlowMembersAndThoseWithA4xxComeBackAndOnlyWhileNothingPasses(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		pay := s.add(6, "shop", defaults, of("pay"))
		for i, how := range []state{refusing, answering500, poweredOff, answering403, hanging, hanging} {
			s.set(pay[i:i+1], how)
			s.run(20 * time.Second)
		}
		s.expectCounts(pay, map[string]int{refused: 1, badStatus: 1, timedOut: 1, cameBack: 2, keptIn: 1})
		s.expectCause(pay[3:], api.NonePasses)

		writes := s.writes
		s.restartAll()
		s.run(time.Minute)
		s.expectWrites(writes)
		s.set(pay[:1], serving)
		s.run(15 * time.Second)
		s.expectCounts(pay, map[string]int{up: 1, badStatus: 2, timedOut: 3})
	})
}

func TestAMemberThatHasJustBeenTheWitnessIsNotHeldWhenItCrashes(t *testing.T) {
	for witness := 1; witness <= 2; witness++ {
		alone(t, func(s scenario) {
			s.keepsConnections = true
			pay := s.add(3, "shop", defaults, of("pay"))
			pay[3-witness].delay = 20 * time.Millisecond
			s.run(time.Minute)
			for _, crashing := range []int{0, witness} {
				s.set(pay[crashing:crashing+1], refusing)
				s.run(400 * time.Millisecond)
				s.expect(pay[crashing:crashing+1], refused)
			}
			s.expectWrites(2)
		})
	}
}

func TestARecoveryThatIsNotStoredLetsNoMemberOut(t *testing.T) {
	alone(t, func(s scenario) {
		pay := s.add(2, "shop", defaults, of("pay"))
		for i := range pay {
			s.set(pay[i:i+1], refusing)
			s.run(20 * time.Second)
		}
		pay[0].unwritable = true
		s.set(pay[:1], serving)
		s.run(time.Minute)
		s.expect(pay[1:], keptIn)
	})
}

func TestAMemberThatIsStillHiddenMakesNoRoomUnderAFloor(t *testing.T) {
	alone(t, func(s scenario) {
		pay := s.add(3, "shop", defaults, of("pay"), under(api.Floor{Of: "pay", Floor: health.Floor{Amount: 2}}))
		s.edit(pay[:1], func(t *api.Target) { t.Hidden = true })
		s.set(pay[1:2], refusing)
		s.run(time.Minute)
		s.expectCause(pay[1:2], api.UnderFloor)
	})
}

func TestNothingComesBackWhileThePodsAreUnknown(t *testing.T) {
	alone(t, func(s scenario) {
		s.podsLoading = true
		vm := s.add(1, "shop", defaults, of("pay"), unstored)
		s.set(vm, answering403)
		s.run(time.Minute)
		s.expect(vm, badStatus)
		s.podsLoading = false
		s.run(11 * time.Second)
		s.expect(vm, cameBack)
	})
}

func TestAnOverloadOutlastsARestartAndEndsOnceItsMemberCopes(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		pay := s.add(2, "shop", defaults, of("pay"))
		weak := pay[:1]
		pay[0].capacity, pay[1].capacity = 0.4, 0.6
		s.run(time.Hour)
		s.expectCause(weak, api.Overloaded)
		flips := s.flips
		s.restartAll()
		if s.run(4 * time.Minute); s.flips != flips {
			t.Errorf("the restart cost %d flips", s.flips-flips)
		}

		s.run(3 * time.Hour)
		pay[0].capacity, pay[1].capacity = 0, 0
		s.run(6 * time.Minute)
		s.set(weak, hanging)
		s.run(15 * time.Second)
		s.expect(weak, timedOut)
	})
}

func TestAttemptsThatProveNothingAreNotRepeatedWithoutAPause(t *testing.T) {
	alone(t, func(s scenario) {
		pay := s.add(2, "shop", defaults, of("pay"))
		s.set(pay, refusing)
		s.run(time.Minute)
		s.set(pay[:1], exhausting)
		s.set(pay[1:], serving)
		attempts := s.attempts
		if s.run(time.Minute); s.attempts-attempts > 100 {
			t.Errorf("%d attempts in a minute", s.attempts-attempts)
		}
	})
}

func TestAnOnlyMemberGoesOutOnlyIfItIsPlainlyDown(t *testing.T) {
	for how, want := range map[state]string{refusing: refused, answering500: badStatus, poweredOff: keptIn, hanging: keptIn, answering403: keptIn} {
		onOneToThree(t, func(s scenario) {
			vip := s.add(1, "shop", defaults, of("vip"))
			s.add(1, "shop", defaults, of("cart"))
			s.set(vip, how)
			s.run(time.Minute)
			s.expect(vip, want)
		})
	}
}

func TestTheLastOfSeveralMembersIsNoOnlyMember(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		pay := slices.Concat(s.add(1, "shop", defaults, of("pay")), s.add(1, "shop", defaults, of("own", "pay")))
		for i := range pay {
			s.set(pay[i:i+1], refusing)
			s.run(20 * time.Second)
		}
		s.expect(pay[:1], refused)
		s.expect(pay[1:], keptIn)
	})
}

func TestAMemberWithAServiceOfItsOwnThatDiesAsThePoolsProbeIsEditedGoesOut(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		dead := s.add(1, "shop", defaults, of("own", "pool"))
		s.add(2, "shop", defaults, of("pool"))
		s.run(time.Minute)
		s.set(dead, refusing)
		s.edit(s.entries, s.probedBy("tcp://:8080"))
		s.run(13 * time.Second)
		s.expect(dead, refused)
	})
}

func TestOnlyAServiceThatOptsAMemberInSpeaksForIt(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		pay := s.add(2, "shop", defaults, of("pay", "everything"), func(t *api.Target) { t.Protected = t.Routes[:1] })
		s.add(1, "shop", defaults, of("everything"))
		s.set(pay, refusing)
		s.run(time.Minute)
		s.expect(pay, keptIn)
	})
}

func TestPodsAndAgentsDoNotProveANewProbe(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		s.pods[service("shop", "pay")] = 3
		probed := s.add(2, "shop", defaults, of("pay"))
		s.connectAll(s.add(1, "shop", defaults, of("pay"), byAgent))
		s.edit(probed, s.probedBy(wrongProbe))
		s.run(time.Minute)
		s.expectCause(probed, api.NewProbe)
	})
}

func TestTheFirstFailureOfAMemberThatAwaitsEnforcementGoesThroughTheRule(t *testing.T) {
	awaiting := func(t *api.Target) { t.Enforce, t.Enforced = true, false }
	onOneToThree(t, func(s scenario) {
		s.add(1, "shop", defaults, of("pay"))
		dead, typo := s.add(1, "shop", defaults, of("pay"), unstored, awaiting), s.add(2, "shop", wrongProbe, of("cart"), unstored, awaiting)
		s.set(dead, refusing)
		s.run(time.Second)
		s.expect(dead, refused)
		s.restartAll()
		s.run(time.Minute)
		s.expect(typo, "False/Unproven+Unproven")
		s.edit(typo, s.probedBy(defaults))
		s.run(time.Second)
		s.expect(typo, up)
	})
}

func TestANewMemberWithA4xxIsNotLetInAheadOfThoseThatPass(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		pay := s.add(2, "shop", defaults, of("pay"), unstored)
		s.set(pay[:1], answering403)
		pay[1].delay = 900 * time.Millisecond
		s.run(time.Minute)
		s.expectWrites(2)
	})
}
