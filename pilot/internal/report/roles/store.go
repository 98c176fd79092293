package roles

import (
	"time"

	"go.uber.org/atomic"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// promotion is a write of the primary's label that is not yet seen stored. Once it has
// been sent it may land at any time, so it is seen through, and only then undone.
type promotion struct {
	placement api.Placement
	state     atomic.Int32
}

const (
	wanted = iota
	sent
	withdrawn
)

// send and withdraw report whether they came before the other.
func (p *promotion) send() bool {
	return p.state.CompareAndSwap(wanted, sent) || p.state.Load() == sent
}

func (p *promotion) withdraw() bool { return p.state.CompareAndSwap(wanted, withdrawn) }

func marksOf(entry *istiov1.WorkloadEntry) marks {
	return marks{
		label:    health.Role(entry.Labels[api.RoleLabel]),
		former:   former(entry.Annotations[api.FormerPrimary]),
		services: entry.Annotations[api.RoleServices],
	}
}

// erasedAfter returns what server.erased should be once the facts are these.
func (s *server) erasedAfter(now facts) marks {
	switch {
	case !now.managed, now.stored.hasLed(), !s.wanted.hasLed():
		return marks{}
	case !s.stored.hasLed():
		return s.erased
	case s.stored.label == health.Primary && s.findLeader((*server).holds) != nil:
		return marks{} // Removing one of two primaries' labels is how an operator chooses.
	default:
		return s.stored
	}
}

// want records the marks that are ours to keep. It has the server planned again if they end its erased ones.
func (s *server) want(m marks) {
	s.wanted = m
	if !m.hasLed() && s.erased.hasLed() {
		s.erased = marks{}
		s.handedOn = nil
	}
}

// storeLocked plans for a server, and hands what has changed to the write queue.
func (k *Keeper) storeLocked(s *server) {
	var o outcome
	if s.managed {
		o = s.plan()
	}
	if o.awaits != nil {
		k.recheckLocked(o.awaits)
	}
	if s.handedOn != nil && *s.handedOn == o {
		return
	}
	s.handedOn = new(o)
	s.problem = o.problem

	name := s.target.Key.NamespacedName()
	problem := o.problem
	switch refusal := k.options.CannotPatch(name.Namespace); {
	case !s.managed:
		s.want(marks{})
		k.markLocked(s, s.stored)
	case refusal != "":
		s.want(marks{})
		k.options.Labels.Forget(name)
		s.promotion = nil
		problem = api.RoleProblem{Reason: api.RoleNotManaged, Message: "the label " + api.RoleLabel + " is not kept: " + refusal}
	default:
		s.want(o.marks)
		k.markLocked(s, o.marks)
	}
	k.showLocked(s, problem)
	if s.target.Probe.HasRole() && !s.managed {
		k.options.Conditions.Forget(name)
	} else {
		k.setCondition(s.target, problem)
	}
}

func (k *Keeper) markLocked(s *server, want marks) {
	if s.promotion != nil && (want.label == health.Primary || !s.promotion.withdraw()) {
		return
	}
	name := s.target.Key.NamespacedName()
	wasPromoting := s.promotion != nil
	s.promotion = nil
	if wasPromoting {
		// A promotion that is withdrawn has made nobody a former primary, so it is planned again.
		s.handedOn = nil
	}
	if wasPromoting || want == s.stored {
		// Marks that are erased come back through the plan, which knows who has the role by then.
		k.options.Labels.Forget(name)
		return
	}
	placement := s.target.Placement
	if want.label == health.Primary && s.stored.label != health.Primary {
		s.promotion = &promotion{placement: placement}
	}
	promotion := s.promotion
	value := status.Value{
		UID:         s.target.UID,
		Annotations: map[string]*string{api.FormerPrimary: orNil(want.former), api.RoleServices: orNil(want.services)},
		Urgent:      want.label != s.stored.label || want.former != s.stored.former,
		Pace:        100 * time.Millisecond,
		Allowed: func(metav1.Object) bool {
			return api.MayWrite(k.options.Share, placement) && (promotion == nil || promotion.send())
		},
	}
	// Otherwise a write of the annotations could bring back a primary's label that has been removed.
	if want.label != s.stored.label {
		value.Labels = map[string]*string{api.RoleLabel: orNil(want.label)}
	}
	k.options.Labels.Set(name, value)
}

// orNil returns what removes a key in place of an empty value.
func orNil[T ~string](value T) *string {
	if value == "" {
		return nil
	}
	return new(string(value))
}

func (k *Keeper) setCondition(target *api.Target, p api.RoleProblem) {
	conditions := status.Conditions{Remove: []string{api.RoleCondition}}
	if p.Reason != "" {
		conditions = status.Conditions{Set: []status.Condition{{
			Type: api.RoleCondition, Status: "False", Reason: p.Reason, Message: p.Message, ObservedGeneration: target.Generation,
		}}}
	}
	placement := target.Placement
	k.options.Conditions.Set(target.Key.NamespacedName(), status.Value{
		UID:     target.UID,
		Merger:  conditions,
		Allowed: func(metav1.Object) bool { return api.MayWrite(k.options.Share, placement) },
	})
}

// showLocked keeps the metric and the log in step with a server's problem.
func (k *Keeper) showLocked(s *server, p api.RoleProblem) {
	if p == s.shown {
		return
	}
	key := s.target.Key
	if s.shown.Reason != "" {
		k.withheld.WithLabelValues(key.Namespace, s.shown.Reason).Dec()
	}
	if p.Reason != "" {
		k.withheld.WithLabelValues(key.Namespace, p.Reason).Inc()
	}
	if p.NeedsALook() {
		k.options.Log.Warn("a role is withheld", "namespace", key.Namespace, "name", key.Name, "reason", p.Reason, "message", p.Message)
	}
	s.shown = p
}
