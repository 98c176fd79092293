// The simulation has one goroutine, so the race detector would only slow it down.

//go:build !race

package decision

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/guards"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

//nolint:gochecknoglobals // The testing package takes flags in no other way.
var (
	firstSeed = flag.Uint64("first-seed", 1, "the simulation's first seed")
	seeds     = flag.Uint64("seeds", 1000, "how many seeds to simulate")
)

// simulation is one seed: a fleet, and a few faults that may overlap.
type simulation struct {
	*checker
	// plan describes the faults, and endsIn is when the last has ended.
	plan   []string
	endsIn time.Duration
	cuts   int
}

func simulate(t *testing.T, seed uint64, specs map[string]*probe.Spec, sabotage func(*world)) (s *simulation) {
	synctest.Test(t, func(*testing.T) { //nolint:forbidigo // Seeds run in parallel, and never with -race.
		w := newWorld(seed, specs)
		w.keepsConnections = seed%3 == 0
		sabotage(w)
		s = &simulation{checker: newChecker(w)}
		s.build()
		faults := []func(at time.Duration){s.cut, s.cut, s.cut, s.losePackets, s.kill, s.kill, s.kill, s.editProbes, s.restart, s.flap}
		for range 1 + w.random.IntN(3) {
			faults[w.random.IntN(len(faults))](6*time.Second + w.upTo(20*time.Second))
		}
		for range (s.endsIn + 65*time.Second) / (5 * time.Second) {
			w.run(5 * time.Second)
			s.look()
		}
		s.settled()
	})
	return s
}

// build makes a fleet of 1 to 200, as often under 14 as over, on 1 to 3 replicas.
func (s *simulation) build() {
	size := int(math.Pow(200.99, s.random.Float64()))
	namespaces := 1 + s.random.IntN(4)
	if s.random.IntN(8) == 0 {
		namespaces = size
	}
	var withAgents []*entry
	for left := size; left > 0; {
		count, namespace := 1+s.random.IntN(min(left, 1+size/namespaces)), fmt.Sprint("ns-", s.random.IntN(namespaces))
		left -= count
		own, wide := service(namespace, fmt.Sprint("svc-", left)), service(namespace, "wide")
		services := [][]api.Key{{own}, {own}, {own}, {own, wide}, nil}[s.random.IntN(5)]
		s.unchecked[own] = s.random.IntN(10) == 0
		text, delay, agents := defaults, time.Millisecond, s.random.IntN(8) == 0
		switch s.random.IntN(10) {
		case 0:
			text = "{tcpSocket: {port: 80}, periodSeconds: 5, failureThreshold: 1}"
		case 1:
			text, delay = "{tcpSocket: {port: 80}, timeoutSeconds: 4}", 3*time.Second
		}
		zones := 1 + s.random.IntN(2)
		for _, e := range s.add(count, namespace, text) {
			t := &e.target
			e.delay, t.Services, t.Placed.Key, t.Zone.Locality = delay, services, t.Key, fmt.Sprint(s.random.IntN(zones))
			if agents {
				byAgent(t)
				withAgents = append(withAgents, e)
			}
		}
	}
	s.startReplicas(1 + s.random.IntN(3))
	if len(withAgents) > 0 {
		s.runAgents(withAgents)
	}
	s.plan = append(s.plan, fmt.Sprintf("%d entries, %d of them with agents, on %d replicas; kept connections: %t",
		size, len(withAgents), len(s.replicas), s.keepsConnections))
}

// during plans a fault.
func (s *simulation) during(at, length time.Duration, what string, begin, end func()) {
	s.plan, s.endsIn = append(s.plan, fmt.Sprintf("at %v for %v: %s", at, length, what)), max(s.endsIn, at+length)
	s.after(at, begin)
	s.after(at+length, end)
}

// length is as often a moment as a long time.
func (s *simulation) length() time.Duration {
	return s.upTo([]time.Duration{5 * time.Second, 20 * time.Second, 80 * time.Second}[s.random.IntN(3)])
}

