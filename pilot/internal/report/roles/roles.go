// Package roles keeps the label pilot-status/role on entries whose probes ask for a role.
//
// It guarantees that it never labels a primary while another member of the same service is
// stored as one, that it never labels one which has been replaced, and that an entry which is
// stored as unhealthy loses its role. Roles follow the core's sightings, which wait for peers but
// for no threshold, floor or brake. A label stays as it is while nothing is known, so a restart
// or a handover writes nothing, and an entry that a hold keeps in gains no role.
package roles

import (
	"cmp"
	"log/slog"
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
	// Recheck has an entry probed now, and its sighting renewed. It must not block.
	Recheck func(api.Key)
	Log     *slog.Logger
}

// Keeper produces the role labels, and the condition that says why one is withheld. Its
// methods do not block, and are safe for concurrent use.
type Keeper struct {
	options  Options
	withheld *prometheus.GaugeVec

	mu       sync.Mutex
	servers  map[api.Key]*server
	services map[api.Key]*service
	// queue has the servers to plan for. It is empty whenever mu is free.
	queue []*server
}

// New returns a Keeper without entries.
func New(options Options) *Keeper {
	withheld := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "pilot_status_roles_withheld",
		Help: "Entries of this replica whose servers are up and have no role.",
	}, []string{"namespace", "reason"})
	return &Keeper{options: options, withheld: withheld, servers: map[api.Key]*server{}, services: map[api.Key]*service{}}
}

// Collector returns the Keeper's metric.
func (k *Keeper) Collector() prometheus.Collector { return k.withheld }

// Put takes the Target of any entry. The label of one that is not checked stays, so it is routed as it was.
func (k *Keeper) Put(target *api.Target) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.putLocked(target)
	k.planLocked()
}

func (k *Keeper) putLocked(target *api.Target) {
	entry, exists := k.options.Entry(target.Key.NamespacedName())
	s := k.servers[target.Key]
	promoting := s != nil && s.promotion != nil
	if !exists || !target.Probe.HasRole() && marksOf(entry).label != health.Primary && !promoting {
		k.leaveLocked(target.Key, entry)
		return
	}
	if s != nil && s.target.UID != target.UID {
		k.leaveLocked(target.Key, nil)
		s = nil
	}
	if s == nil {
		s = &server{target: target}
		k.servers[target.Key] = s
	}
	sighting := s.sighting
	if !s.target.Probe.Equal(target.Probe) {
		sighting = api.Sighting{}
	}
	if s.target.Generation != target.Generation || s.target.Probe.HasRole() != target.Probe.HasRole() {
		s.handedOn = nil
	}
	s.target = target
	k.moveLocked(s, target.RoleServices)
	k.readLocked(s, sighting)
}

// readLocked brings a server's facts up to date.
func (k *Keeper) readLocked(s *server, sighting api.Sighting) {
	t := s.target
	entry, exists := k.options.Entry(t.Key.NamespacedName())
	if !exists || entry.UID != t.UID {
		k.leaveLocked(t.Key, nil)
		return
	}
	now := facts{
		managed:       t.Probe.HasRole() && k.options.Share.Has(t.Placement),
		sighting:      sighting,
		health:        api.ReadIstio(entry.Status.GetConditions()).Health.Status,
		stored:        marksOf(entry),
		record:        t.RoleRecord,
		drained:       t.Drain != "",
		drainedByName: t.DrainOrder != nil && t.DrainOrder.On == t.Key,
	}
	if now == s.facts && s.handedOn != nil {
		return
	}
	if !s.managed {
		s.problem = inherited(entry)
	}
	if s.promotion != nil && (now.stored.label == health.Primary || !k.options.Share.Has(s.promotion.placement)) {
		s.promotion = nil
	}
	s.erased = s.erasedAfter(now)
	s.facts = now
	s.handedOn = nil
	k.touchLocked(s)
}

// Delete forgets an entry, unless it is still there with the primary's label.
func (k *Keeper) Delete(key api.Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	entry, exists := k.options.Entry(key.NamespacedName())
	if s := k.servers[key]; s != nil && exists {
		k.putLocked(unchecked(entry, s.target.RoleServices))
	} else {
		k.leaveLocked(key, nil)
	}
	k.planLocked()
}

func unchecked(entry *istiov1.WorkloadEntry, services []api.Key) *api.Target {
	key := api.KeyOf(api.KindEntry, entry)
	return &api.Target{Key: key, UID: entry.UID, Placement: api.Placement{Key: key}, RoleServices: services}
}

// leaveLocked forgets an entry, and removes the condition from it if it is given.
func (k *Keeper) leaveLocked(key api.Key, entry *istiov1.WorkloadEntry) {
	if entry != nil && api.ReadRoleProblem(entry.Status.GetConditions()).Reason != "" {
		k.setCondition(unchecked(entry, nil), api.RoleProblem{})
	} else {
		k.options.Conditions.Forget(key.NamespacedName())
	}
	if s := k.servers[key]; s != nil {
		k.showLocked(s, api.RoleProblem{})
		k.options.Labels.Forget(key.NamespacedName())
		k.moveLocked(s, nil)
		delete(k.servers, key)
	}
}

// Stored takes every change of the cache of entries.
func (k *Keeper) Stored(old, current *istiov1.WorkloadEntry) {
	k.mu.Lock()
	defer k.mu.Unlock()
	key := api.KeyOf(api.KindEntry, cmp.Or(current, old))
	if s := k.servers[key]; s != nil {
		k.readLocked(s, s.sighting)
		k.planLocked()
	} else if current == nil {
		k.leaveLocked(key, nil)
	}
}

// Resync looks at every entry again. Call it when the share or CannotPatch has changed.
func (k *Keeper) Resync() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, s := range k.servers {
		s.handedOn = nil
		k.readLocked(s, s.sighting)
	}
	k.planLocked()
}

// Decided takes the core's decision on any target.
func (k *Keeper) Decided(target *api.Target, decision *api.Decision) {
	if !target.Probe.HasRole() {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	s := k.servers[target.Key]
	if s == nil || s.target.UID != target.UID || !s.target.Probe.Equal(target.Probe) {
		return
	}
	before := s.sighting
	sighting := *cmp.Or(decision.Role, &api.Sighting{})
	s.awaited = s.awaited && sighting == before
	// A server that begins or ceases to claim writes is half of a switchover, and another is the other half.
	if before != (api.Sighting{}) && decision.Role != nil && before.Claim.Writes() != sighting.Claim.Writes() {
		for _, of := range s.services {
			for _, other := range of.members {
				if other != s {
					k.recheckLocked(other)
				}
			}
		}
	}
	k.readLocked(s, sighting)
	k.planLocked()
}

func (k *Keeper) recheckLocked(s *server) {
	if !s.awaited {
		s.awaited = true
		k.options.Recheck(s.target.Key)
	}
}

// Released drops the sighting of an entry that another replica looks after now.
func (k *Keeper) Released(key api.Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if s := k.servers[key]; s != nil {
		s.awaited = false
		k.readLocked(s, api.Sighting{})
		k.planLocked()
	}
}

// inherited returns the stored problem, if it is one that the plan gives.
func inherited(entry *istiov1.WorkloadEntry) api.RoleProblem {
	problem := api.ReadRoleProblem(entry.Status.GetConditions())
	switch problem.Reason {
	case api.RoleConflict, api.RoleSuperseded, api.SpareWriter, api.NeverSynced, api.ReplicationStopped, api.NoRoleClaimed:
		return problem
	default:
		return api.RoleProblem{}
	}
}
