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
	"github.com/pilot-status/pilot-status/pkg/health"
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

type fault func(s *simulation, at time.Duration)

func allFaults() []fault {
	return []fault{
		(*simulation).cut, (*simulation).cut, (*simulation).cut, (*simulation).losePackets,
		(*simulation).kill, (*simulation).kill, (*simulation).kill, (*simulation).kill, (*simulation).slowDown,
		(*simulation).editProbes, (*simulation).restart, (*simulation).flap,
	}
}

func simulate(t *testing.T, seed uint64, specs map[string]*probe.Spec, faults []fault, sabotage func(*world)) (s *simulation) {
	synctest.Test(t, func(*testing.T) { //nolint:forbidigo // Seeds run in parallel, and never with -race.
		w := newWorld(seed, specs)
		w.keepsConnections = seed%3 != 0
		sabotage(w)
		s = &simulation{checker: newChecker(w)}
		s.build()
		for range 1 + w.random.IntN(3) {
			faults[w.random.IntN(len(faults))](s, 6*time.Second+w.upTo(20*time.Second))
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
	for left := size; left > 0; {
		count := 1 + s.random.IntN(min(left, 1+size/namespaces))
		left -= count
		s.addService(count, fmt.Sprint("ns-", s.random.IntN(namespaces)), fmt.Sprint("svc-", left))
	}
	s.startReplicas(1 + s.random.IntN(3))
	withAgents := slices.DeleteFunc(slices.Clone(s.entries), func(e *entry) bool { return e.target.Owner != api.OwnerAgent })
	if len(withAgents) > 0 {
		s.runAgents(withAgents)
	}
	s.plan = append(s.plan, fmt.Sprintf("%d entries, %d of them with agents, on %d replicas; kept connections: %t",
		size, len(withAgents), len(s.replicas), s.keepsConnections))
}

// addService adds entries that have a service of their own, share one with their namespace, or
// have both or neither. Each locality is a group, which routes nothing but may have a floor.
func (s *simulation) addService(count int, namespace, name string) {
	services := [][]string{{name}, {name}, {name}, {name, "wide"}, {name, "wide"}, {"wide"}, nil}[s.random.IntN(7)]
	if s.random.IntN(8) == 0 {
		s.pods[service(namespace, name)] = 1 + s.random.IntN(3)
	}
	text, delay := defaults, time.Millisecond
	switch s.random.IntN(10) {
	case 0:
		text = "{tcpSocket: {port: 80}, periodSeconds: 5, failureThreshold: 1}"
	case 1:
		text, delay = "{tcpSocket: {port: 80}, timeoutSeconds: 4}", 3*time.Second
	}
	agents := s.random.IntN(8) == 0
	localities := [][]string{{""}, {"east"}, {"east", "west"}, {"east", "west"}}[s.random.IntN(4)]
	floored, byGroup := !agents && s.random.IntN(5) == 0, s.random.IntN(2) == 0
	floor := []health.Floor{{Amount: 1}, {Amount: 50, Percent: true}}[s.random.IntN(2)]
	for _, e := range s.add(count, namespace, text, of(services...), func(t *api.Target) {
		t.Placement.Key = t.Key
		t.Zone.Locality = localities[s.random.IntN(len(localities))]
		switch {
		case agents:
			byAgent(t)
		case floored && byGroup:
			under(api.Floor{Of: "group " + name + t.Zone.Locality, Floor: floor})(t)
		case floored:
			under(api.Floor{Of: name, Floor: floor})(t)
		}
	}) {
		e.delay = delay
	}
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

// someEntries returns one entry, its service, its locality, its namespace, half of the fleet, or one entry and all other namespaces.
func (s *simulation) someEntries() []*entry {
	one := s.entries[s.random.IntN(len(s.entries))]
	in := []func(*entry) bool{
		func(e *entry) bool { return e == one },
		func(e *entry) bool { return e == one },
		func(e *entry) bool { return slices.Equal(e.target.Routes, one.target.Routes) },
		func(e *entry) bool { return inNamespaceOf(one)(e) && e.target.Zone == one.target.Zone },
		inNamespaceOf(one),
		func(*entry) bool { return s.random.IntN(2) == 0 },
		func(e *entry) bool { return e == one || !inNamespaceOf(one)(e) },
	}[s.random.IntN(7)]
	return slices.DeleteFunc(slices.Clone(s.entries), func(e *entry) bool { return !in(e) })
}

func (s *simulation) kill(at time.Duration) {
	dying, how := s.someEntries(), refusing+state(s.random.IntN(5))
	length, end := time.Duration(0), func() {}
	if s.random.IntN(3) == 0 {
		length, end = s.length(), func() { s.set(dying, serving) }
	}
	s.during(at, length, fmt.Sprintf("%d entries have state %d", len(dying), how), func() {
		watched := slices.DeleteFunc(slices.Clone(dying), func(e *entry) bool {
			return how != refusing || e.writer == nil || e.writer.schedule.kept[e] == nil
		})
		// One that has failed before may be in the middle of an attempt, or look like lost packets.
		timed := slices.DeleteFunc(slices.Clone(dying), func(e *entry) bool { return !e.changedAt.IsZero() })
		s.set(dying, how)
		for _, e := range timed {
			s.died(e, slices.Contains(watched, e))
		}
	}, end)
}

// slowDown has entries turn slow, or answer 403, one after another.
func (s *simulation) slowDown(at time.Duration) {
	slowing, how := s.someEntries(), []state{hanging, hanging, answering403}[s.random.IntN(3)]
	s.during(at, 60*time.Second, fmt.Sprintf("%d entries get state %d one by one", len(slowing), how), func() {
		for _, e := range slowing {
			s.after(s.upTo(40*time.Second), func() { s.set([]*entry{e}, how) })
		}
	}, func() {})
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
		s.during(at+time.Duration(i)*25*time.Second, 14*time.Second, what, func() { s.set(flapping, answering500) }, func() { s.set(flapping, serving) })
	}
}

func (s *simulation) String() string {
	return strings.Join(slices.Concat(s.plan, s.violations[:min(len(s.violations), 3)]), "\n\t")
}

func TestTheRuleHoldsInSeededFleets(t *testing.T) {
	t.Parallel()
	specs, checked, failed := map[string]*probe.Spec{}, map[string]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds && failed < 10; seed++ {
		s := simulate(t, seed, specs, allFaults(), func(*world) {})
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
		anotherPasses, newProbeIsDoubted, slowComesBack, flappingComesBack, peersAgree, cutOffTakesNothing, floorHolds, holdShows,
		outInTime, outInTime + besidePods, outInTime + withNothingToProtect, outInTime + inADarkLocality, outInTime + throughAPeer, outInTime + onABreak,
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
		a, b := simulate(t, seed, specs, allFaults(), func(*world) {}), simulate(t, seed, specs, allFaults(), func(*world) {})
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

// misleading changes what one guard is told.
func misleading(name string, change func(*guards.Subject)) func(*world) {
	return func(w *world) {
		guard := &w.guards[slices.IndexFunc(w.guards, func(guard guards.Guard) bool { return guard.Name == name })]
		demand := guard.Demand
		guard.Demand = func(s guards.Subject) guards.Demand {
			target := *s.Target
			s.Target = &target
			change(&s)
			return demand(s)
		}
	}
}

func TestTheSimulationCatchesEachRuleBeingSwitchedOff(t *testing.T) {
	t.Parallel()
	kill, cut := (*simulation).kill, (*simulation).cut
	specs := map[string]*probe.Spec{}
	for _, c := range []struct {
		off      string
		sabotage func(*world)
		fault    fault
		caughtBy string
	}{
		{"failing open", without("fail open"), kill, anotherPasses},
		{"coming back when slow", func(w *world) { w.keepsOut = true }, (*simulation).slowDown, slowComesBack},
		{"coming back when flapping", func(w *world) { w.keepsOut = true }, (*simulation).flap, flappingComesBack},
		{"pods", func(w *world) { w.hidesPods = true }, kill, outInTime + besidePods},
		{"any service but the first", misleading("fail open", func(s *guards.Subject) {
			s.Target.Protected = s.Target.Protected[:min(len(s.Target.Protected), 1)]
		}), kill, outInTime},
		{"the only member's truth", misleading("fail open", func(s *guards.Subject) { s.Failure.Fault = health.Unclear }), kill, outInTime + withNothingToProtect},
		{"doubt of a new probe", without("new probe"), (*simulation).editProbes, newProbeIsDoubted},
		{"second opinions", without("second opinion"), cut, peersAgree},
		{"doubt of lost packets", without("loss"), (*simulation).losePackets, lossTakesNothing},
		{"the brake", without("brake"), cut, cutOffTakesNothing},
		{"the brake's regard for the namespace", misleading("brake", func(s *guards.Subject) { s.Target.Key.Namespace = "elsewhere" }), kill, outInTime},
		{"floors", without("floors"), kill, floorHolds},
		{"dark localities", misleading("floors", func(s *guards.Subject) { s.Target.Zone.Locality = "" }), kill, outInTime + inADarkLocality},
		{"holds", func(w *world) { w.hidesHolds = true }, kill, holdShows},
	} {
		caught := func(violation string) bool { return strings.HasPrefix(violation, c.caughtBy) }
		seed := uint64(1)
		for seed <= 1000 && !slices.ContainsFunc(simulate(t, seed, specs, []fault{c.fault}, c.sabotage).violations, caught) {
			seed++
		}
		if t.Logf("without %s, seed %d fails", c.off, seed); seed > 1000 {
			t.Errorf("no seed fails without %s", c.off)
		}
	}
}

// lateFlips returns the flips in the fourth hour of a service of 2 to 8 that has just too little capacity.
func lateFlips(t *testing.T, seed uint64, sabotage func(*world)) (flips, size int) {
	synctest.Test(t, func(*testing.T) { //nolint:forbidigo // Seeds run in parallel, and never with -race.
		w := newWorld(seed, map[string]*probe.Spec{})
		sabotage(w)
		size = 2 + w.random.IntN(7)
		weak := 1 + w.random.IntN(size-1)
		for i, e := range w.add(size, "shop", defaults, of("pay"), func(t *api.Target) { t.Placement.Key = t.Key }) {
			// The strong ones cope while all are in, and the weak ones only while they are out.
			e.capacity = 1.01 / float64(size)
			if i < weak {
				e.capacity = 0.9 / float64(size)
			}
			// One of them may be slow even then, and still take load off the others.
			if i == 0 && w.random.IntN(3) == 0 {
				e.state = hanging
			}
		}
		w.startReplicas(1 + w.random.IntN(3))
		w.run(3 * time.Hour)
		flips = -w.flips
		w.run(time.Hour)
		flips += w.flips
	})
	return flips, size
}

func TestTheFlapsOfASeededOverloadDieAway(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+max(*seeds/50, 1); seed++ {
		// Each member may be tried out of rotation once.
		if flips, size := lateFlips(t, seed, func(*world) {}); flips > 2*size {
			t.Errorf("seed %d: %d members flipped %d times in their fourth hour", seed, size, flips)
		}
	}
	if flips, size := lateFlips(t, 1, without("overload")); flips <= 2*size {
		t.Errorf("without the guard %d members flipped only %d times, so the check shows nothing", size, flips)
	}
}