// someReplicas returns all of them half of the time.
func (s *simulation) someReplicas() []*replica {
	if s.random.IntN(2) == 0 {
		return s.replicas
	}
	return s.replicas[s.random.IntN(len(s.replicas)):]
}

// cut has replicas lose some subnets or all, together or one by one.
func (s *simulation) cut(at time.Duration) {
	way, length := []route{dropping, dropping, rejecting}[s.random.IntN(3)], s.length()
	lost := [][]int{{0, 1, 2}, {0, 1, 2}, {0}, {1, 2}}[s.random.IntN(4)]
	s.cuts++
	s.partial = s.partial || len(lost) < subnets || s.cuts > 1
	apart := []time.Duration{1, 3 * time.Second, 15 * time.Second}[s.random.IntN(3)]
	for _, r := range s.someReplicas() {
		what := fmt.Sprintf("%s has route %d to subnets %v", r.id, way, lost)
		s.during(at+s.upTo(apart), length+s.upTo(apart), what, func() { r.route(way, lost...) }, func() { r.route(open, lost...) })
	}
}

func (s *simulation) losePackets(at time.Duration) {
	share, length := 0.3*s.random.Float64(), s.length()
	s.partial = true
	for _, r := range s.someReplicas() {
		lose := func(share float64) func() { return func() { r.loss, r.networkAt = share, time.Now() } }
		s.during(at, length, fmt.Sprintf("%s loses %.2f of its packets", r.id, share), lose(share), lose(0))
	}
}

// someEntries returns one entry, its service, its namespace, half of the fleet, or one entry and all other namespaces.
func (s *simulation) someEntries() []*entry {
	one := s.entries[s.random.IntN(len(s.entries))]
	in := []func(*entry) bool{
		func(e *entry) bool { return e == one },
		func(e *entry) bool { return e == one },
		func(e *entry) bool { return slices.Equal(e.target.Services, one.target.Services) },
		inNamespaceOf(one),
		func(*entry) bool { return s.random.IntN(2) == 0 },
		func(e *entry) bool { return e == one || !inNamespaceOf(one)(e) },
	}[s.random.IntN(6)]
	return slices.DeleteFunc(slices.Clone(s.entries), func(e *entry) bool { return !in(e) })
}

func (s *simulation) kill(at time.Duration) {
	dying, how := s.someEntries(), refusing+state(s.random.IntN(4))
	length, end := time.Duration(0), func() {}
	if s.random.IntN(3) == 0 {
		length, end = s.length(), func() { s.set(dying, serving) }
	}
	s.during(at, length, fmt.Sprintf("%d entries have state %d", len(dying), how), func() {
		watched := slices.DeleteFunc(slices.Clone(dying), func(e *entry) bool {
			return how != refusing || e.writer == nil || e.writer.schedule.kept[e] == nil
		})
		s.set(dying, how)
		for _, e := range dying {
			s.died(e, slices.Contains(watched, e))
		}
	}, end)
}

// editProbes is one commit, which reaches its entries one by one.
func (s *simulation) editProbes(at time.Duration) {
	edited, text := s.someEntries(), []string{wrongProbe, wrongProbe, "tcp://:8080"}[s.random.IntN(3)]
	s.during(at, 4*time.Second, fmt.Sprintf("%d entries get the probe %s", len(edited), text), func() {
		for _, e := range edited {
			if e.target.Owner == api.OwnerProber {
				s.after(s.upTo(4*time.Second), func() {
					s.editedAt[e.target.Key.Namespace], e.delay = time.Now(), time.Millisecond
					s.edit([]*entry{e}, s.probedBy(text))
				})
			}
		}
	}, func() {})
}

func (s *simulation) restart(at time.Duration) {
	r, killed := s.replicas[s.random.IntN(len(s.replicas))], s.random.IntN(2) == 0
	s.during(at, time.Second+s.upTo(20*time.Second), fmt.Sprintf("%s is away, killed: %t", r.id, killed), func() { r.stop(killed) }, func() {
		if !r.running {
			r.start()
		}
	})
}

