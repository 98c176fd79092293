package decision

import (
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/agents"
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/ledger"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/probes"
	"github.com/pilot-status/pilot-status/pilot/internal/shard"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// leaseLapse is how long a replica that was killed stays a member.
const leaseLapse = 11 * time.Second

// replica is one simulated process. It is its own api.Share.
type replica struct {
	*world
	id string
	// It is a member while it has a Lease, which outlives a process that was killed.
	running, member, blind, fenced bool
	// process counts its starts, so that what an earlier process had set up comes to nothing.
	process int
	network

	core     *Core
	schedule *scheduler
	agents   *agents.Source
	dueAt    time.Time
	notice   api.Notice
	postAt   time.Time
	// leaseBackAt is when it can write its Lease again.
	leaseBackAt time.Time
	unclaimed   map[types.NamespacedName]bool
	// failingSince has, for each entry, when this replica's first failed attempt in a row began.
	failingSince map[*entry]time.Time
	lastFault    map[*entry]health.Fault
}

func (w *world) startReplicas(count int) []*replica {
	for range count {
		r := &replica{world: w, id: fmt.Sprint("replica-", len(w.replicas)), member: true}
		w.replicas = append(w.replicas, r)
	}
	for _, r := range w.replicas[len(w.replicas)-count:] {
		r.start()
	}
	return w.replicas
}

func (r *replica) start() {
	r.process++
	r.running, r.member, r.blind, r.dueAt, r.postAt, r.failingSince = true, true, false, time.Time{}, time.Time{}, map[*entry]time.Time{}
	r.lastFault = map[*entry]health.Fault{}
	changed := func(key api.Key) { r.core.Changed(key) }
	r.schedule = &scheduler{replica: r, jobs: map[*probes.Job]*job{}, kept: map[*entry]*job{}}
	r.schedule.source = probes.New(probes.Options{
		Scheduler: r.schedule, Changed: changed, Vet: func(*probe.Check) (health.Result, bool) { return health.Result{}, true },
	})
	r.agents = agents.New(agents.Options{Grace: grace, Fenced: r.Fenced, Unknown: r.unclaimedAtPeer, Changed: changed})
	r.core = New(Options{
		Replica: r.id, Ledger: ledger.New(), Share: r, Guards: r.guards, Brake: health.Brake{Threshold: 0.8},
		Sources:    map[api.Owner]Source{api.OwnerProber: r.schedule.source, api.OwnerAgent: r.agents, api.OwnerIstiod: r.agents},
		Endpoints:  r.endpoints,
		Log:        slog.New(slog.DiscardHandler),
		Decided:    func(t *api.Target, d *api.Decision) { r.want(r, r.byKey[t.Key], *d) },
		Released:   r.released,
		Transition: func(api.Transition) {},
		Post:       r.post,
		CutOff:     func(cutOff bool) { r.later(apiDelay, func() { r.blind = cutOff; r.reshare() }) },
	})
	for _, e := range r.entries {
		r.core.Put(e.snapshot())
	}
	for _, peer := range r.replicas {
		if peer.member && peer != r {
			r.core.Heard(peer.id, new(peer.notice))
		}
	}
	r.post(api.Notice{}, true)
	r.reshare()
}

// stop ends the process. Its peers learn of that at once, unless it was killed.
func (r *replica) stop(killed bool) {
	r.running, r.replicasAt = false, time.Now()
	clear(r.schedule.kept)
	r.process++
	lapse, process := apiDelay, r.process
	if killed {
		lapse = leaseLapse
	}
	r.after(lapse, func() {
		if r.process == process {
			r.member = false
			r.eachRunning(func(peer *replica) { peer.core.Heard(r.id, nil) })
			r.reshare()
		}
	})
}

// later has something done, unless the process has ended by then.
func (r *replica) later(delay time.Duration, do func()) {
	process := r.process
	r.after(delay, func() {
		if r.process == process {
			do()
		}
	})
}

func (w *world) eachRunning(do func(*replica)) {
	for _, r := range w.replicas {
		if r.running {
			do(r)
		}
	}
}

func (w *world) reshare() {
	w.replicasAt = time.Now()
	w.eachRunning(func(r *replica) { r.core.Reshare() })
}

// step does what Run would.
func (r *replica) step() {
	if !r.running || len(r.core.inbox.wake) == 0 {
		return
	}
	next := r.core.Step()
	<-r.core.inbox.wake
	if !next.IsZero() && (next.Before(r.dueAt) || !r.dueAt.After(time.Now())) {
		r.dueAt = next
		r.later(time.Until(next), func() { r.core.inbox.add(func() {}) })
	}
}

func (r *replica) post(notice api.Notice, urgent bool) {
	r.notice = notice
	delay := 2 * time.Second
	if urgent {
		delay = 3 * apiDelay
	}
	delay = max(delay, time.Until(r.leaseBackAt))
	if due := time.Now().Add(delay); r.postAt.IsZero() || due.Before(r.postAt) {
		r.postAt = due
		r.later(delay, func() {
			if r.postAt.Equal(due) {
				r.postAt = time.Time{}
				r.eachRunning(func(peer *replica) { peer.core.Heard(r.id, new(r.notice)) })
			}
		})
	}
}

func (r *replica) released(key api.Key) {
	if e := r.byKey[key]; e.writer == r {
		e.writer = nil
	}
}

func (r *replica) Fenced() bool { return r.fenced }

func (r *replica) Has(placement api.Placement) bool {
	members := make([]shard.Member, 0, 3)
	for _, peer := range r.replicas {
		if peer.member {
			members = append(members, shard.Member{ID: peer.id, Blind: peer.blind})
		}
	}
	if placement == (api.Placement{}) {
		return r == r.replicas[0]
	}
	return shard.Assign(placement, members) == r.id
}

func (r *replica) unclaimedAtPeer(name types.NamespacedName) string {
	for _, peer := range r.replicas {
		if peer != r && peer.unclaimed[name] {
			return "the agent is connected to replica " + peer.id
		}
	}
	return ""
}

// runAgents keeps the agents of entries connected to a replica that they can reach.
func (w *world) runAgents(entries []*entry) {
	w.eachRunning(func(r *replica) { r.agents.Advance() })
	for _, e := range entries {
		if at := e.agentAt; at != nil && (!at.running || e.state != serving || at.routes[e.subnet] != open) {
			at.agents.Disconnect(e.target.Key)
			e.agentAt = nil
		}
		if e.agentAt != nil {
			e.passedAt = time.Now().Add(time.Second)
		} else if r := w.replicas[w.random.IntN(len(w.replicas))]; r.running && e.state == serving && r.routes[e.subnet] == open {
			w.connect(e, r)
		}
	}
	w.after(time.Second, func() { w.runAgents(entries) })
}

func (w *world) connect(e *entry, r *replica) {
	e.agentAt, e.passedAt = r, time.Now().Add(time.Second)
	r.agents.Report(e.target.Key, e.target.UID, health.Verdict{Status: health.Healthy, Reason: health.AgentReported})
	if e.target.Placement.Replica != r.id {
		e.target.Placement.Replica = r.id
		w.announce(e)
	}
}
