package steer

import (
	"fmt"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Goal is a state of health to wait for.
type Goal string

// The values of Goal.
const (
	Healthy   Goal = "healthy"
	Unhealthy Goal = "unhealthy"
	Drained   Goal = "drained"
)

// ParseGoal reads a goal, also as kubectl wait would spell it.
func ParseGoal(text string) (Goal, error) {
	switch strings.ToLower(text) {
	case "healthy", "condition=healthy", "condition=healthy=true":
		return Healthy, nil
	case "unhealthy", "condition=healthy=false":
		return Unhealthy, nil
	case "drained":
		return Drained, nil
	default:
		return "", fmt.Errorf("cannot wait for %q: use %s, %s or %s", text, Healthy, Unhealthy, Drained)
	}
}

// Await is the Plan that changes nothing and waits for the goal.
func (g Goal) Await(around *fleet.Surroundings, _, now *fleet.Object) Move {
	members := around.Members(now.Key)
	switch {
	case g == Drained && len(members) > 0:
		return g.awaitEvery(around, members)
	case g == Drained && now.IsEntry() && isDrained(now):
		return say(Done, "is %s", g)
	case !g.stored(now):
		return say(Waiting, "is %s", now.Status())
	case g == Drained && now.IsEntry() && !api.Enforced(now):
		return say(Waiting, "is marked as drained, but is %s, so istiod still routes to it", now.Mode())
	case now.IsGateway():
		return g.awaitGateway(now)
	case g != Drained && now.IsEntry():
		return onceProven(around, now, say(Done, "is %s", g))
	default:
		return g.awaitMembers(around, now.Key)
	}
}

// stored reports whether an object's own conditions say what the goal asks.
func (g Goal) stored(o *fleet.Object) bool {
	switch {
	case !o.Current(), o.IsEntry() && !o.Checked():
		// Nobody keeps such a condition right.
		return false
	case g == Healthy:
		return passing(o)
	case g == Drained:
		return o.Drained()
	default:
		return o.Stored.Health.Status == health.Unhealthy
	}
}

func (g Goal) awaitEvery(around *fleet.Surroundings, members []*fleet.Object) Move {
	for _, member := range members {
		if move := g.Await(around, member, member); move.State != Done {
			return aboutMember(member, move)
		}
	}
	return say(Done, "is %s", g)
}

// awaitMembers confirms a service's roll-up, which does not say what was probed and may lag.
// Every member that is probed must have a result of its present probe.
func (g Goal) awaitMembers(around *fleet.Surroundings, service api.Key) Move {
	done := say(Done, "is %s", g)
	for _, member := range around.Members(service) {
		if !member.Checked() || around.Resolve(member).Owner != api.OwnerProber {
			continue
		}
		if member.Unanswered() || g == Healthy && held(member) {
			return aboutMember(member, say(Waiting, "is %s", member.Status()))
		}
		done = onceProven(around, member, done)
		if done.State != Done {
			return aboutMember(member, done)
		}
	}
	view := around.View(service)
	if view == nil {
		return done
	}
	checked, passed := view.Tally.Checked(), view.Tally.In(mesh.Passing)
	if checked > 0 && (passed > 0) != (g == Healthy) {
		return say(Waiting, "has %d of %d members passing", passed, checked)
	}
	return done
}

func aboutMember(member *fleet.Object, move Move) Move {
	return say(Waiting, "waits for its member %s, which %s", member.Key.Name, move.Text)
}
