package decision

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// connectAll spreads the entries' agents over the replicas.
func (s scenario) connectAll(entries []*entry) {
	for i, e := range entries {
		s.connect(e, s.replicas[i%len(s.replicas)])
	}
	s.run(time.Second)
}

func disconnect(entries []*entry) {
	for _, e := range entries {
		e.agentAt.agents.Disconnect(e.target.Key)
	}
}

func TestAnAgentIsLostOnlyAfterItsGrace(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		pay := s.add(2, "shop", defaults, of("pay"), byAgent)
		s.connectAll(pay)
		disconnect(pay[:1])
		s.run(grace - time.Second)
		s.expectWrites(0)
		s.run(2 * time.Second)
		s.expect(pay[:1], lost)
		s.connectAll(pay[:1])
		s.expect(pay, reported)
	})
}

func TestAReportCountsOnceTheEntryIsTheAgentsAndOnlyForThatEntry(t *testing.T) {
	alone(t, func(s scenario) {
		all := s.add(2, "shop", defaults)
		s.connectAll(all)
		s.expect(all, up)
		s.edit(all[:1], byAgent, unstored)
		s.edit(all[1:], byAgent, unstored, func(t *api.Target) { t.UID = "reborn" })
		s.run(time.Second)
		s.expectCounts(all, map[string]int{reported: 1, "/": 1})
	})
}

func TestGraceDoesNotRunWhileFenced(t *testing.T) {
	alone(t, func(s scenario) {
		s.replicas[0].fenced = true
		all := s.add(1, "shop", defaults, byAgent)
		s.run(3 * grace)
		s.replicas[0].fenced = false
		s.run(grace - time.Second)
		s.expectNeverOut(all)
		s.run(2 * time.Second)
		s.expect(all, lost)
	})
}

func TestOnlyTheAgentWhoseClaimAPeerCannotWriteIsHeld(t *testing.T) {
	onReplicas(t, []int{2}, func(s scenario) {
		all := s.add(3, "shop", defaults, byAgent)
		for _, e := range all {
			s.connect(e, s.replicas[0])
		}
		moved, killed := all[:1], all[1:2]
		disconnect(all[:2])
		s.replicas[1].unclaimed = map[types.NamespacedName]bool{moved[0].target.Key.NamespacedName(): true}
		s.run(3 * grace)
		s.expect(killed, lost)
		s.expect(moved, reported+"+AgentUnknown")
		if s.replicas[0].agents.Expired(moved[0].target.Key) {
			s.t.Error("the entry could be deleted")
		}
		s.edit(moved, unbraked)
		s.replicas[1].unclaimed = nil
		s.run(grace / 2)
		s.connect(moved[0], s.replicas[1])
		s.run(time.Second)
		s.expect(moved, reported)
		s.expectNeverOut(moved)
	})
}

func TestAgentsThatAllGoAtOnceAreHeldAndGetTimeToReturn(t *testing.T) {
	for _, size := range []int{3, 20} {
		onOneToThree(t, func(s scenario) {
			pay := s.add(size, "shop", defaults, of("pay"), byAgent)
			s.connectAll(pay)
			disconnect(pay)
			s.run(3 * grace)
			s.expect(pay, reported+"+MassFailure")
			s.connectAll(pay[:size/2])
			s.run(grace / 2)
			s.connectAll(pay[:size-1])
			s.expectNeverOut(pay)
			s.run(grace)
			s.expectCounts(pay, map[string]int{reported: size - 1, lost: 1})
		})
	}
}

func TestAHoldEndsSoonHoweverLongItsSurveyTook(t *testing.T) {
	onReplicas(t, []int{2}, func(s scenario) {
		pay := s.add(2, "shop", defaults, of("pay"), byAgent)
		killed, witness := pay[:1], pay[1]
		s.connectAll(pay)
		s.replicas[0].leaseBackAt = time.Now().Add(grace - 2*time.Second)
		disconnect(killed)
		// The witness is between two connections just when the question gets through.
		s.run(grace - 3*time.Second)
		disconnect(pay[1:])
		s.run(2 * time.Second)
		s.connect(witness, s.replicas[1])
		s.run(3 * time.Second)
		s.expect(killed, reported+"+MassFailure")
		// It is tried again within seconds, and then the killed agent gets time to return as well.
		s.run(7*time.Second + grace)
		s.expect(killed, lost)
		s.expectNeverOut(pay[1:])
	})
}

func TestAnotherNamespacesAgentsHoldNothing(t *testing.T) {
	onOneToThree(t, func(s scenario) {
		many, few := s.add(100, "a", defaults, byAgent), s.add(2, "b", defaults, byAgent)
		s.connectAll(s.entries)
		disconnect(append(many[:100:100], few[0]))
		s.run(grace + time.Second)
		s.expectCounts(few, map[string]int{reported: 1, lost: 1})
	})
}

func TestAReportOutlivesAnAgentThatGoesAtOnce(t *testing.T) {
	for _, owner := range []api.Owner{api.OwnerAgent, api.OwnerIstiod} {
		alone(t, func(s scenario) {
			all := s.add(1, "shop", defaults, byAgent, func(t *api.Target) { t.Owner = owner })
			s.connectAll(all)
			s.replicas[0].agents.Report(all[0].target.Key, all[0].target.UID, health.Verdict{Status: health.Unhealthy, Reason: health.AgentReported})
			disconnect(all)
			s.run(time.Second)
			s.expect(all, "False/AgentReported")
		})
	}
}

func TestAnIstiodsEntryIsWrittenOnlyWhileItsHostReportsAndIsNeverDrained(t *testing.T) {
	alone(t, func(s scenario) {
		all := s.add(1, "shop", defaults, byAgent, unstored, func(t *api.Target) { t.Owner = api.OwnerIstiod })
		s.connectAll(all)
		s.edit(all, drained)
		s.run(time.Second)
		s.expect(all, reported)
		disconnect(all)
		s.run(time.Second)
		s.edit(all, unstored)
		s.run(3 * grace)
		s.expect(all, "/")
	})
}
