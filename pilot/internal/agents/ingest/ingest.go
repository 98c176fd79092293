// Package ingest turns agents' streams into reports for package agents, and keeps track
// of their entries: which replica holds the agent, and which entries exist only for one.
//
// It guarantees that:
//
//  1. An agent speaks only for an entry that its identity covers. This is checked again
//     whenever the entry changes.
//  2. A report counts without waiting for the API server.
//  3. An entry has one agent, the newest. A replica never fights a later claim, and two
//     agents that keep displacing each other are slowed down.
//  4. A registered entry exists while its agent is connected. It is deleted only once the
//     agent is lost, and only if it is not drained and has not changed since.
//  5. An agent that is turned away for its credential's dates, or for a limit, is not lost.
//  6. A stream does not outlast its service account.
package ingest

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/pilot-status/pilot-status/pilot/internal/agents"
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	writers    = 16
	sweepEvery = time.Second
)

// Peers is the split of the work, and what replicas tell each other of their agents.
type Peers interface {
	api.Share
	// SetUnclaimed tells of the entries whose agents are here, but whose claims are not written.
	SetUnclaimed([]types.NamespacedName)
	// Unclaimed returns a peer that has said so of an entry.
	Unclaimed(types.NamespacedName) (replica string, found bool)
}

// Ledger has the targets, and the decisions on those that this replica looks after.
type Ledger interface {
	Lookup(api.Key) (*api.Target, bool)
	Decision(api.Key) (api.Decision, bool)
}

// Options configure an Ingest.
type Options struct {
	agents.Settings
	// Replica is this replica's id.
	Replica string
	Cluster *kube.Cluster
	Agents  *agents.Source
	Ledger  Ledger
	Share   Peers
	// Annotations is a producer for entries.
	Annotations status.Writer
	// Ready reports that the replica has loaded its objects and knows its share.
	Ready func() bool
	// LacksCertificate reports that no agent could connect to this replica.
	LacksCertificate func() bool
	// Owns reports whether an object is of our revision.
	Owns func(metav1.Object) bool
	// Stranded reports that this replica is cut off from the API server and has peers.
	Stranded func() bool

	Log        *slog.Logger
	Registerer prometheus.Registerer
}

// Ingest holds the agents of one replica.
type Ingest struct {
	options Options
	entries *kube.Cache[*istiov1.WorkloadEntry]
	groups  *kube.Cache[*istiov1.WorkloadGroup]
	places  *kube.Index[place, *istiov1.WorkloadEntry]
	// accounts is nil if no caller has an identity.
	accounts *kube.Cache[*metav1.PartialObjectMetadata]
	// work holds the entries that may have to be created or deleted. One key has one writer at a time.
	work     workqueue.TypedInterface[types.NamespacedName]
	reports  prometheus.Counter
	writes   *prometheus.CounterVec
	expiring *prometheus.GaugeVec
	// complaints keeps an outage from being logged once for each agent.
	complaints rate.Sometimes

	// mu guards the sessions' fields too, and is held across calls to Agents so
	// that those of an older session cannot overtake a newer one's.
	mu       sync.Mutex
	sessions map[types.NamespacedName]*session
	// contests holds, for each entry that has lately had two agents at once, how many
	// more times one may displace the other.
	contests map[types.NamespacedName]*rate.Limiter
	// reapable holds the entries that need a write once their agent is lost, and says
	// whether that write may have been asked for.
	reapable        map[types.NamespacedName]bool
	refusals        map[types.NamespacedName]*refusal
	deletedAccounts map[types.NamespacedName]bool
	expiringIn      map[string]int
	// registrations counts the registered entries in the cache, and so those of all replicas. Entries
	// that are being registered as a limit is reached may pass it.
	registrations *agents.Quota
}

