package decision

import (
	"slices"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestHalfOfAFleetFailingFlipsExactlyThatHalf(t *testing.T) {
	for how, want := range map[state]string{refusing: refused, poweredOff: timedOut} {
		onOneToThree(t, func(s scenario) {
			all := s.add(200, "shop", defaults, of("pay"))
			s.run(20 * time.Second)
			s.set(all[:100], how)
			s.run(14*time.Second + 2*apiDelay)
			s.expect(all[:100], want)
			s.expectWrites(100)
		})
	}
}

// The cut lasts just long enough for one target to fail three times, and no other is due meanwhile.
func TestACutOffThatOnlyOneTargetMeetsFlipsNothing(t *testing.T) {
	for _, way := range []route{dropping, rejecting} {
		alone(t, func(s scenario) {
			s.add(1, "shop", defaults)
			s.add(9, "shop", "{tcpSocket: {port: 80}, periodSeconds: 86400}")
			for s.cutAll(way); s.attempts == 0; {
				s.run(time.Millisecond)
			}
			s.run(2*time.Second + time.Millisecond/2)
			s.cutAll(open)
			s.run(20 * time.Second)
			s.expectNeverOut(s.entries)
		})
	}
}

func TestFastTargetsFailingAreWeighedAgainstSlowOnes(t *testing.T) {
	alone(t, func(s scenario) {
		fast := s.add(50, "shop", "{tcpSocket: {port: 80}, periodSeconds: 1}")
		s.add(50, "shop", "{tcpSocket: {port: 80}, periodSeconds: 3600}")
		s.set(fast, refusing)
		s.run(5 * time.Second)
		s.expect(fast, refused)
	})
}

func TestOneMemberThatPassesLetsAThousandOut(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		pay := s.add(1001, "shop", defaults, of("pay"))
		s.set(pay[1:], refusing)
		s.run(13 * time.Second)
		s.expect(pay[1:], refused)
	})
}

func TestTheBrakeHoldsWhatPodsVouchForUnlessItsNamespacePasses(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		s.pods[service("shop", "pay")], s.pods[service("bank", "pay")] = 3, 3
		shop, bank := s.add(20, "shop", defaults, of("pay")), s.add(2, "bank", defaults, of("pay"))
		s.add(1, "bank", defaults)
		s.connectAll(s.add(1, "shop", defaults, byAgent))
		s.set(slices.Concat(shop, bank), poweredOff)
		s.run(time.Minute)
		s.expect(shop, keptIn)
		s.expectCause(shop, api.FleetFails)
		s.expect(bank, timedOut)
	})
}

func TestAWrongProbeOnOneServiceHoldsNoFailureOfAnother(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		pay, cart := s.add(40, "shop", defaults, of("pay")), s.add(3, "shop", defaults, of("cart"))
		s.run(20 * time.Second)
		s.edit(pay, s.probedBy(wrongProbe))
		s.run(30 * time.Second)
		s.set(cart[:1], refusing)
		s.run(14 * time.Second)
		s.expect(cart[:1], refused)
		s.cutAll(rejecting)
		s.run(time.Minute)
		s.expectNeverOut(pay)
		s.expectNeverOut(cart[1:])
	})
}

func TestGatewayPodsDoNotSpeakForEntries(t *testing.T) {
	alone(t, func(s scenario) {
		vms := s.add(20, "shop", defaults, inZone("vms"))
		s.add(20, "shop", defaults, func(t *api.Target) { t.Key.Kind = api.KindGatewayPod })
		s.set(vms, refusing)
		s.run(time.Minute)
		s.expect(vms, keptIn)
	})
}

