package steer

import (
	"maps"
	"testing"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"pgregory.net/rapid"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	generation = 2
	connected  = "TCP connect to 192.0.2.1:80 succeeded"
)

func entryWith(annotations map[string]string, stored api.Stored) *fleet.Object {
	entry := &istiov1.WorkloadEntry{}
	entry.Annotations, entry.Spec.Address, entry.Spec.Ports = annotations, "192.0.2.1", map[string]uint32{"http": 80}
	entry.Generation = generation
	subject := explain.Subject{Object: entry.ObjectMeta.DeepCopy(), Key: api.Key{Kind: api.KindEntry}, Stored: stored}
	return &fleet.Object{Subject: subject, Entry: entry}
}

func anyEntry(t *rapid.T) *fleet.Object {
	annotations := map[string]string{}
	maybe := func(name string, values ...string) {
		if rapid.Bool().Draw(t, "has "+name) {
			annotations[name] = rapid.SampledFrom(values).Draw(t, name)
		}
	}
	maybe(api.OptIn, "true", "1", "observe", "false", "")
	maybe(api.Probe, "tcp://:80", "tcp://:80", "agent", "none", "nonsense")
	maybe(api.Drain, "", "work")
	maybe(api.IstioController, "", "", "istiod-1")
	return entryWith(annotations, api.Stored{
		Health: rapid.SampledFrom([]health.Verdict{
			{Status: health.Healthy, Reason: health.ProbeSucceeded, Message: connected},
			{Status: health.Healthy, Reason: "WrittenByHand"},
			{Status: health.Unhealthy, Reason: health.Timeout},
			{},
		}).Draw(t, "health"),
		Generation: rapid.Int64Range(0, generation).Draw(t, "generation"),
		Hold:       api.Hold{Reason: rapid.SampledFrom([]health.Reason{"", "", health.MinHealthy}).Draw(t, "hold")},
	})
}

// play follows a plan with no reporter running, and returns each state of the entry.
func play(t *rapid.T, plan Plan, start *fleet.Object) ([]*fleet.Object, Move) {
	states := []*fleet.Object{start}
	for range maxEdits {
		now := states[len(states)-1]
		move := plan(fleet.Among(), start, now)
		if move.State != Editing {
			return states, move
		}
		annotations, stored := maps.Clone(now.GetAnnotations()), now.Stored
		for name, value := range move.Edit.Annotations {
			if delete(annotations, name); value != nil {
				annotations[name] = *value
			}
		}
		for _, condition := range move.Edit.RemoveConditions {
			if condition == api.Held {
				stored.Hold = api.Hold{}
			} else {
				stored = api.Stored{Hold: stored.Hold}
			}
		}
		states = append(states, entryWith(annotations, stored))
	}
	t.Fatal("the plan does not end")
	return nil, Move{}
}

func resolve(entry *fleet.Object) *api.Target { return fleet.Among().Resolve(entry) }

func TestEnableEnforcesOnlyOnARealPassAndNeverLowers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := anyEntry(t)
		states, last := play(t, OptIn{}.Enable, start)
		end, stored := states[len(states)-1], start.Stored
		realPass := api.Checked(start) && stored.Health.Reason == health.ProbeSucceeded && stored.Generation == generation && !stored.Hold.Active()
		switch {
		case api.Enforced(start) && len(states) > 1:
			t.Fatal("an enforced entry was edited")
		case !api.Enforced(start) && api.Enforced(end) && (!realPass || resolve(end).Drain != ""):
			t.Fatal("enforced with no pass, or under a drain")
		case (last.State == Done) != api.Enforced(end):
			t.Fatalf("it says %+v of an entry that is %s", last, end.Mode())
		}
	})
}

