package roles

import (
	"slices"
	"time"

	"go.uber.org/atomic"
	istiometa "istio.io/api/meta/v1alpha1"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// problem is why an entry lacks the role that its server claims. The zero value is none.
type problem struct{ reason, message string }

// promotion is a write of the primary's label that is not yet seen stored. Once it has
// been sent it may land at any time, so it is seen through, and only then undone.
type promotion struct{ state atomic.Int32 }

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

func labelOf(entry *istiov1.WorkloadEntry) health.Role {
	return health.Role(entry.Labels[api.RoleLabel])
}

func healthOf(entry *istiov1.WorkloadEntry) health.Status {
	return api.ReadIstio(entry.Status.GetConditions()).Health.Status
}

func hasCondition(entry *istiov1.WorkloadEntry) bool {
	return slices.ContainsFunc(entry.Status.GetConditions(), func(c *istiometa.IstioCondition) bool { return c.GetType() == api.RoleCondition })
}

func (k *Keeper) storeLocked(m *member, entry *istiov1.WorkloadEntry, managed bool, o outcome) {
	name, placement := m.target.Key.NamespacedName(), m.target.Placement
	var p problem
	switch {
	case !managed:
		k.options.Labels.Forget(name)
	case k.options.CannotPatch(name.Namespace) != "":
		k.options.Labels.Forget(name)
		m.promotion = nil
		p = problem{api.RoleNotManaged, "the label " + api.RoleLabel + " is not kept: " + k.options.CannotPatch(name.Namespace)}
	default:
		k.labelLocked(m, entry, o.label)
		if o.conflict != "" {
			p = problem{api.RoleConflict, "this server claims to be the primary, but " + o.conflict + " still has that role"}
		}
	}
	k.noteLocked(m, p)
	// After a handover, a conflict is known again only once both servers have been probed.
	undecided := p.reason == "" && o.label == "" && healthOf(entry) == health.Healthy && !m.claim.failing
	if m.target.Probe.HasRole() && (!managed || undecided) {
		k.options.Conditions.Forget(name)
	} else {
		k.options.Conditions.Set(name, k.conditionValue(entry, placement, p))
	}
}

func (k *Keeper) labelLocked(m *member, entry *istiov1.WorkloadEntry, want health.Role) {
	name, placement := m.target.Key.NamespacedName(), m.target.Placement
	switch {
	case m.promotion != nil && (want == health.Primary || !m.promotion.withdraw()):
		return
	case want == labelOf(entry):
		// A label that is lost comes back through the plan, which knows who has the role by then.
		m.promotion = nil
		k.options.Labels.Forget(name)
		return
	}
	var label *string
	if m.promotion = nil; want != "" {
		label = new(string(want))
	}
	if want == health.Primary {
		m.promotion = &promotion{}
	}
	promotion := m.promotion
	k.options.Labels.Set(name, status.Value{
		UID: entry.UID, Labels: map[string]*string{api.RoleLabel: label}, Urgent: true, Pace: 100 * time.Millisecond,
		Allowed: func(metav1.Object) bool {
			return api.MayWrite(k.options.Share, placement) && (promotion == nil || promotion.send())
		},
	})
}

func (k *Keeper) conditionValue(entry *istiov1.WorkloadEntry, placement api.Placement, p problem) status.Value {
	conditions := status.Conditions{Remove: []string{api.RoleCondition}}
	if p.reason != "" {
		conditions = status.Conditions{Set: []status.Condition{{
			Type: api.RoleCondition, Status: "False", Reason: p.reason, Message: p.message, ObservedGeneration: entry.Generation,
		}}}
	}
	return status.Value{UID: entry.UID, Merger: conditions, Allowed: func(metav1.Object) bool { return api.MayWrite(k.options.Share, placement) }}
}

// noteLocked keeps the metric and the log in step with a member's problem.
func (k *Keeper) noteLocked(m *member, p problem) {
	last, key := m.problem, m.target.Key
	if m.problem = p; p == last {
		return
	}
	if last.reason != "" {
		k.withheld.WithLabelValues(key.Namespace, last.reason).Dec()
	}
	if p.reason != "" {
		k.withheld.WithLabelValues(key.Namespace, p.reason).Inc()
		k.options.Log.Warn("a role is withheld", "namespace", key.Namespace, "name", key.Name, "reason", p.reason, "message", p.message)
	}
}
