package decision

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/guards"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// These tests run real cores, sources and guards in a simulated world: entries, a network, an
// API server and Leases. It all happens on one goroutine, under synctest's clock and one seed.

const (
	grace    = 30 * time.Second
	subnets  = 3
	apiDelay = 10 * time.Millisecond

	defaults = "tcp://:80"
	// Every server listens on port 80, and says on port 81 that it is down.
	wrongProbe = "tcp://:81"
)

// state is what a server does when it is reached.
type state uint8

const (
	serving state = iota
	refusing
	// A server that hangs and one that is slow look the same.
	hanging
	poweredOff
	answering500
	answering403
	// The prober runs out of descriptors, or may not dial the address.
	exhausting
	barring
)

type world struct {
	random *rand.Rand
	events events
	specs  map[string]*probe.Spec
	guards []guards.Guard
	// hidesHolds keeps holds from being stored, hidesPods pods from being counted, and keepsOut
	// members from coming back when their service fails open.
	hidesHolds, hidesPods, keepsOut bool
	// podsLoading says that the pods are not known yet.
	podsLoading bool
	// keepsConnections is --keep-connections. A crash breaks a connection, and so does a firewall that rejects.
	keepsConnections bool

	entries []*entry
	byKey   map[api.Key]*entry
	// pods counts the ready pods of each service, and sizes the members of each service and of each of its localities.
	pods     map[api.Key]int
	sizes    map[place]int
	replicas []*replica
	// replicasAt is when a replica last came, went or gave its share up.
	replicasAt time.Time

	writes, flips, attempts int
	// ejecting is called when a replica decides to take an entry out.
	ejecting func(*replica, *entry, api.Decision)
}

type entry struct {
	// target is what the API server has.
	target api.Target
	subnet int
	state  state
	// capacity, if not zero, is the share of its service's traffic above which it is slow.
	capacity float64
	// delay is how long a pass takes.
	delay time.Duration
	// These are when the state or the probe last changed, the probe did, and stored health did.
	changedAt, editedAt, flippedAt time.Time
	// passedAt is when it last passed for any replica, and proven says that its probe has.
	passedAt           time.Time
	proven             bool
	everOut, recovered bool
	// unwritable has writes to it refused.
	unwritable bool

	// wanted is the last decision of its writer.
	wanted  api.Decision
	writer  *replica
	writing bool
	// agentAt is the replica that its agent is connected to.
	agentAt *replica
}

func newWorld(seed uint64, specs map[string]*probe.Spec) *world {
	return &world{
		random: rand.New(rand.NewPCG(seed, 0)), specs: specs, guards: guards.All(),
		byKey: map[api.Key]*entry{}, pods: map[api.Key]int{}, sizes: map[place]int{}, ejecting: func(*replica, *entry, api.Decision) {},
	}
}

type event struct {
	at    time.Time
	order int
	do    func()
}

type events struct {
	due   []event
	count int
}

func (e *events) Len() int      { return len(e.due) }
func (e *events) Swap(i, j int) { e.due[i], e.due[j] = e.due[j], e.due[i] }
func (e *events) Push(any)      {}
func (e *events) Pop() any      { return nil }

func (e *events) Less(i, j int) bool {
	order := e.due[i].at.Compare(e.due[j].at)
	return order < 0 || order == 0 && e.due[i].order < e.due[j].order
}

// after has something done later. It fills the heap itself, which spares an allocation.
func (w *world) after(delay time.Duration, do func()) {
	w.events.count++
	w.events.due = append(w.events.due, event{time.Now().Add(delay), w.events.count, do})
	heap.Push(&w.events, nil)
}

// run lets time pass.
func (w *world) run(length time.Duration) {
	over := false
	for w.after(length, func() { over = true }); !over; {
		for _, r := range w.replicas {
			r.step()
		}
		heap.Pop(&w.events)
		last := len(w.events.due) - 1
		next := w.events.due[last]
		w.events.due = w.events.due[:last]
		time.Sleep(time.Until(next.at))
		next.do()
	}
}

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit)))
}

func service(namespace, name string) api.Key {
	return api.Key{Kind: api.KindServiceEntry, Namespace: namespace, Name: name}
}

type place struct {
	service  api.Key
	locality string
}

// endpoints counts as the topology does. The pods are in a locality of their own.
func (w *world) endpoints(service api.Key, locality string) api.Endpoints {
	pods := w.pods[service]
	if locality != "" || w.hidesPods {
		pods = 0
	}
	return api.Endpoints{All: w.sizes[place{service, locality}] + pods, Vouched: pods, Loading: w.podsLoading}
}

// overloaded reports whether an entry gets more of its service's traffic than it can take.
func (w *world) overloaded(e *entry) bool {
	if e.capacity == 0 || !e.healthy() {
		return false
	}
	in := 0.0
	for _, other := range w.entries {
		if other.healthy() && slices.Equal(other.target.Routes, e.target.Routes) {
			in++
		}
	}
	return 1/in > e.capacity
}