func TestEnableTakesNoDoubtfulConditionForAPass(t *testing.T) {
	pass := health.Verdict{Status: health.Healthy, Reason: health.ProbeSucceeded, Message: connected}
	for name, c := range map[string]struct {
		stored api.Stored
		want   State
	}{
		"a pass":             {api.Stored{Health: pass, Generation: generation}, Editing},
		"an earlier spec's":  {api.Stored{Health: pass, Generation: generation - 1}, Waiting},
		"with no generation": {api.Stored{Health: pass}, Waiting},
		"held":               {api.Stored{Health: pass, Generation: generation, Hold: api.Hold{Reason: health.MassFailure}}, Waiting},
		"another probe's":    {api.Stored{Health: health.Verdict{Status: health.Healthy, Reason: health.ProbeSucceeded, Message: "GET http://192.0.2.1/ succeeded"}, Generation: generation}, Waiting},
		"unproven":           {api.Stored{Health: health.Verdict{Status: health.Healthy, Reason: health.Unproven, Message: connected}, Generation: generation}, Waiting},
		"another writer's":   {api.Stored{Health: health.Verdict{Status: health.Healthy}, Generation: generation}, Waiting},
	} {
		entry := entryWith(map[string]string{api.OptIn: Observe}, c.stored)
		if got := (OptIn{}).Enable(fleet.Among(), entry, entry); got.State != c.want {
			t.Errorf("%s: got %+v, want state %d", name, got, c.want)
		}
	}
}

func TestDisableEndsEnforcementBeforeItOptsOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		states, last := play(t, OptIn{}.Disable, anyEntry(t))
		for i, state := range states[1:] {
			if api.Enforced(states[i]) && !api.Checked(state) {
				t.Fatal("it went from enforced to unchecked in one step")
			}
		}
		if end := states[len(states)-1]; (last.State == Done) == api.Checked(end) {
			t.Fatalf("it says %+v of an entry that is %s", last, end.Mode())
		}
	})
}

func TestAnyEntryIsDrainedAndNoneIsReportedAsOutWhileIstiodRoutesToIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := anyEntry(t)
		states, last := play(t, Draining{Reason: "new"}.Drain, start)
		owner := resolve(start).Owner
		byHealth := api.Enforced(start) && (owner == api.OwnerProber || owner == api.OwnerAgent)
		end := states[len(states)-1]
		if end.GetAnnotations()[api.Drain] != "new" || (last.State == Done) != byHealth || last.State == Failed {
			t.Fatalf("by its health: %t, and it says %+v of %v", byHealth, last, end.GetAnnotations())
		}
		if move := (Draining{Reason: "new", Wait: true}).Drain(fleet.Among(), start, end); move.State != Waiting {
			t.Fatalf("before a replica has acted, it says %+v", move)
		}
		end.Entry.Labels = map[string]string{mesh.DrainingLabel: api.OurDrainingValue}
		if move := (Draining{Reason: "new", Wait: true}).Drain(fleet.Among(), start, end); move.State != Done {
			t.Fatalf("with the label, it says %+v", move)
		}
	})
}

func TestAnUndrainFailsOnADrainThatCameAfterIt(t *testing.T) {
	drained := func(reason string) *fleet.Object {
		return entryWith(map[string]string{api.OptIn: Enforce, api.Drain: reason}, api.Stored{})
	}
	sweep := Draining{Reason: "ours", Sweeping: true}
	for name, plan := range map[string]Plan{"entry": sweep.Undrain, "member": sweep.MemberUndrained} {
		if before, since := plan(fleet.Among(), drained("theirs"), drained("theirs")), plan(fleet.Among(), drained("ours"), drained("theirs")); before.State != Done || since.State != Failed {
			t.Errorf("%s: got %+v for an earlier drain, and %+v for a later one", name, before, since)
		}
	}
}

func TestAHeldEntryIsNotHealthyToWait(t *testing.T) {
	stored := api.Stored{Health: health.Verdict{Status: health.Healthy}, Hold: api.Hold{Reason: health.MinHealthy}}
	entry := entryWith(map[string]string{api.OptIn: Enforce}, stored)
	if got := Healthy.Await(fleet.Among(), entry, entry); got.State != Waiting || got.Text != "is held: MinHealthy" {
		t.Errorf("got %+v", got)
	}
}
