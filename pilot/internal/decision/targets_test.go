package decision

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func invalid(t *api.Target) { t.Probe, t.Problem = nil, api.Hold{Reason: health.InvalidProbe} }

func TestAHandoverWritesNothingAndIsProbedSoon(t *testing.T) {
	onReplicas(t, []int{2}, func(s scenario) {
		all := s.add(12, "shop", "{tcpSocket: {port: 80}, periodSeconds: 600}", unstored)
		s.set(all[:4], refusing)
		s.set(all[4:6], barring)
		s.run(time.Minute)
		s.expectWrites(12)
		moving, attempts := 0, s.attempts
		for _, e := range all {
			if e.writer == s.replicas[0] {
				moving++
			}
		}
		s.replicas[0].stop(false)
		if s.run(afterHandover + apiDelay); moving == 0 || s.attempts != attempts+moving {
			t.Errorf("%d attempts soon after %d entries moved", s.attempts-attempts, moving)
		}
		s.run(time.Hour)
		s.expectWrites(12)
	})
}

func TestTheLastOwnersLateWriteIsNotUndone(t *testing.T) {
	alone(t, func(s scenario) {
		all := s.add(1, "shop", defaults)
		s.set(all, refusing)
		s.edit(all, func(t *api.Target) {
			t.Stored.Health = health.Verdict{Status: health.Unhealthy, Reason: health.ConnectionRefused, Message: t.Probe.String() + ": ConnectionRefused"}
		})
		s.run(time.Minute)
		s.expectWrites(0)
	})
}

func TestAnErasedValueComesBackEvenUnderAHold(t *testing.T) {
	alone(t, func(s scenario) {
		all := s.add(1, "shop", defaults, invalid)
		s.run(time.Second)
		s.edit(all, unstored)
		s.run(time.Second)
		s.expect(all, up+"+InvalidProbe")
	})
}

func TestAHoldWithNothingStoredWritesFalseUntilItIsMended(t *testing.T) {
	alone(t, func(s scenario) {
		all := s.add(1, "shop", defaults, unstored, invalid)
		s.run(time.Second)
		s.expect(all, "False/InvalidProbe+InvalidProbe")
		s.edit(all, s.probedBy(defaults), func(t *api.Target) { t.Problem = api.Hold{} })
		s.run(time.Second)
		s.expect(all, up)
	})
}

func TestOurOwnTroubleIsNoEvidenceAndIsHeldIfItLasts(t *testing.T) {
	alone(t, func(s scenario) {
		all := s.add(3, "shop", "{tcpSocket: {port: 80}, periodSeconds: 1, failureThreshold: 1}")
		s.set(all, exhausting)
		s.run(9 * time.Second)
		s.expectWrites(0)
		s.run(time.Minute)
		s.expect(all, up+"+ProberOverloaded")
		s.set(all, serving)
		s.run(2 * time.Second)
		s.expect(all, up)
		s.expectNeverOut(all)
	})
}

func TestOnlyAnEditOfTheProbeWaitsForResults(t *testing.T) {
	alone(t, func(s scenario) {
		all := s.add(1, "shop", defaults)
		expect := func(want string, generation int64) {
			t.Helper()
			if s.expect(all, want); all[0].target.Stored.Generation != generation {
				t.Errorf("stored generation %d, want %d", all[0].target.Stored.Generation, generation)
			}
		}
		s.run(time.Minute)
		s.edit(all, func(t *api.Target) { t.Generation = 2 })
		s.run(2 * apiDelay)
		expect(up, 2)
		s.edit(all, s.probedBy(wrongProbe), func(t *api.Target) { t.Generation = 3 })
		s.run(1500 * time.Millisecond)
		expect(up, 2)
		s.run(1500 * time.Millisecond)
		expect("False/BadResponse", 3)
	})
}

func TestStoredHealthTellsWhichProbeHasPassed(t *testing.T) {
	const first, second = "{tcpSocket: {port: 80}, expect: {body: a}}", "{tcpSocket: {port: 80}, expect: {body: b}}"
	alone(t, func(s scenario) {
		all := s.add(1, "shop", defaults)
		for _, next := range []string{first, second, defaults} {
			s.edit(all, s.probedBy(next))
			before := all[0].target.HasPassed()
			s.run(time.Second)
			if before || !all[0].target.HasPassed() {
				t.Errorf("%s had passed at once: %t; now %q is stored", next, before, all[0].target.Stored.Health.Message)
			}
		}
	})
}

func TestAProbeThatWasEditedWhileNoReplicaRanIsNewOnlyOnce(t *testing.T) {
	alone(t, func(s scenario) {
		pay := s.add(2, "shop", "http://:80/", of("pay"), s.probedBy("{httpGet: {port: 80}, expect: {body: ready}}"))
		s.run(time.Minute)
		s.restartAll()
		s.set(pay, answering500)
		s.run(time.Minute)
		s.expectCause(pay, api.NonePasses)
	})
}

func TestADrainBeatsProbesAndEndsOnlyWithAPass(t *testing.T) {
	alone(t, func(s scenario) {
		all := s.add(1, "shop", defaults, of("pay"), under(api.Floor{Of: "pay", Floor: health.Floor{Amount: 1}}), drained)
		s.run(time.Minute)
		s.expect(all, "False/Drained")
		s.set(all, refusing)
		s.edit(all, func(t *api.Target) { t.Drain = "" })
		s.run(time.Second)
		s.expect(all, refused)
		s.set(all, serving)
		s.run(11 * time.Second)
		s.expect(all, up)
	})
}

