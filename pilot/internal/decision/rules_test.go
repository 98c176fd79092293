//go:build !race

package decision

import (
	"fmt"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// checker holds a world to the four rules. It goes by what happened in the world, and never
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
	if c.checked[name]++; !holds {
		c.violations = append(c.violations, fmt.Sprintf("%s: %s is %s at %v", name, e.target.Key, e, time.Since(c.began)))
	}
}

// others returns the other entries in a scope that have been healthy for a while.
func (c *checker) others(e *entry, in func(*entry) bool) (others []*entry) {
	for _, other := range c.entries {
		if other != e && other.healthy() && time.Since(other.flippedAt) > time.Second && in(other) {
			others = append(others, other)
		}
	}
	return others
}

func memberOf(service api.Key) func(*entry) bool {
	return func(e *entry) bool { return slices.Contains(e.target.Services, service) }
}

func inNamespaceOf(e *entry) func(*entry) bool {
	return func(other *entry) bool { return other.target.Key.Namespace == e.target.Key.Namespace }
}

func checkedLike(e *entry) func(*entry) bool {
	return func(other *entry) bool { return other.target.Owner == e.target.Owner }
}

func (c *checker) anotherPassed(e *entry, in func(*entry) bool, since time.Time) bool {
	return slices.ContainsFunc(c.entries, func(other *entry) bool { return other != e && in(other) && other.passedAt.After(since) })
}

// ejection checks a decision to take an entry out.
func (c *checker) ejection(r *replica, e *entry, decision api.Decision) {
	since, lost := r.failingSince[e], decision.Health.Reason == health.AgentLost
	if lost {
		since = time.Now().Add(-grace)
	}
	steady := e.changedAt.Before(since) && r.networkAt.Before(since)
	silent := lost || steady && r.routes[e.subnet] == dropping || steady && r.routes[e.subnet] == open && e.state == poweredOff
	services := e.target.Services

	// Rule 1: doubt never empties a service.
	if silent && len(services) == 0 && len(c.others(e, inNamespaceOf(e))) > 0 {
		c.expect("rule 1, stand-ins", e, c.anotherPassed(e, inNamespaceOf(e), since))
	}
	for _, service := range services {
		if silent && !c.unchecked[service] && len(c.others(e, memberOf(service))) > 0 {
			c.expect("rule 1, silence", e, c.anotherPassed(e, memberOf(service), since))
		}
		if !e.proven {
			c.expect("rule 1, unproven", e, c.anotherPassed(e, memberOf(service), e.editedAt.Add(5*time.Second)))
		}
	}

	if e.state != serving || !e.proven || !e.changedAt.IsZero() {
		return
	}
	// Rule 2: one observer is not enough.
	for _, peer := range c.replicas {
		if !lost && peer != r && peer.running && c.replicasAt.Before(since.Add(-time.Second)) {
			c.expect("rule 2", e, peer.routes[e.subnet] != open || peer.loss > 0 || peer.networkAt.After(since))
		}
	}
	// A replica that loses all of the network takes nothing out, given anything to compare with.
	if !c.partial {
		compared := len(c.others(e, checkedLike(e))) >= health.BrakeMinimum-1
		if decision.Health.Reason != health.ConnectionRefused {
			compared = compared || len(c.others(e, inNamespaceOf(e))) > 0
		}
		c.expect("a cut-off", e, !compared)
	}
}

