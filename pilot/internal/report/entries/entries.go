// Package entries says what the status of WorkloadEntries should be.
//
// An entry's conditions are bound to the very object that was probed. What
// pilot-status stored on an object that is no longer checked is removed.
package entries

import (
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Entries produces the conditions of WorkloadEntries.
type Entries struct {
	share               api.Share
	health, withdrawals status.Writer
}

// New returns a producer that waits for decisions.
func New(share api.Share, newProducer func(api.Kind) status.Writer) *Entries {
	return &Entries{share: share, health: newProducer(api.KindEntry), withdrawals: newProducer(api.KindEntry)}
}

// Decided stores a decision on its entry.
func (e *Entries) Decided(target *api.Target, decision *api.Decision) {
	// Putting an erased value back is as urgent as a flip, since istiod reads its absence as
	// unhealthy. In ambient mode istiod erases it whenever it writes a condition of its own.
	stored := target.Stored.Health.Status
	e.health.Set(target.Key.NamespacedName(), status.Value{
		UID:        target.UID,
		Generation: target.Generation,
		Merger:     conditions{decision, target.Generation},
		Urgent:     decision.Health.Status != stored && (!decision.Inherited || stored == health.Undecided),
		Allowed: func(entry metav1.Object) bool {
			return kube.SameAnnotations(target.Annotations, entry.GetAnnotations()) && api.MayWrite(e.share, target.Placement)
		},
	})
}

// conditions is a status.Merger. The queue holds one for every entry, so it only points to the decision.
type conditions struct {
	decision   *api.Decision
	generation int64
}

func (c conditions) Merge(stored status.Fields, now time.Time) (status.Fields, error) {
	return c.decision.Conditions(api.KindEntry, c.generation).Merge(stored, now)
}

// Released stops looking after an entry.
func (e *Entries) Released(key api.Key) { e.health.Forget(key.NamespacedName()) }

// Put takes each version of an entry, and removes what pilot-status stored on one that is not checked.
func (e *Entries) Put(entry *istiov1.WorkloadEntry, target *api.Target) {
	removal, left := target.Stored.Withdrawal(api.KindEntry)
	if target.Checked || !left {
		e.withdrawals.Forget(api.NameOf(entry))
		return
	}
	e.withdrawals.Set(api.NameOf(entry), status.Value{
		UID:    entry.UID,
		Merger: removal,
		// On any other version, the condition may be another controller's.
		Allowed: func(now metav1.Object) bool {
			return now.GetResourceVersion() == entry.ResourceVersion && api.MayWrite(e.share, target.Placement)
		},
	})
}