func TestRecoveriesDrainsAndOverridesPassAHold(t *testing.T) {
	alone(t, func(s scenario) {
		all, bank := s.add(30, "shop", defaults), s.add(1, "bank", defaults)
		s.set(bank, refusing)
		s.run(20 * time.Second)
		s.set(all, refusing)
		s.run(20 * time.Second)
		s.set(bank, serving)
		s.edit(all[1:2], drained)
		s.edit(all[2:3], unbraked)
		s.run(20 * time.Second)
		s.expectCounts(s.entries, map[string]int{up: 1, "False/Drained": 1, refused: 1, keptIn: 28})
	})
}

func TestWhatStaysDeadAfterAHoldGoesOut(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		all := s.add(40, "shop", defaults)
		s.set(all, refusing)
		s.run(time.Minute)
		s.set(all[10:], serving)
		s.run(20 * time.Second)
		s.expectCounts(all, map[string]int{refused: 10, up: 30})
	})
}

func TestTakingOverAHoldInOtherWordsOnlyRewordsIt(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		s.cutAll(dropping)
		pay := s.add(20, "shop", defaults, of("pay"), func(t *api.Target) {
			t.Stored.Hold = api.Hold{Reason: health.MassFailure, Message: "too many targets are failing at once, so the prober itself may be cut off"}
		})
		s.run(time.Minute)
		s.restartAll()
		s.run(time.Minute)
		s.expectWrites(len(pay))
		s.expectNeverOut(pay)
	})
}

func TestBlipsOfQuickTargetsDoNotShieldASlowOneThatIsDead(t *testing.T) {
	alone(t, func(s scenario) {
		slow, quick := s.add(1, "shop", "{tcpSocket: {port: 80}, periodSeconds: 30}"), s.add(20, "shop", "{tcpSocket: {port: 80}, periodSeconds: 2}")
		s.set(slow, refusing)
		for range 3 {
			s.set(quick, refusing)
			s.run(2 * time.Second)
			s.set(quick, serving)
			s.run(49 * time.Second)
		}
		s.expect(slow, refused)
		s.expectNeverOut(quick)
	})
}

func under(floors ...api.Floor) func(*api.Target) {
	return func(t *api.Target) { t.Floors, t.Placement.Key = floors, api.Key{Namespace: t.Key.Namespace} }
}

func TestAFloorKeepsTheLastMembersUntilOthersReturn(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		floor := under(api.Floor{Of: "pay", Floor: health.Floor{Amount: 40, Percent: true}})
		pay := s.add(5, "shop", defaults, floor)
		s.set(pay, refusing)
		s.run(time.Minute)
		s.expectCounts(pay, map[string]int{refused: 3, up + "+MinHealthy": 2})
		s.add(1, "shop", defaults, floor, unstored)
		for i, e := range pay {
			if e.everOut {
				s.set(pay[i:i+1], serving)
			}
		}
		s.run(30 * time.Second)
		s.expectCounts(s.entries, map[string]int{refused: 2, up: 4})
	})
}

func TestProbesNeverBreachAnyFloor(t *testing.T) {
	for n := range 36 {
		alone(t, func(s scenario) {
			const quick = "{tcpSocket: {port: 80}, periodSeconds: 1, failureThreshold: 1, damping: false}"
			first, last := api.Floor{Of: "first five", Floor: health.Floor{Amount: n / 6}}, api.Floor{Of: "last five", Floor: health.Floor{Amount: n % 6}}
			s.add(3, "shop", quick, under(first))
			s.add(2, "shop", quick, under(first, last))
			s.add(3, "shop", quick, under(last))
			for range 300 {
				s.set(s.entries[s.random.IntN(8):][:1], []state{serving, refusing, refusing}[s.random.IntN(3)])
				s.run(s.upTo(100 * time.Millisecond))
				for i, floor := range []api.Floor{first, last} {
					healthy := 0
					for _, e := range s.entries[3*i : 3*i+5] {
						if e.target.Stored.Health.Status == health.Healthy {
							healthy++
						}
					}
					if healthy < floor.Floor.Amount {
						t.Fatalf("%d of the %s are healthy, below %d", healthy, floor.Of, floor.Floor.Amount)
					}
				}
			}
		})
	}
}