// died expects a dead entry to be out in time, if all stays well around it. Rule 3 is that
// nothing in another namespace matters for that. broke says that its death broke a kept connection.
func (c *checker) died(e *entry, broke bool) {
	diedAt, limit, name := time.Now(), 13*time.Second, "time to eject"
	switch {
	case e.target.Owner == api.OwnerAgent:
		limit = grace + 6*time.Second
	case e.target.Probe.Rules() != health.DefaultRules() || !e.healthy():
		return
	case broke:
		limit, name = 400*time.Millisecond, "time to eject on a broken connection"
		// A peer that was killed is asked for its opinion, in vain, until its Lease lapses.
		if slices.ContainsFunc(c.replicas, func(r *replica) bool { return r.member && !r.running }) {
			limit, name = limit+2*health.DefaultRules().Timeout+750*time.Millisecond, "time to eject beside a killed peer"
		}
	case e.state == hanging || e.state == poweredOff:
		limit = 14 * time.Second
		// Witnesses that hang too make the brake's survey of the namespace widen, twice at most.
		others := c.others(e, inNamespaceOf(e))
		if len(others) >= health.BrakeMinimum-1 && slices.ContainsFunc(others, func(other *entry) bool { return other.state == e.state }) {
			limit += 500 * time.Millisecond
		}
	}
	// A peer that reaches everything makes up for a replica that does not, a little later.
	c.after(limit+100*time.Millisecond, func() {
		if calm := c.calmReplicas(diedAt); c.wellAround(e, diedAt) && calm > 0 && calm == c.runningReplicas() {
			c.expect(name, e, !e.healthy())
		}
	})
	c.after(max(limit, 13*time.Second)+20*time.Second, func() {
		if calm := c.calmReplicas(diedAt); c.wellAround(e, diedAt) && calm > 0 && calm < c.runningReplicas() && e.target.Owner == api.OwnerProber {
			c.expect("time to eject through a peer", e, !e.healthy())
		}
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

// wellAround reports whether the entry has stayed dead, while at least half of its namespace
// and a member of each of its services have always answered promptly.
func (c *checker) wellAround(e *entry, diedAt time.Time) bool {
	well := func(other *entry) bool {
		return other.changedAt.IsZero() && other.delay < time.Second && other.healthy()
	}
	all, answering := 0, 0
	for _, other := range c.entries {
		switch {
		case !inNamespaceOf(e)(other):
		case other.state == serving && !other.changedAt.IsZero():
			return false // It has come back, which may look like lost packets.
		case checkedLike(e)(other):
			if all++; well(other) {
				answering++
			}
		}
	}
	for _, service := range e.target.Services {
		if !slices.ContainsFunc(c.entries, func(other *entry) bool { return memberOf(service)(other) && well(other) }) {
			return false
		}
	}
	return e.changedAt.Equal(diedAt) && 2*answering >= all && c.editedAt[e.target.Key.Namespace].IsZero()
}

// look checks what must hold at any time.
func (c *checker) look() {
	for _, e := range c.entries {
		stored, r := e.target.Stored, e.writer
		if r == nil || !r.running || time.Since(c.replicasAt) < time.Minute/2 {
			continue
		}
		// Rule 4: not knowing always shows.
		if since, failing := r.failingSince[e]; failing && e.healthy() && time.Since(since) > time.Minute/2 && r.loss == 0 {
			c.expect("rule 4", e, stored.Hold.Active())
		}
		// Rule 1: damping never keeps out the only member that passes.
		comingBack := e.writing && e.wanted.Health.Status == health.Healthy
		if _, failing := r.failingSince[e]; stored.Health.Reason == health.Flapping && !failing && e.proven && !comingBack {
			for _, service := range e.target.Services {
				c.expect("rule 1, damping", e, slices.ContainsFunc(c.entries, func(other *entry) bool {
					return other != e && memberOf(service)(other) && (other.healthy() || time.Since(other.flippedAt) < time.Second)
				}))
			}
		}
	}
}

// settled checks the end, when the network has been sound for a while.
func (c *checker) settled() {
	for _, e := range c.entries {
		stored := e.target.Stored
		if e.state == serving && e.proven {
			c.expect("what serves is in", e, !stored.Hold.Active() && (e.healthy() || stored.Health.Reason == health.Flapping))
		} else {
			c.expect("what is dead is out or held", e, !e.healthy() || stored.Hold.Active())
		}
	}
	c.eachRunning(func(r *replica) {
		if r.blind {
			c.violations = append(c.violations, r.id+" has not taken its share back")
		}
	})
}
