// Package roles keeps the label pilot-status/role on entries whose probes ask for a role.
//
// It guarantees that it never labels a primary while another member of the same service
// is stored as one, and that an entry which is stored as unhealthy loses its role. Roles
// follow single results, so no threshold, floor or brake delays a switchover. A label
// stays as it is while nothing is known, so a restart or a handover writes nothing.
package roles

import (
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Options connect a Keeper.
type Options struct {
	// Entry reads the cache.
	Entry              func(types.NamespacedName) (*istiov1.WorkloadEntry, bool)
	Share              api.Share
	Labels, Conditions status.Writer
	// CannotPatch says why the entries of a namespace may not be labelled, or returns "".
	CannotPatch func(namespace string) string
	// Retry has an entry probed now. It must not block.
	Retry func(api.Key)
	Log   *slog.Logger
}

// Keeper produces the role labels, and the condition that says why one is withheld. Its
// methods do not block, and are safe for concurrent use.
type Keeper struct {
	options  Options
	withheld *prometheus.GaugeVec

	mu         sync.Mutex
	namespaces map[string]map[string]*member
}

// member is an entry whose probe asks for a role, or that carries the primary's label.
type member struct {
	target    *api.Target
	claim     claim
	promotion *promotion
	problem   problem
}

// New returns a Keeper without entries.
func New(options Options) *Keeper {
	return &Keeper{options: options, namespaces: map[string]map[string]*member{}, withheld: prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "pilot_status_roles_withheld",
		Help: "Entries of this replica's that lack the role which their servers claim.",
	}, []string{"namespace", "reason"})}
}

// Collector returns the Keeper's metric.
func (k *Keeper) Collector() prometheus.Collector { return k.withheld }

// Put takes the Target of any checked entry.
func (k *Keeper) Put(target *api.Target) {
	key := target.Key
	entry, exists := k.options.Entry(key.NamespacedName())
	if !exists || !target.Probe.HasRole() && labelOf(entry) != health.Primary {
		k.leave(key, entry)
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.namespaces[key.Namespace] == nil {
		k.namespaces[key.Namespace] = map[string]*member{}
	}
	m := k.namespaces[key.Namespace][key.Name]
	if m == nil {
		m = &member{target: target}
		k.namespaces[key.Namespace][key.Name] = m
	}
	last := m.target
	if m.target = target; last.UID != target.UID {
		m.promotion = nil
	}
	if last.UID != target.UID || !last.Probe.Equal(target.Probe) || target.Drain != "" {
		m.claim = claim{}
	}
	k.reconcileLocked(key.Namespace)
}

// Delete forgets an entry, unless it is still there with the primary's label.
func (k *Keeper) Delete(key api.Key) {
	entry, _ := k.options.Entry(key.NamespacedName())
	k.mu.Lock()
	m := k.namespaces[key.Namespace][key.Name]
	var services []api.Key
	if m != nil {
		services = m.target.RoleServices
	}
	k.mu.Unlock()
	if m != nil && entry != nil {
		k.NotChecked(entry, services)
	} else {
		k.leave(key, nil)
	}
}

// NotChecked takes an entry that is not checked. Its label stays, so it is routed as it was.
func (k *Keeper) NotChecked(entry *istiov1.WorkloadEntry, services []api.Key) {
	key := api.KeyOf(api.KindEntry, entry)
	k.Put(&api.Target{Key: key, UID: entry.UID, Placement: api.Placement{Key: key}, RoleServices: services})
}

// leave forgets an entry, and removes the condition from it if it is given.
func (k *Keeper) leave(key api.Key, entry *istiov1.WorkloadEntry) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if entry != nil && hasCondition(entry) {
		k.options.Conditions.Set(key.NamespacedName(), k.conditionValue(entry, api.Placement{Key: key}, problem{}))
	} else {
		k.options.Conditions.Forget(key.NamespacedName())
	}
	members := k.namespaces[key.Namespace]
	if m := members[key.Name]; m != nil {
		k.noteLocked(m, problem{})
		k.options.Labels.Forget(key.NamespacedName())
		if delete(members, key.Name); len(members) == 0 {
			delete(k.namespaces, key.Namespace)
		}
		k.reconcileLocked(key.Namespace)
	}
}

// Stored takes every change of the cache of entries.
func (k *Keeper) Stored(old, current *istiov1.WorkloadEntry) {
	if current == nil {
		k.leave(api.KeyOf(api.KindEntry, old), nil)
		return
	}
	if old == nil || labelOf(old) == labelOf(current) && healthOf(old) == healthOf(current) {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.namespaces[current.Namespace][current.Name] != nil {
		k.reconcileLocked(current.Namespace)
	}
}

// Resync looks at every entry again. Call it when the share or CannotPatch has changed.
func (k *Keeper) Resync() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for namespace := range k.namespaces {
		k.reconcileLocked(namespace)
	}
}

// Result takes one attempt on an entry, and the verdict after it.
func (k *Keeper) Result(key api.Key, result health.Result, verdict health.Status) {
	for _, rival := range k.take(key, result, verdict) {
		k.options.Retry(rival)
	}
}

// take returns the entries that should be probed at once. A server that begins or ceases
// to claim the primary's role is half of a switchover, and they may be the other half.
func (k *Keeper) take(key api.Key, result health.Result, verdict health.Status) (rivals []api.Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	members := k.namespaces[key.Namespace]
	m := members[key.Name]
	if m == nil || key.Kind != api.KindEntry {
		return nil
	}
	last := m.claim
	m.claim = last.after(result, verdict)
	changed := !m.claim.sameAs(last)
	// Another's claim becomes a conflict with the first attempt that began after it.
	outlasted := func(other *member) bool {
		return other != m && other.claim.role == health.Primary && !last.reached.After(other.claim.since)
	}
	if changed || !m.claim.failing && m.claim.role != health.Replica && slices.ContainsFunc(slices.Collect(maps.Values(members)), outlasted) {
		k.reconcileLocked(key.Namespace)
	}
	if !changed || last == (claim{}) || (last.role == health.Primary) == (m.claim.role == health.Primary) {
		return nil
	}
	for _, other := range members {
		if other != m && slices.ContainsFunc(other.target.RoleServices, func(s api.Key) bool { return slices.Contains(m.target.RoleServices, s) }) {
			rivals = append(rivals, other.target.Key)
		}
	}
	return rivals
}

func (k *Keeper) reconcileLocked(namespace string) {
	members := k.namespaces[namespace]
	servers, entries := make([]*server, 0, len(members)), make(map[string]*istiov1.WorkloadEntry, len(members))
	for name, m := range members {
		entry, exists := k.options.Entry(m.target.Key.NamespacedName())
		if !exists || entry.UID != m.target.UID {
			continue
		}
		s := &server{name: name, services: m.target.RoleServices, health: healthOf(entry), label: labelOf(entry)}
		if s.managed = m.target.Probe.HasRole() && k.options.Share.Has(m.target.Placement); !s.managed {
			m.claim, m.promotion = claim{}, nil
		}
		if s.label == health.Primary {
			m.promotion = nil
		}
		s.claim, s.promoting = m.claim, m.promotion != nil
		servers, entries[name] = append(servers, s), entry
	}
	outcomes, withdrawn := plan(servers), false
	for _, s := range servers {
		m := members[s.name]
		k.storeLocked(m, entries[s.name], s.managed, outcomes[s.name])
		withdrawn = withdrawn || s.promoting && m.promotion == nil
	}
	if withdrawn {
		k.reconcileLocked(namespace) // Nothing stored will change to bring the next promotion about.
	}
}