// New returns an Ingest.
func New(options Options) *Ingest {
	metrics := promauto.With(options.Registerer)
	in := &Ingest{
		options: options,
		entries: options.Cluster.Entries(),
		groups:  options.Cluster.Groups(),
		work:    workqueue.NewTyped[types.NamespacedName](),
		reports: metrics.NewCounter(prometheus.CounterOpts{
			Name: "pilot_status_agent_reports_total",
			Help: "Health reports taken from agents.",
		}),
		writes: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "pilot_status_agent_entry_writes_total",
			Help: "Writes to entries on behalf of agents, by action (register, claim, annotate, release, delete) and result (ok, failed).",
		}, []string{"action", "result"}),
		expiring: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "pilot_status_agent_credentials_expiring",
			Help: "Connected agents whose token or certificate has expired, or has less than a quarter of its life and less than a week left.",
		}, []string{"namespace"}),
		complaints:    rate.Sometimes{Interval: 10 * time.Second},
		sessions:      map[types.NamespacedName]*session{},
		contests:      map[types.NamespacedName]*rate.Limiter{},
		reapable:      map[types.NamespacedName]bool{},
		refusals:      map[types.NamespacedName]*refusal{},
		registrations: agents.NewQuota("entries", options.MaxEntriesPerNamespace, options.MaxEntriesPerAccount),
		expiringIn:    map[string]int{},
	}
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "pilot_status_agents_connected",
		Help: "Agents connected to this replica.",
	}, func() float64 {
		in.mu.Lock()
		defer in.mu.Unlock()
		return float64(len(in.sessions))
	})
	in.places = kube.NewIndex(in.entries, placesOf)
	in.entries.OnChange(in.entryChanged)
	return in
}

// Run makes the writes that agents need, until ctx ends.
func (in *Ingest) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	defer in.work.ShutDown()
	for range writers {
		running.Go(func() { in.createAndDelete(ctx) })
	}
	in.Recheck()
	for wake.Sleep(ctx, sweepEvery) {
		in.options.Share.SetUnclaimed(in.sweep(time.Now()))
	}
	return nil
}

// Recheck admits every agent anew. Call it when Owns may have changed its mind, or an account is gone.
func (in *Ingest) Recheck() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for name := range in.sessions {
		in.followLocked(name)
	}
}

func (in *Ingest) entryChanged(old, current *istiov1.WorkloadEntry) {
	if old != nil && current != nil && api.SameIntent(old, current) {
		return // Only the status changed, as it does with every flip.
	}
	if old == nil {
		in.warnOfDuplicate(current)
	}
	name := api.NameOf(cmp.Or(current, old))
	in.mu.Lock()
	defer in.mu.Unlock()
	in.countLocked(old, -1)
	in.countLocked(current, +1)
	in.followRefusalLocked(old, current)
	if current != nil && (registered(current) || probedWithoutAgent(current)) {
		in.reapable[name] = true
	} else {
		delete(in.reapable, name)
	}
	in.followLocked(name)
}

// sweep does whatever waits for time to pass, which includes the retries of creations and deletions. It returns the
// entries whose claims have been waiting for a whole sweep.
func (in *Ingest) sweep(now time.Time) (unclaimed []types.NamespacedName) {
	stranded := in.options.Stranded()
	in.mu.Lock()
	defer in.mu.Unlock()
	for name, s := range in.sessions {
		switch {
		case stranded && !s.hosted && now.Sub(s.opened) > strandedStay:
			in.endLocked(s, errStranded)
		case !s.settled, s.warning != s.expiryWarning(now):
			in.followLocked(name)
		}
		if !s.settled && s.bound != "" && now.Sub(s.opened) >= sweepEvery {
			unclaimed = append(unclaimed, name)
		}
	}
	in.sweepRefusalsLocked(now)
	in.countExpiringLocked(now)
	for name, wasLost := range in.reapable {
		lost := in.sessions[name] == nil && in.lost(keyOf(name))
		in.reapable[name] = lost
		if lost || wasLost {
			in.followLocked(name)
		}
	}
	maps.DeleteFunc(in.contests, func(_ types.NamespacedName, allowance *rate.Limiter) bool {
		return allowance.TokensAt(now) >= contestBurst
	})
	return unclaimed
}

func keyOf(name types.NamespacedName) api.Key {
	return api.Key{Kind: api.KindEntry, Namespace: name.Namespace, Name: name.Name}
}
