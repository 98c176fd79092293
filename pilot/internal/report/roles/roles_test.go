package roles

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func pair(t *testing.T) *world {
	w := newWorld(t, "a1=primary", "a2=replica")
	w.says("a1", writer)
	w.says("a2", following)
	return w
}

// failedOver is a pair in which a2 has replaced a1, which is back and still claims the role.
func failedOver(t *testing.T) *world {
	w := pair(t)
	w.says("a1", fails)
	w.says("a2", writer)
	w.expect("a1= a2=primary")
	w.says("a1", writer)
	w.expect("a1=RoleSuperseded a2=primary")
	return w
}

func TestATakeoverWritesNothing(t *testing.T) {
	w := newWorld(t, "a1=primary", "a2=replica", "b1=primary")
	w.expect("a1=primary a2=replica b1=primary")
	w.says("a2", following)
	w.says("a1", writer)
	w.says("b1", writer)
	w.expect("a1=primary a2=replica b1=primary")
	if w.writes > 0 || len(w.rechecked) > 0 {
		t.Errorf("%d writes, and %v were probed early", w.writes, w.rechecked)
	}
}

func TestASwitchoverSeenInTheWrongOrderIsNoConflict(t *testing.T) {
	w := pair(t)
	w.says("a2", writer)
	w.expect("a1=primary a2=replica")
	if !slices.Equal(w.rechecked, []string{"a1"}) {
		t.Errorf("%v were probed early", w.rechecked)
	}
	w.says("a1", following)
	w.expect("a1=replica a2=primary")
	if w.writes != 2 {
		t.Errorf("%d writes", w.writes)
	}
}

func TestAFailoverWaitsForNoThresholdButAFailureAloneTakesNoRole(t *testing.T) {
	w := pair(t)
	w.says("a1", down) // A hold keeps it stored as healthy.
	w.expect("a1=primary a2=replica")
	w.says("a1", fails)
	w.says("a2", writer)
	w.expect("a1= a2=primary")
}

func TestOfTwoPrimariesThePresentOneStaysUntilItIsDown(t *testing.T) {
	w := pair(t)
	w.says("a2", writer)
	w.says("a1", writer)
	w.expect("a1=primary a2=RoleConflict")
	w.restart()
	w.says("a2", writer)
	w.says("a1", fails)
	w.expect("a1=primary a2=RoleConflict")
	w.says("a1", down)
	w.expect("a1= a2=primary")
}

func TestAReplacedPrimaryNeverReturnsUntilItHasBeenAReplica(t *testing.T) {
	w := failedOver(t)
	w.restart()
	w.says("a1", writer)
	w.says("a2", down)
	w.expect("a1=RoleSuperseded a2=primary")
	w.store("a2", health.Unhealthy)
	w.expect("a1=RoleSuperseded a2=")
	w.says("a1", stopped)
	w.expect("a1=ReplicationStopped a2=")
	w.says("a1", writer)
	w.says("a2", writer)
	w.store("a2", health.Healthy)
	w.expect("a1=RoleSuperseded a2=primary")

	w.says("a1", following)
	w.expect("a1=replica a2=primary")
	w.says("a2", fails)
	w.says("a1", writer)
	w.expect("a1=primary a2=")
}

func TestASuccessorWaitsUntilTheLastPrimaryIsStoredAsReplaced(t *testing.T) {
	w := pair(t)
	w.says("a1", down)
	w.store("a1", health.Unhealthy)
	w.expect("a1= a2=replica")
	w.says("a2", writer)
	if _, wanted := w.labels["a2"]; wanted {
		t.Fatal("a restart after this promotion would forget that a1 has been replaced")
	}
	w.expect("a1= a2=primary")
}

func TestOnlyALaterDrainOfItsOwnClearsAReplacedPrimary(t *testing.T) {
	w := pair(t)
	cycle := func(on api.Key, meanwhile func()) {
		w.drain("a1", on)
		meanwhile()
		w.settle()
		w.drain("a1", api.Key{})
		w.says("a1", writer)
	}
	cycle(keyOf("a1"), func() {})
	w.expect("a1=primary a2=replica")
	cycle(keyOf("a1"), func() { w.says("a2", writer) })
	w.expect("a1=RoleSuperseded a2=primary")
	cycle(api.Key{Kind: api.KindServiceEntry, Name: "a"}, func() { w.says("a2", down) })
	w.expect("a1=RoleSuperseded a2=primary")
	cycle(keyOf("a1"), func() {})
	w.expect("a1=primary a2=")
}

func TestTheLastPrimaryIsHeardBeforeAStrayAfterADrainOfAll(t *testing.T) {
	w := pair(t)
	for _, on := range []api.Key{{Kind: api.KindServiceEntry, Name: "a"}, {}} {
		w.drain("a1", on)
		w.drain("a2", on)
		w.expect("a1= a2=")
	}
	w.says("a2", writer)
	w.expect("a1= a2=")
	w.says("a1", writer)
	w.expect("a1=primary a2=RoleConflict")
}

func TestReplacingThePrimarysEntryGivesAStrayNothing(t *testing.T) {
	// After either of these, the stray has claimed the role for longer.
	for _, meanwhile := range [][]string{{fails, writer}, {silent}} {
		w := pair(t)
		w.says("a2", writer)
		w.says("a1", writer)
		for _, what := range meanwhile {
			w.says("a1", what)
		}
		w.replace("a1")
		w.replace("a2")
		w.expect("a1=primary a2=RoleConflict")
	}
}