func TestAnotherOwnersHealthIsLeftAloneAndOurHoldRemoved(t *testing.T) {
	for _, owner := range []api.Owner{api.OwnerIstiod, api.OwnerOther} {
		alone(t, func(s scenario) {
			all := s.add(1, "shop", defaults, drained, func(t *api.Target) {
				t.Owner, t.Probe, t.Stored.Hold = owner, nil, api.Hold{Reason: health.InvalidProbe}
			})
			s.run(time.Minute)
			s.expect(all, up)
			s.edit(all, unstored)
			s.run(time.Minute)
			s.expect(all, "/")
		})
	}
}

func TestAnImpliedProbeDoesNotOverwriteSomeoneElsesHealth(t *testing.T) {
	for _, status := range []health.Status{health.Healthy, health.Unhealthy} {
		alone(t, func(s scenario) {
			all := s.add(2, "shop", defaults, func(t *api.Target) {
				t.Implied, t.Stored = true, api.Stored{Health: health.Verdict{Status: status, Reason: "ByHand"}}
			})
			s.set(all[1:], poweredOff)
			s.run(time.Minute)
			s.edit(all, drained)
			s.run(time.Second)
			s.edit(all, func(t *api.Target) { t.Drain = "" })
			s.run(time.Minute)
			s.expect(all, status.String()+"/ByHand+InvalidProbe")
			s.edit(all, func(t *api.Target) { t.Implied = false })
			s.run(20 * time.Second)
			s.expectCounts(all, map[string]int{up: 1, timedOut: 1})
		})
	}
}

func TestHistoryIsBoundedAndInOrder(t *testing.T) {
	alone(t, func(s scenario) {
		all := s.add(1, "shop", "{tcpSocket: {port: 80}, periodSeconds: 1, failureThreshold: 1, damping: false}")
		for i := range state(40) {
			s.set(all, i%2)
			s.run(2 * time.Second)
		}
		detail, _ := s.replicas[0].core.Detail(all[0].target.Key)
		if len(detail.Samples) != 30 {
			t.Fatalf("%d samples", len(detail.Samples))
		}
		first, last := detail.Samples[0], detail.Samples[29]
		if last.Start.Sub(first.Start) != 29*time.Second || last.Outcome != health.Failed || last.Latency != time.Millisecond {
			t.Errorf("samples run from %+v to %+v", first, last)
		}
		if got := detail.Last; got.Reason != health.ConnectionRefused || got.Message != detail.Decision.Health.Message || !got.Start.Equal(last.Start) {
			t.Errorf("the last attempt is %+v, and the decision %+v", got, detail.Decision)
		}
	})
}

func TestGaugesCountOwnTargetsAndDeletingLeavesNothing(t *testing.T) {
	alone(t, func(s scenario) {
		all := s.add(3, "shop", defaults, of("pay"), under(api.Floor{Of: "pay", Floor: health.Floor{Amount: 2}}))
		s.set(all[:2], refusing)
		s.run(time.Minute)
		c := s.replicas[0].core
		registry, page := prometheus.NewRegistry(), httptest.NewRecorder()
		registry.MustRegister(c.options.Ledger.Collector())
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
		for _, want := range []string{
			`{kind="WorkloadEntry",state="healthy"} 2`, `{kind="WorkloadEntry",state="unhealthy"} 1`, `{kind="GatewayReplica",state="pending"} 0`,
			`{reason="MinHealthy"} 1`, `{reason="Disputed"} 0`,
		} {
			if !strings.Contains(page.Body.String(), want) {
				t.Errorf("the metrics lack %s: %s", want, page.Body)
			}
		}
		for _, e := range all {
			c.Delete(e.target.Key)
		}
		s.run(time.Second)
		attempts := s.attempts
		s.run(time.Minute)
		if left := len(c.targets) + len(c.floors) + c.surveys.In(survey.Namespace(&all[0].target)) + s.attempts - attempts; left > 0 {
			t.Errorf("%d things are left", left)
		}
	})
}

func TestACoreThatIsStuckSaysForHowLong(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		c, unblock := New(Options{}), make(chan struct{})
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _ = c.Run(ctx) }()
		time.Sleep(time.Hour)
		idle := c.Stalled()
		c.inbox.add(func() { <-unblock })
		time.Sleep(time.Minute)
		stuck := c.Stalled()
		close(unblock)
		c.Wait()
		synctest.Wait()
		if idle != 0 || stuck != time.Minute || c.Stalled() != 0 {
			t.Errorf("stalled for %v when idle, %v when stuck and %v afterwards", idle, stuck, c.Stalled())
		}
		cancel()
	})
}

func TestAKilledPeerDelaysACrashsEjectionOnlyUntilItAbstains(t *testing.T) {
	onReplicas(t, []int{2}, func(s scenario) {
		s.keepsConnections = true
		pay := s.add(8, "shop", defaults, of("pay"))
		s.run(time.Minute)
		ours := slices.IndexFunc(pay, func(e *entry) bool { return s.replicas[0].Has(e.target.Placement) })
		s.replicas[1].stop(true)
		s.set(pay[ours:ours+1], refusing)
		s.run(3 * time.Second)
		s.expect(pay[ours:ours+1], refused)
	})
}