// add creates healthy entries in a namespace.
func (w *world) add(count int, namespace, probeText string, changes ...func(*api.Target)) []*entry {
	for range count {
		n := len(w.entries)
		e := &entry{subnet: n % subnets, delay: time.Millisecond, proven: true, target: api.Target{
			Key: api.Key{Kind: api.KindEntry, Namespace: namespace, Name: fmt.Sprint("vm-", n)},
			UID: types.UID(fmt.Sprint(n)), Generation: 1, Checked: true, Enforced: true, Address: fmt.Sprintf("192.0.%d.%d", n/250, n%250),
			Owner: api.OwnerProber,
		}}
		t := &e.target
		unedited := w.bind(t, probeText)
		t.Probe = unedited
		t.Stored = api.Stored{Generation: 1, Health: health.Verdict{
			Status: health.Healthy, Reason: health.ProbeSucceeded, Message: t.Probe.String() + " succeeded",
		}}
		for _, change := range changes {
			change(t)
		}
		if t.Stored.Health.Message == unedited.String()+" succeeded" && t.Probe.Equal(unedited) {
			t.Stored.Health.Message += t.Mark()
		}
		for _, route := range t.Routes {
			w.sizes[place{route, ""}]++
			if t.Zone.Locality != "" {
				w.sizes[place{route, t.Zone.Locality}]++
			}
		}
		w.entries, w.byKey[t.Key] = append(w.entries, e), e
		w.announce(e)
	}
	return w.entries[len(w.entries)-count:]
}

func (w *world) bind(t *api.Target, text string) *probe.Check {
	var err error
	if w.specs[text] == nil {
		if w.specs[text], err = probe.Parse(text); err != nil {
			panic(err)
		}
	}
	check, err := w.specs[text].Bind(probe.Endpoint{Address: t.Address})
	if err != nil {
		panic(err)
	}
	return check
}

// snapshot returns a Target that later changes of the entry leave alone.
func (e *entry) snapshot() *api.Target {
	target := e.target
	return &target
}

// announce hands an entry as it is now to every replica.
func (w *world) announce(e *entry) {
	target := e.snapshot()
	for _, r := range w.replicas {
		if r.running {
			r.core.Put(target)
		}
	}
}

func (w *world) edit(entries []*entry, changes ...func(*api.Target)) {
	for _, e := range entries {
		last := e.target.Probe
		for _, change := range changes {
			change(&e.target)
		}
		if !last.Equal(e.target.Probe) {
			e.proven, e.editedAt, e.changedAt = false, time.Now(), time.Now()
		}
		w.announce(e)
	}
}

func (w *world) probedBy(text string) func(*api.Target) {
	return func(t *api.Target) { t.Probe = w.bind(t, text) }
}

func (w *world) set(entries []*entry, to state) {
	for _, e := range entries {
		e.recovered = e.recovered || to == serving
		e.state, e.changedAt = to, time.Now()
		w.eachRunning(func(r *replica) {
			if to == refusing && r.routes[e.subnet] == open {
				r.schedule.breakConnection(e)
			}
		})
	}
}

// want is the write queue: the last decision is stored a moment later.
func (w *world) want(r *replica, e *entry, decision api.Decision) {
	if e.healthy() && decision.Health.Status == health.Unhealthy && !decision.Inherited && e.target.Drain == "" {
		w.ejecting(r, e, decision)
	}
	if e.wanted, e.writer = decision, r; !e.writing {
		e.writing = true
		w.after(apiDelay, func() { w.store(e) })
	}
}

func (w *world) store(e *entry) {
	if e.writing = false; e.unwritable || e.writer == nil || !e.writer.running || !api.MayWrite(e.writer, e.target.Placement) {
		return
	}
	last, d := e.target.Stored, e.wanted
	next := last
	switch next.Hold = d.Hold; {
	case d.Health.Status != health.Undecided && (!d.Inherited || last.Health.Status == health.Undecided):
		next.Health, next.Generation = d.Health, d.Generation
	case last.Health.Status == health.Undecided && d.Hold.Active():
		next.Health, next.Generation = health.Verdict{Status: health.Unhealthy, Reason: d.Hold.Reason, Message: d.Hold.Message}, e.target.Generation
	}
	if w.keepsOut && (d.CameBack() || last.Health.Reason == health.Flapping) {
		return
	}
	if w.hidesHolds {
		next.Hold = api.Hold{}
	}
	if next.Health.Same(last.Health) && next.Generation == last.Generation && next.Hold == last.Hold {
		return
	}
	if next.Health.Status != last.Health.Status {
		e.flippedAt = time.Now()
		w.flips++
	}
	e.target.Stored, e.target.WasServing = next, e.target.WasServing && next.Health.Status == health.Undecided
	e.everOut = e.everOut || next.Health.Status == health.Unhealthy
	w.writes++
	w.announce(e)
}

// healthy reports whether an entry is stored as healthy, with nothing else on the way.
func (e *entry) healthy() bool {
	return e.target.Stored.Health.Status == health.Healthy && (!e.writing || e.wanted.Health.Status != health.Unhealthy)
}

// String says what is stored, as in "True/ProbeSucceeded+MassFailure".
func (e *entry) String() string {
	stored := e.target.Stored
	text := stored.Health.Status.String() + "/" + string(stored.Health.Reason)
	if stored.Hold.Active() {
		text += "+" + string(stored.Hold.Reason)
	}
	return text
}
