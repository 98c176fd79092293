package mesh

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/api/nested"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Tally counts the endpoints of a service as they come and go. The zero value is empty and ready for use.
type Tally struct {
	// Pods is the number of ready pods.
	Pods int

	standings map[Standing]int
	// holds has the message of each held member, by reason and name.
	holds map[health.Reason]map[string]string
}

// Add counts a member, whose hold has the given message.
func (t *Tally) Add(name string, standing Standing, holdMessage string) {
	if t.standings == nil {
		t.standings = map[Standing]int{}
		t.holds = map[health.Reason]map[string]string{}
	}
	t.standings[standing]++
	if standing.Hold.IsHold() {
		nested.Put(t.holds, standing.Hold, name, holdMessage)
	}
}

// Remove undoes an Add.
func (t *Tally) Remove(name string, standing Standing) {
	nested.Add(t.standings, standing, -1)
	nested.Delete(t.holds, standing.Hold, name)
}

// Standings gives each standing that members have, with their number.
func (t *Tally) Standings() iter.Seq2[Standing, int] { return maps.All(t.standings) }

// Count returns how many members match. Pods are not members.
func (t *Tally) Count(matches func(Standing) bool) int {
	count := 0
	for standing, n := range t.standings {
		if matches(standing) {
			count += n
		}
	}
	return count
}

// In returns how many members are in a state.
func (t *Tally) In(state State) int {
	return t.Count(func(s Standing) bool { return s.State == state })
}

// Members returns how many members there are, checked or not.
func (t *Tally) Members() int { return t.Count(func(Standing) bool { return true }) }

// Checked returns how many members have a health to go by, or are to get one.
func (t *Tally) Checked() int { return t.Members() - t.In(Unchecked) }

// Endpoints returns how many members and ready pods there are.
func (t *Tally) Endpoints() int { return t.Members() + t.Pods }

// InRotation returns how many endpoints istiod routes to, passing or not.
func (t *Tally) InRotation() int {
	return t.Count(func(s Standing) bool { return s.InRotation }) + t.Pods
}

// Passing returns how many endpoints pass. A ready pod does.
func (t *Tally) Passing() int { return t.In(Passing) + t.Pods }

// Verdict returns the health of the service. It is unhealthy when no endpoint passes, even while they are kept in.
func (t *Tally) Verdict() health.Verdict {
	passing := t.In(Passing)
	verdict := health.Verdict{Status: health.Healthy, Reason: health.Degraded, Message: fmt.Sprintf("%d of %d healthy", passing, t.Checked())}
	// Trouble of our own, or a probe that cannot run, is no evidence that a service is down.
	unjudged := t.Count(func(s Standing) bool { return s.State == Pending && s.Status == health.Healthy })
	switch {
	case t.Passing() == 0 && unjudged > 0 && t.In(KeptIn)+t.In(Out) == 0:
		verdict.Message += fmt.Sprintf(", %d cannot be judged", unjudged)
	case t.Passing() == 0:
		verdict.Status = health.Unhealthy
		verdict.Reason = health.NoReadyReplicas
	case passing == t.Checked():
		verdict.Reason = health.ProbeSucceeded
	}
	if keptIn := t.In(KeptIn); keptIn > 0 {
		verdict.Message += fmt.Sprintf(", %d %s", keptIn, KeptIn)
	}
	switch {
	case t.Pods == 1:
		verdict.Message += ", and 1 ready pod"
	case t.Pods > 1:
		verdict.Message += fmt.Sprintf(", and %d ready pods", t.Pods)
	}
	return verdict
}

// Hold returns the worst hold among the members, with what the first of those members says
// of it. That includes its last failure.
func (t *Tally) Hold() api.Hold {
	if len(t.holds) == 0 {
		return api.Hold{}
	}
	worst := slices.MaxFunc(slices.Collect(maps.Keys(t.holds)), func(a, b health.Reason) int {
		return cmp.Or(cmp.Compare(severity(a), severity(b)), cmp.Compare(b, a))
	})
	held := t.holds[worst]
	first := slices.Min(slices.Collect(maps.Keys(held)))
	return api.Hold{Reason: worst, Message: api.Clean(fmt.Sprintf("%d of %d held; %s: %s", len(held), t.Checked(), first, held[first]))}
}

// severity puts a failure that is kept in above a member that cannot be judged, and that above one that passes.
func severity(reason health.Reason) int {
	switch hold := (api.Hold{Reason: reason}); {
	case hold.AllowsPass():
		return 0
	case hold.Failing():
		return 2
	default:
		return 1
	}
}
