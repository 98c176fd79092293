// Package agents is the source of evidence for entries whose health an on-host agent reports.
//
// While an agent is connected, its word is the verdict. Once it is away, the entry keeps its
// health for a grace period, and then the agent is lost. Package ingest holds the streams.
package agents

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Options connect a Source. No lock is held when its functions are called.
type Options struct {
	// Grace is how long an entry keeps its health without its agent.
	Grace time.Duration
	// Fenced reports that this replica may not know of claims that its peers have written.
	Fenced func() bool
	// Unknown says why an agent that is away may be running, as when its credentials are refused,
	// or else returns "". The entry is held with that message, and its agent is not lost.
	Unknown func(types.NamespacedName) string
	// Changed says that an entry's evidence has changed. It must not block.
	Changed func(api.Key)
}

// Source knows which agents are connected to this replica, and waits for those that are
// not. It is safe for concurrent use.
type Source struct {
	options Options

	mu sync.Mutex
	// connected is apart from the entries, as an agent may come before its entry does.
	connected map[api.Key]agent
	entries   map[api.Key]*entry
	// away has the entries whose grace is running, or over.
	away       map[api.Key]*entry
	advancedAt time.Time
}

type agent struct {
	uid    types.UID
	report health.Verdict
}

// entry is a target that this replica looks after.
type entry struct {
	uid types.UID
	// ofIstiod is set for an entry of the istiod that we are linked into, which has no grace.
	ofIstiod bool
	// lastReport is that of an agent that has gone, which may not have been read yet.
	lastReport health.Verdict
	absence
}

// New returns a Source without agents.
func New(options Options) *Source {
	return &Source{options: options, connected: map[api.Key]agent{}, entries: map[api.Key]*entry{}, away: map[api.Key]*entry{}}
}

// Start looks after an entry. Unless its agent is connected, its grace begins.
func (s *Source) Start(t *api.Target, _ api.Start) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := &entry{uid: t.UID, ofIstiod: t.Owner == api.OwnerIstiod}
	s.entries[t.Key] = e
	delete(s.away, t.Key)
	s.followLocked(t.Key)
}

// Stop forgets an entry.
func (s *Source) Stop(key api.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.entries, key)
	delete(s.away, key)
}

// Report says that an entry's agent is connected to this replica, and gives its word, if it has
// spoken. A report that is Undecided and has a message says why the agent cannot tell.
func (s *Source) Report(key api.Key, uid types.UID, report health.Verdict) {
	s.mu.Lock()
	s.connected[key] = agent{uid, report}
	s.followLocked(key)
	s.mu.Unlock()
	s.options.Changed(key)
}

// Disconnect says that an entry's agent has gone.
func (s *Source) Disconnect(key api.Key) {
	s.mu.Lock()
	if e, gone := s.entries[key], s.connected[key]; e != nil && e.uid == gone.uid && gone.report.Status != health.Undecided {
		e.lastReport = gone.report
	}
	delete(s.connected, key)
	s.followLocked(key)
	s.mu.Unlock()
	s.options.Changed(key)
}

func (s *Source) agentLocked(key api.Key, uid types.UID) (agent, bool) {
	found, connected := s.connected[key]
	return found, connected && found.uid == uid
}

// followLocked starts or ends an entry's grace, as its agent is away or not.
func (s *Source) followLocked(key api.Key) {
	e := s.entries[key]
	if e == nil || e.ofIstiod {
		return
	}
	if _, connected := s.agentLocked(key, e.uid); connected {
		e.absence, e.lastReport = absence{}, health.Verdict{}
		delete(s.away, key)
	} else if s.away[key] == nil {
		e.absence, s.away[key] = absence{since: time.Now()}, e
	}
}

// Evidence returns an agent's report, or else what its absence says.
func (s *Source) Evidence(key api.Key) api.Evidence {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[key]
	if e == nil {
		return api.Evidence{}
	}
	if present, connected := s.agentLocked(key, e.uid); connected {
		return evidenceOf(present.report)
	}
	if e.checks > 0 {
		return e.evidence(s.options.Grace)
	}
	evidence := evidenceOf(e.lastReport)
	evidence.Final = e.ofIstiod && e.lastReport.Status != health.Undecided
	return evidence
}

func evidenceOf(report health.Verdict) api.Evidence {
	evidence := api.Evidence{Verdict: report}
	switch report.Status {
	case health.Healthy:
		evidence.Pass = report
	case health.Unhealthy:
		evidence.Failure = api.Failure{Fault: health.AgentReport, Attempts: 1}
	case health.Undecided:
		if report.Message != "" {
			evidence.Trouble = api.Hold{Reason: health.AgentUnknown, Message: report.Message}
		}
	}
	return evidence
}

// Try passes if the target's agent is connected here, and says that all is well.
func (s *Source) Try(t *api.Target, done func(health.Result)) {
	s.mu.Lock()
	present, connected := s.agentLocked(t.Key, t.UID)
	s.mu.Unlock()
	if connected && present.report.Status == health.Healthy {
		done(health.Result{Outcome: health.Passed})
	} else {
		done(health.Result{Outcome: health.Failed})
	}
}

// Cancel does nothing, as Try answers at once.
func (s *Source) Cancel(api.Key) {}

// Retry does nothing, as only the agent can connect.
func (s *Source) Retry(api.Key) {}

// Hasten does nothing, as the agent keeps its own time.
func (s *Source) Hasten(api.Key) {}

// Describe says in a Detail whether the entry's agent is connected.
func (s *Source) Describe(key api.Key, detail *api.Detail) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[key]; e != nil {
		_, detail.AgentConnected = s.agentLocked(key, e.uid)
	}
}
