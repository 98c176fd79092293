//go:build !race

package decision

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// The names of the checks.
const (
	anotherPasses      = "a member goes out only if another endpoint passes"
	newProbeIsDoubted  = "a new probe counts only once a probed member has passed after the edit"
	slowComesBack      = "slow members and those with a 4xx come back if nothing passes"
	flappingComesBack  = "a flapping member comes back if nothing else passes"
	peersAgree         = "one observer is not enough"
	lossTakesNothing   = "lost packets take nothing out"
	cutOffTakesNothing = "a cut-off takes nothing out"
	floorHolds         = "a floor holds"
	holdShows          = "a failure that is kept in shows"

	outInTime            = "a dead member is out in time"
	besidePods           = ", beside pods"
	withNothingToProtect = ", with nothing to protect"
	inADarkLocality      = ", under a floor in a dark locality"
	throughAPeer         = ", through a peer"
	onABreak             = ", on a broken connection"
)

// checker holds a world to the rule. It goes by what happened in the world, and never
// by what a core believes.
type checker struct {
	*world
	began      time.Time
	violations []string
	// partial is set once some of the network has failed in a way that may look like an outage.
	partial bool
	// editedAt is when a probe in a namespace last changed.
	editedAt map[string]time.Time
	// checked counts the checks that applied, by name.
	checked map[string]int
}

func newChecker(w *world) *checker {
	c := &checker{world: w, began: time.Now(), editedAt: map[string]time.Time{}, checked: map[string]int{}}
	w.ejecting = c.ejection
	return c
}

func (c *checker) expect(name string, e *entry, holds bool) {
	c.checked[name]++
	if !holds {
		c.violations = append(c.violations, fmt.Sprintf("%s: %s is %s at %v", name, e.target.Key, e, time.Since(c.began)))
	}
}

type filter func(*entry) bool

// others returns the other entries that match all filters.
func (c *checker) others(e *entry, filters ...filter) (others []*entry) {
	for _, other := range c.entries {
		if other != e && !slices.ContainsFunc(filters, func(matches filter) bool { return !matches(other) }) {
			others = append(others, other)
		}
	}
	return others
}

func (c *checker) any(e *entry, filters ...filter) bool { return len(c.others(e, filters...)) > 0 }

func fellowOf(e *entry) filter {
	return func(other *entry) bool {
		return slices.ContainsFunc(e.target.Protected, func(service api.Key) bool { return slices.Contains(other.target.Routes, service) })
	}
}

func inNamespaceOf(e *entry) filter {
	return func(other *entry) bool { return other.target.Key.Namespace == e.target.Key.Namespace }
}

func inLocalityOf(e *entry) filter {
	return func(other *entry) bool { return other.target.Zone == e.target.Zone }
}

func checkedLike(e *entry) filter {
	return func(other *entry) bool { return other.target.Owner == e.target.Owner }
}

func passedAfter(at time.Time) filter {
	return func(e *entry) bool { return e.passedAt.After(at) }
}

// inSince matches an entry that has had traffic at some time since then.
func inSince(at time.Time) filter {
	return func(e *entry) bool { return e.target.Stored.Health.Status == health.Healthy || e.flippedAt.After(at) }
}

func longIn(e *entry) bool { return e.healthy() && time.Since(e.flippedAt) > time.Second }

// alwaysWell matches an entry that has answered promptly from the start.
func alwaysWell(e *entry) bool {
	return e.changedAt.IsZero() && e.delay < time.Second && e.healthy() && !e.everOut
}

func (c *checker) hasPods(e *entry) bool {
	return slices.ContainsFunc(e.target.Protected, func(service api.Key) bool { return c.pods[service] > 0 })
}

func (c *checker) isOnlyMember(e *entry) bool { return !c.hasPods(e) && !c.any(e, fellowOf(e)) }

// ejection checks a decision to take an entry out.
func (c *checker) ejection(r *replica, e *entry, decision api.Decision) {
	since, fault := r.failingSince[e], r.lastFault[e]
	if decision.Health.Reason == health.AgentLost {
		since, fault = time.Now().Add(-grace), health.LostAgent
	}
	plainlyDown := fault == health.Refusal || fault == health.SaysDown
	proven := e.proven || e.target.Stored.Health.Reason == health.MassFailure
	unprotected := len(e.target.Protected) == 0 || proven && (c.hasPods(e) || c.isOnlyMember(e) && plainlyDown)
	if !unprotected {
		c.expect(anotherPasses, e, c.any(e, fellowOf(e), passedAfter(since), inSince(since)))
	}
	if !unprotected && !proven {
		c.expect(newProbeIsDoubted, e, c.any(e, fellowOf(e), checkedLike(e), passedAfter(e.editedAt.Add(5*time.Second))))
	}
	c.checkFloors(r, e, since)
	if e.state == serving && e.changedAt.IsZero() {
		c.wrongEjection(r, e, since, fault, unprotected)
	}
}