func (s *simulation) flap(at time.Duration) {
	first := s.random.IntN(len(s.entries))
	flapping := s.entries[first:min(first+1+s.random.IntN(2), len(s.entries))]
	for i := range 3 {
		what := fmt.Sprintf("%d entries from %s on answer badly", len(flapping), flapping[0].target.Key)
		s.during(at+time.Duration(i)*25*time.Second, 14*time.Second, what, func() { s.set(flapping, answeringBadly) }, func() { s.set(flapping, serving) })
	}
}

func (s *simulation) String() string {
	return strings.Join(slices.Concat(s.plan, s.violations[:min(len(s.violations), 3)]), "\n\t")
}

func TestTheFourRulesHoldInSeededFleets(t *testing.T) {
	t.Parallel()
	specs, checked, failed := map[string]*probe.Spec{}, map[string]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds && failed < 10; seed++ {
		s := simulate(t, seed, specs, func(*world) {})
		if len(s.violations) > 0 {
			failed++
			t.Errorf("seed %d: %s", seed, s)
		}
		for name, count := range s.checked {
			checked[name] += count
		}
	}
	t.Log("checks that applied:", checked)
	for _, name := range []string{
		"rule 1, silence", "rule 1, stand-ins", "rule 1, unproven", "rule 1, damping", "rule 2", "rule 4", "a cut-off",
		"time to eject", "time to eject through a peer", "time to eject on a broken connection",
	} {
		if checked[name] == 0 && *seeds >= 1000 {
			t.Errorf("the check %q never applied", name)
		}
	}
}

func TestOneSeedAlwaysGivesTheSameRun(t *testing.T) {
	t.Parallel()
	specs := map[string]*probe.Spec{}
	for seed := range uint64(10) {
		a, b := simulate(t, seed, specs, func(*world) {}), simulate(t, seed, specs, func(*world) {})
		if a.writes != b.writes || a.attempts != b.attempts || a.events.count != b.events.count || !maps.Equal(a.checked, b.checked) {
			t.Errorf("seed %d made %d attempts and %d writes, and then %d and %d", seed, a.attempts, a.writes, b.attempts, b.writes)
		}
	}
}

func without(name string) func(*world) {
	return func(w *world) {
		w.guards = slices.DeleteFunc(w.guards, func(guard guards.Guard) bool { return guard.Name == name })
	}
}

// acrossTenants has the brake weigh the fleet where it should weigh a namespace.
func acrossTenants(w *world) {
	brake := &w.guards[slices.IndexFunc(w.guards, func(guard guards.Guard) bool { return guard.Name == "brake" })]
	rule := brake.Rule
	brake.Rule = func(s *guards.Subject) guards.Ruling {
		subject, target := *s, *s.Target
		target.Key.Namespace, subject.Target = "", &target
		return rule(&subject)
	}
}

func TestTheSimulationCatchesEachRuleBeingSwitchedOff(t *testing.T) {
	t.Parallel()
	specs := map[string]*probe.Spec{}
	for _, c := range []struct {
		off      string
		sabotage func(*world)
		caughtBy string
	}{
		{"witnesses", without("witnesses"), "rule 1, silence"},
		{"unproven", without("unproven"), "rule 1, unproven"},
		{"order", without("order"), "a cut-off"},
		{"second opinions", without("second opinion"), "rule 2"},
		{"the brake", without("brake"), "a cut-off"},
		{"tenants being apart", acrossTenants, "time to eject"},
		{"holds", func(w *world) { w.hidesHolds = true }, "rule 4"},
	} {
		caught := func(violation string) bool { return strings.HasPrefix(violation, c.caughtBy) }
		seed := uint64(1)
		for seed <= 1000 && !slices.ContainsFunc(simulate(t, seed, specs, c.sabotage).violations, caught) {
			seed++
		}
		if t.Logf("without %s, seed %d fails", c.off, seed); seed > 1000 {
			t.Errorf("no seed fails without %s", c.off)
		}
	}
}
