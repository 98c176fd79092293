// Package monitor schedules probes and turns their results into verdicts.
//
// It guarantees that:
//
//   - A target never has two attempts at once, and an attempt's timeout starts only
//     when the attempt does. An attempt ends when its target is deleted or replaced.
//   - Attempts are spread over the period by a hash of the target, pinned to the clock,
//     so a target keeps its phase across restarts and from one replica to another.
//   - Sockets are bounded, and so are the attempts against one host. Tenants share both
//     fairly, and a tenant's targets that hang cannot take all of its share.
//   - A failure during which this process was paused or starved is reported as Void.
package monitor

import (
	"cmp"
	"container/heap"
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// DefaultConcurrency is the most sockets that attempts hold at once, unless Options say otherwise.
const DefaultConcurrency = 8192

// Options configure a Monitor whose targets are named by K.
type Options[K comparable] struct {
	// Probe makes one attempt. It applies the check's timeout, and ends with its context.
	Probe func(context.Context, *probe.Check) health.Result
	// Keep, if not nil, returns what makes a check's attempts in place of Probe, or nil if
	// the check keeps no connection. When that calls changed, the target is probed at once
	// and a refusal is confirmed within about 100 ms. See KeepWith.
	Keep func(check *probe.Check, changed func()) Kept
	// Report is called after every attempt: in order for one target, concurrently for
	// different ones. It may call the Monitor, and should not block. A report that was
	// on its way when its target was replaced or deleted still arrives.
	Report func(Report[K])
	// Concurrency is the most sockets that attempts hold at once.
	Concurrency int
	// Metrics, if not nil, gets the Monitor's metrics.
	Metrics prometheus.Registerer
}

// Target is something to probe.
type Target struct {
	Probe *probe.Check
	// Startup, if not nil, must pass once before Probe runs.
	Startup *probe.Check
	// Stored is the health to start from. With none, the first attempt is made as soon
	// as the initial delay is over, unless many arrive together for one host or one tenant.
	Stored health.Verdict
	// Within, if not zero, brings the first attempt on a target with stored health
	// forward to within that time. Otherwise it waits for the target's phase.
	Within time.Duration
	// Tenant says whose target this is: the namespace. Tenants share the concurrency fairly.
	Tenant string
	// Name tells a tenant's targets apart, so that those with the same probe do not
	// share a phase.
	Name string
	// Once asks for a single attempt of Probe, as soon as possible: with no initial
	// delay, startup probe or spreading. The target is forgotten before the attempt is
	// reported, so Report may Put its key again.
	Once bool
	// AtOnce makes the first attempt as promptly as on a new target, with no initial
	// delay, although health is stored.
	AtOnce bool
}

// Report is one attempt, and the verdict after it.
type Report[K comparable] struct {
	Key    K
	Result health.Result
	// Verdict is Undecided until results have made one, or confirmed the stored one.
	Verdict health.Verdict
}

// Monitor probes a changing set of targets. Its methods do not block, and are safe
// for concurrent use.
type Monitor[K comparable] struct {
	options Options[K]
	metrics *metrics
	wake    wake.Signal
	workers sync.WaitGroup

	mu      sync.Mutex
	targets map[K]*target[K]
	tenants map[string]*tenant
	// A target is in scheduled until it is due, then in a backlog until there is room,
	// and then with a running worker. turns has the backlogs in the order of their turns.
	scheduled     queue[K]
	backlogs      map[flow]*backlog[K]
	turns         []*backlog[K]
	running, idle []*worker[K]
	limits        limits
	// started counts the attempts of the slot that lasts until slotEnd.
	started [lanes]int
	slotEnd time.Time
	firsts  firstAttempts
	retries *rate.Limiter
	clock   stallClock
}

// New returns a Monitor that probes once it runs.
func New[K comparable](options Options[K]) *Monitor[K] {
	m := &Monitor[K]{
		options:  options,
		wake:     wake.NewSignal(),
		targets:  map[K]*target[K]{},
		tenants:  map[string]*tenant{},
		backlogs: map[flow]*backlog[K]{},
		limits: limits{
			maxSockets: max(cmp.Or(options.Concurrency, DefaultConcurrency), 1),
			byHost:     map[string]int{},
			byFlow:     map[flow]int{},
		},
		retries: rate.NewLimiter(retryRate, 2*retryRate),
	}
	m.metrics = newMetrics(options.Metrics, m.socketsHeld, m.targetsWaiting)
	return m
}

// Put starts probing a target, afresh if the key is in use.
func (m *Monitor[K]) Put(key K, given Target) {
	now := time.Now()
	if given.Once {
		given.Startup = nil
	}
	t := &target[K]{
		key:     key,
		probe:   given.Probe,
		startup: given.Startup,
		state:   health.Resume(given.Stored, given.Startup != nil),
		hash:    hashOf(given),
		wasOut:  given.Stored.Status == health.Unhealthy,
		once:    given.Once,
	}
	if m.options.Keep != nil && !given.Once {
		t.kept = m.options.Keep(given.Probe, func() { m.changed(t) })
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	t.tenant = m.tenants[given.Tenant]
	if t.tenant == nil {
		t.tenant = &tenant{name: given.Tenant, retries: rate.NewLimiter(tenantRetryRate, 2*tenantRetryRate)}
		m.tenants[given.Tenant] = t.tenant
	}
	t.tenant.users++
	m.deleteLocked(key)
	m.targets[key] = t
	t.next = m.firstLocked(t, given, now)
	m.scheduleLocked(t)
}

// Delete stops probing a target, ends its attempt if one is running, and closes its connection.
func (m *Monitor[K]) Delete(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.deleteLocked(key)
}

// Witness asks for an attempt that starts as soon as possible. Unless a regular one
// was due anyway, it is reported but counts towards no threshold.
func (m *Monitor[K]) Witness(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.targets[key]; t != nil && !t.witness {
		t.witness = true
		m.rescheduleLocked(t)
	}
}

// Hasten brings a target's next regular attempt forward to now. It leaves alone a target that
// is failing or being probed, and one whose probe keeps kubelet's timing.
func (m *Monitor[K]) Hasten(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t := m.targets[key]; t != nil && t.queue != nil && t.failingSince.IsZero() && t.probe.Rules().Recheck > 0 {
		t.next = earlier(t.next, time.Now())
		m.rescheduleLocked(t)
	}
}

func (m *Monitor[K]) deleteLocked(key K) {
	t := m.targets[key]
	if t == nil {
		return
	}
	delete(m.targets, key)
	t.deleted = true
	t.closeKept()
	m.releaseLocked(t.tenant)
	if t.queue != nil {
		heap.Remove(t.queue, t.index)
	}
	if t.worker != nil {
		t.worker.end()
	}
}

func (m *Monitor[K]) releaseLocked(t *tenant) {
	t.users--
	if t.users == 0 {
		delete(m.tenants, t.name)
	}
}

// rescheduleLocked moves a target that waits. One that runs is scheduled afterwards.
func (m *Monitor[K]) rescheduleLocked(t *target[K]) {
	if t.queue != nil {
		heap.Remove(t.queue, t.index)
		m.scheduleLocked(t)
	}
}

func (m *Monitor[K]) scheduleLocked(t *target[K]) {
	if t.changed {
		t.next = earlier(t.next, time.Now())
	}
	t.due = t.next
	if t.witness {
		t.due = earlier(t.next, time.Now())
	}
	heap.Push(&m.scheduled, t)
	if t.due.Before(m.clock.alarm) {
		m.wake.Raise()
	}
}

func (m *Monitor[K]) socketsHeld() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return float64(m.limits.sockets)
}

func (m *Monitor[K]) targetsWaiting() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	waiting := 0
	for _, b := range m.turns {
		waiting += len(b.targets)
	}
	return float64(waiting)
}