func TestReplacingAnEntryKeepsItsPastAsThePrimary(t *testing.T) {
	w := pair(t)
	w.replace("a1")
	w.says("a1", fails)
	w.says("a2", writer)
	w.expect("a1= a2=primary")
	w.says("a1", writer)
	w.replace("a1")
	w.expect("a1=RoleSuperseded a2=primary")
	w.restart()
	w.says("a1", writer)
	w.says("a2", down)
	w.expect("a1=RoleSuperseded a2=primary")

	w.replace("a1")
	w.replace("a2")
	w.says("a1", following)
	w.says("a2", following)
	w.says("a1", writer)
	w.expect("a1=primary a2=replica")
}

func TestALabelRemovedByHandStaysOffOneOfTwoPrimaries(t *testing.T) {
	w := newWorld(t, "a1=primary", "a2=primary")
	w.replace("a1")
	w.expect("a1= a2=primary")
}

func TestDeletingThePrimarysEntryIsLikeDrainingIt(t *testing.T) {
	remove := func(w *world, name string) {
		old := w.entries[name]
		delete(w.entries, name)
		w.Stored(old, nil)
	}
	w := pair(t)
	w.says("a2", writer)
	w.says("a1", writer)
	remove(w, "a1")
	w.expect("a2=primary")

	w = failedOver(t)
	remove(w, "a2")
	w.expect("a1=RoleSuperseded")
}

func TestOneOfSeveralWritersMayReturn(t *testing.T) {
	w := newWorld(t, "a1=primary", "a2=")
	w.says("a2", galera)
	w.says("a1", galera)
	w.says("a1", fails)
	w.expect("a1=primary a2=SpareWriter")
	w.says("a1", down)
	w.expect("a1= a2=primary")
	w.says("a1", galera)
	w.says("a2", galera)
	w.expect("a1=SpareWriter a2=primary")
	w.says("a2", down)
	w.expect("a1=primary a2=")
}

func TestAReplicaThatHasStoppedLosesItsReadsOnlyWhileItsPrimaryIsUp(t *testing.T) {
	w := pair(t)
	w.says("a2", stopped)
	w.expect("a1=primary a2=replica")
	if !slices.Equal(w.rechecked, []string{"a1"}) {
		t.Errorf("%v were probed early", w.rechecked)
	}
	w.says("a1", fails)
	w.store("a1", health.Unhealthy)
	w.expect("a1= a2=replica")
	w.says("a1", writer)
	w.store("a1", health.Healthy)
	w.expect("a1=primary a2=ReplicationStopped")

	// Neither the primary's death nor any restart makes its data newer.
	w.says("a1", down)
	w.store("a2", health.Unhealthy)
	w.settle()
	w.restart()
	w.says("a2", stopped)
	w.store("a2", health.Healthy)
	w.expect("a1=primary a2=ReplicationStopped")
	w.says("a2", following)
	w.expect("a1=primary a2=replica")
	w.says("a2", string(health.NeverSynced))
	w.expect("a1=primary a2=NeverSynced")
	w.says("a2", string(health.NoTraffic))
	w.expect("a1=primary a2=NoRoleClaimed")
}

func TestAnEntryThatIsOutHasNoRoleAndOneWithErasedHealthKeepsIts(t *testing.T) {
	w := pair(t)
	w.store("a1", health.Undecided)
	w.store("a2", health.Unhealthy)
	w.expect("a1=primary a2=")
	w.says("a1", down)
	w.store("a1", health.Unhealthy)
	w.says("a2", writer)
	w.expect("a1= a2=")
	w.store("a1", health.Healthy) // Its service fails open.
	w.expect("a1= a2=")
	w.store("a2", health.Healthy)
	w.expect("a1= a2=primary")
}

func TestAPrimaryOfWhichNothingIsKnownStaysTheOnlyOne(t *testing.T) {
	for _, obscure := range []func(*world){
		func(w *world) { w.says("a1", silent) },
		func(w *world) { w.put("a1", "redis: {}") },
		func(w *world) { w.Delete(keyOf("a1")) },
	} {
		w := pair(t)
		w.says("a2", writer)
		obscure(w)
		w.expect("a1=primary a2=RoleConflict")
	}
}

func TestTwoStoredPrimariesBecomeTheOneThatWasInTheServiceFirst(t *testing.T) {
	for record, want := range map[string]string{"a": "a1=primary a2=RoleConflict", "": "a1=RoleConflict a2=primary"} {
		w := newWorld(t, "a1=primary", "a2=primary")
		w.entries["a1"].Annotations[api.RoleServices] = record
		w.restart()
		w.settle()
		for _, name := range []string{"a2", "a1", "a2", "a1"} {
			w.says(name, writer)
		}
		w.expect(want)
	}
}

func TestNothingIsLabelledWithoutLeaveOrOnStaleResults(t *testing.T) {
	w := pair(t)
	w.refusal = "that needs a flag"
	w.says("a1", following)
	w.says("a2", writer)
	w.expect("a1=primaryRoleNotManaged a2=replicaRoleNotManaged")
	w.refusal = ""
	w.bystander = true
	w.Released(keyOf("a1"))
	w.Released(keyOf("a2"))
	w.bystander = false
	w.Resync()
	w.expect("a1=primary a2=replica")
}

// BenchmarkStart is a replica's start over 3,000 entries of one namespace.
func BenchmarkStart(b *testing.B) {
	for _, perService := range []int{3, 3000} {
		b.Run(fmt.Sprint(perService, " per service"), func(b *testing.B) {
			var stored []string
			for i := range 3000 {
				stored = append(stored, fmt.Sprint("a", i, "="))
			}
			w := newWorld(b, stored...)
			for i, name := range w.names() {
				w.targets[name].RoleServices = []api.Key{{Name: fmt.Sprint(i / perService)}}
			}
			for b.Loop() {
				w.restart()
				for _, name := range w.names() {
					w.says(name, writer)
					w.send(name)
					w.land(name)
				}
			}
		})
	}
}