func (c *checker) checkFloors(r *replica, e *entry, since time.Time) {
	for _, floor := range e.target.Floors {
		members := c.others(e, func(other *entry) bool { return slices.Contains(other.target.Floors, floor) })
		healthy := 0
		for _, other := range members {
			if other.healthy() {
				healthy++
			}
		}
		reached := func(other *entry) bool {
			return r.routes[other.subnet] == open && r.loss == 0 && r.networkAt.Before(since)
		}
		local := c.others(e, fellowOf(e), inLocalityOf(e))
		mayBeDark := e.target.Zone.Locality != "" && len(local) > 0 && !c.any(e, fellowOf(e), inLocalityOf(e), alwaysWell, reached, checkedLike(e))
		c.expect(floorHolds, e, floor.Floor.Lets(healthy+1, len(members)+1) || mayBeDark)
	}
}

// wrongEjection checks that an entry which has always served could not be told from a dead one.
func (c *checker) wrongEjection(r *replica, e *entry, since time.Time, fault health.Fault, unprotected bool) {
	for _, peer := range c.replicas {
		if fault != health.LostAgent && peer != r && peer.running && c.replicasAt.Before(since.Add(-time.Second)) {
			c.expect(peersAgree, e, peer.routes[e.subnet] != open || peer.loss > 0 || peer.networkAt.After(since))
		}
	}
	if r.routes[e.subnet] == open && r.loss > 0.15 && time.Since(r.networkAt) > 20*time.Second {
		c.expect(lossTakesNothing, e, len(c.others(e, inNamespaceOf(e), alwaysWell, func(other *entry) bool { return other.writer == r })) < 40)
	}
	if !c.partial {
		largeFleet := len(c.others(e, checkedLike(e), longIn)) >= health.BrakeMinimum-1
		hasAgentBeside := c.any(e, fellowOf(e), func(other *entry) bool { return !checkedLike(e)(other) })
		c.expect(cutOffTakesNothing, e, !largeFleet && (unprotected || hasAgentBeside))
	}
}

// died expects a dead entry to be out in time, if the rule lets it. Nothing in another namespace
// matters for that. broke says that its death broke a kept connection.
func (c *checker) died(e *entry, broke bool) {
	diedAt, limit, manner := time.Now(), 13*time.Second, ""
	switch {
	case e.target.Owner == api.OwnerAgent:
		limit = grace + 6*time.Second
	case e.target.Probe.Rules() != health.DefaultRules() || !e.healthy():
		return
	case broke:
		limit, manner = 400*time.Millisecond, onABreak
		// A peer that was killed is asked for its opinion, in vain, until its Lease lapses.
		if slices.ContainsFunc(c.replicas, func(r *replica) bool { return r.member && !r.running }) {
			limit += 2*health.DefaultRules().Timeout + 750*time.Millisecond
		}
		// Witnesses that are slow to answer make a survey widen, twice at most.
		if c.any(e, inNamespaceOf(e), func(other *entry) bool { return !alwaysWell(other) && other.state != refusing }) {
			limit += 1500 * time.Millisecond
		}
	case e.state == hanging || e.state == poweredOff:
		limit = 14 * time.Second
		// Nothing hastens an entry of no service, and witnesses that hang too widen the brake's survey, twice at most.
		braked := len(c.others(e, checkedLike(e))) >= health.BrakeMinimum-1
		silent := func(other *entry) bool { return other.state == hanging || other.state == poweredOff }
		if len(e.target.Routes) == 0 && braked && c.any(e, inNamespaceOf(e), silent) {
			limit += 500 * time.Millisecond
		}
	}
	expect := func(after time.Duration, manner string, applies func(calm int) bool) {
		c.after(after, func() {
			why, goesOut := c.goesOut(e, diedAt)
			if calm := c.calmReplicas(diedAt); goesOut && calm > 0 && applies(calm) && (why == inADarkLocality) == (manner == inADarkLocality) {
				c.expect(outInTime+cmp.Or(manner, why), e, !e.healthy())
			}
		})
	}
	allCalm := func(calm int) bool { return calm == c.runningReplicas() }
	expect(limit+100*time.Millisecond, manner, allCalm)
	// That nothing passes takes timeouts to show.
	expect(max(limit, 14*time.Second)+4*time.Second, inADarkLocality, allCalm)
	// A peer that reaches everything makes up for a replica that does not, a little later. But to
	// that replica an only member is silent, and so stays in.
	expect(33*time.Second, throughAPeer, func(calm int) bool {
		silentOnlyMember := len(e.target.Protected) > 0 && c.isOnlyMember(e) && (e.writer == nil || !e.writer.networkAt.IsZero())
		return !allCalm(calm) && e.target.Owner == api.OwnerProber && !silentOnlyMember
	})
}

