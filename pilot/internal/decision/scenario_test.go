package decision

import (
	"maps"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// What is stored on an entry, as entry.String puts it.
const (
	up        = "True/ProbeSucceeded"
	keptIn    = up + "+MassFailure"
	refused   = "False/ConnectionRefused"
	timedOut  = "False/Timeout"
	cameBack  = "True/MassFailure+MassFailure"
	badStatus = "False/BadStatus"
	reported  = "True/AgentReported"
	lost      = "False/AgentLost"
)

// scenario is a world that a test steers by hand.
type scenario struct {
	*world
	t *testing.T
}

// onReplicas runs a scenario once for each number of replicas.
func onReplicas(t *testing.T, counts []int, play func(s scenario)) {
	for _, count := range counts {
		faketime.Test(t, func(t *testing.T) {
			s := scenario{newWorld(uint64(count), map[string]*probe.Spec{}), t}
			s.startReplicas(count)
			s.tick()
			play(s)
		})
	}
}

func alone(t *testing.T, play func(s scenario)) { onReplicas(t, []int{1}, play) }

func onOneToThree(t *testing.T, play func(s scenario)) { onReplicas(t, []int{1, 2, 3}, play) }

// tick lets agents' graces run.
func (s scenario) tick() {
	s.eachRunning(func(r *replica) { r.agents.Advance() })
	s.after(time.Second/4, s.tick)
}

// add spreads the entries over the replicas, unless a change says otherwise.
func (s scenario) add(count int, namespace, probeText string, changes ...func(*api.Target)) []*entry {
	spread := func(t *api.Target) { t.Placement.Key = t.Key }
	return s.world.add(count, namespace, probeText, append([]func(*api.Target){spread}, changes...)...)
}

func (s scenario) cutAll(way route) { s.eachRunning(func(r *replica) { r.routeAll(way) }) }

func (s scenario) expectCounts(entries []*entry, want map[string]int) {
	s.t.Helper()
	got := map[string]int{}
	for _, e := range entries {
		got[e.String()]++
	}
	if !maps.Equal(got, want) {
		s.t.Fatalf("on %d replicas the entries are %v, want %v", len(s.replicas), got, want)
	}
}

func (s scenario) expect(entries []*entry, want string) {
	s.t.Helper()
	s.expectCounts(entries, map[string]int{want: len(entries)})
}

func (s scenario) expectCause(entries []*entry, want api.Cause) {
	s.t.Helper()
	for _, e := range entries {
		hold := e.target.Stored.Hold
		if _, named := hold.Failure(); hold.Cause() != want || !named {
			s.t.Fatalf("on %d replicas the hold of %s is %v, want the cause %d and a failure", len(s.replicas), e.target.Key, hold, want)
		}
	}
}

// restartAll replaces the replicas one by one.
func (s scenario) restartAll() {
	s.eachRunning(func(r *replica) {
		r.stop(false)
		s.run(5 * time.Second)
		r.start()
	})
}

func (s scenario) expectWrites(want int) {
	s.t.Helper()
	if s.writes != want {
		s.t.Fatalf("%d writes on %d replicas, want %d", s.writes, len(s.replicas), want)
	}
}

func (s scenario) expectNeverOut(entries []*entry) {
	s.t.Helper()
	for _, e := range entries {
		if e.everOut {
			s.t.Fatalf("on %d replicas %s has been out, and is %s", len(s.replicas), e.target.Key, e)
		}
	}
}

// of makes a target a member of services that opt it in.
func of(names ...string) func(*api.Target) {
	return func(t *api.Target) {
		t.Routes = nil
		for _, name := range names {
			t.Routes = append(t.Routes, service(t.Key.Namespace, name))
		}
		t.Protected = t.Routes
	}
}

func inZone(locality string) func(*api.Target) {
	return func(t *api.Target) { t.Zone.Locality = locality }
}

func unstored(t *api.Target) { t.Stored = api.Stored{} }

func drained(t *api.Target) { t.Drain = "drained" }

func unbraked(t *api.Target) { t.Unbraked = true }

func byAgent(t *api.Target) {
	t.Owner, t.Probe = api.OwnerAgent, nil
	t.Stored.Health = health.Verdict{Status: health.Healthy, Reason: health.AgentReported}
}