func (c *checker) runningReplicas() (count int) {
	c.eachRunning(func(*replica) { count++ })
	return count
}

// calmReplicas counts those that have had a sound network since the start.
func (c *checker) calmReplicas(since time.Time) (count int) {
	c.eachRunning(func(r *replica) {
		if r.networkAt.IsZero() && c.replicasAt.Before(since.Add(-5*time.Second)) {
			count++
		}
	})
	return count
}

// goesOut reports whether an entry has stayed dead, with nothing around it that keeps it in, and why it goes out.
func (c *checker) goesOut(e *entry, diedAt time.Time) (why string, out bool) {
	// One that has come back may look like lost packets.
	cameBack := func(other *entry) bool { return other.recovered }
	mayBeBraked := len(c.others(e, checkedLike(e))) >= health.BrakeMinimum-1 && !c.any(e, inNamespaceOf(e), checkedLike(e), alwaysWell)
	if !e.changedAt.Equal(diedAt) || !c.editedAt[e.target.Key.Namespace].IsZero() || c.any(e, inNamespaceOf(e), cameBack) || mayBeBraked {
		return "", false
	}
	switch {
	case c.any(e, fellowOf(e), alwaysWell):
	case c.hasPods(e):
		why = besidePods
	case len(e.target.Floors) > 0:
		return "", false
	case len(e.target.Protected) == 0:
		why = withNothingToProtect
	case c.isOnlyMember(e) && e.target.Owner == api.OwnerProber && (e.state == refusing || e.state == answering500):
		why = withNothingToProtect
	default:
		return "", false
	}
	if len(e.target.Floors) == 0 {
		return why, true
	}
	local := c.others(e, fellowOf(e), inLocalityOf(e))
	dark := e.target.Zone.Locality != "" && len(local) > 0 && !slices.ContainsFunc(local, func(other *entry) bool {
		return !other.changedAt.Equal(diedAt) || other.target.Probe == nil || other.target.Probe.Rules() != health.DefaultRules()
	})
	return inADarkLocality, dark
}

// look checks what must hold at any time.
func (c *checker) look() {
	const long = time.Minute / 2
	for _, e := range c.entries {
		stored, r := e.target.Stored, e.writer
		if r == nil || !r.running || time.Since(c.replicasAt) < long || r.loss > 0 {
			continue
		}
		since, failing := r.failingSince[e]
		if failing && e.healthy() && time.Since(since) > long {
			_, named := stored.Hold.Failure()
			c.expect(holdShows, e, named)
		}
		if e.healthy() || e.writing || len(e.target.Protected) == 0 || c.hasPods(e) || e.target.Owner != api.OwnerProber {
			continue
		}
		// A lost agent is known only after its grace.
		steady := time.Since(e.changedAt) > long && time.Since(r.networkAt) > long && r.routes[e.subnet] == open
		nonePasses := !c.any(e, fellowOf(e), func(other *entry) bool {
			return time.Since(other.passedAt) < long+grace || time.Since(other.changedAt) < long+grace
		})
		switch {
		case steady && (e.state == hanging || e.state == answering403):
			c.expect(slowComesBack, e, !nonePasses || time.Since(c.began) < long+grace)
		case stored.Health.Reason == health.Flapping && !failing && e.proven && time.Since(e.changedAt) > 15*time.Second:
			c.expect(flappingComesBack, e, c.any(e, fellowOf(e), func(other *entry) bool { return other.healthy() || time.Since(other.flippedAt) < time.Second }))
		}
	}
}

// settled checks the end, when the network has been sound for a while.
func (c *checker) settled() {
	for _, e := range c.entries {
		stored := e.target.Stored
		if e.state == serving && e.proven {
			c.expect("what serves is in", e, !stored.Hold.Active() && (e.healthy() || stored.Health.Reason == health.Flapping))
			continue
		}
		c.expect("what is dead is out or held", e, !e.healthy() || stored.Hold.Active())
		if c.any(e, fellowOf(e), checkedLike(e), alwaysWell) && len(e.target.Floors) == 0 && stored.Hold.Cause() != api.Overloaded {
			c.expect("what is dead beside a passing member is out", e, !e.healthy())
		}
	}
	c.eachRunning(func(r *replica) {
		if r.blind {
			c.violations = append(c.violations, r.id+" has not taken its share back")
		}
	})
}
