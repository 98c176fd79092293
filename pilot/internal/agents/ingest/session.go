package ingest

import (
	"log/slog"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/backoff"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// A live stream may be displaced contestBurst times, and then once each contestEvery.
	contestBurst = 3
	contestEvery = 15 * time.Second
	// maxRepairDelay is the longest wait to put back a claim or an entry that someone keeps removing.
	// It is half of the default grace period, so that the agent is not taken for lost meanwhile.
	maxRepairDelay = 15 * time.Second
	// strandedStay is how long an agent stays on a stranded replica before it is sent to
	// try its luck again: the other replicas are about to take it for lost.
	strandedStay = 10 * time.Second
)

var (
	errLoading  = status.Error(codes.Unavailable, "this replica has not read the WorkloadEntries and WorkloadGroups yet")
	errStranded = status.Error(codes.Unavailable, "this replica cannot reach the API server: try another")
)

// session is one agent's hold on one entry.
type session struct {
	caller api.Caller
	node   node
	// hosted is set when the reports come from the host process, not from a stream.
	hosted bool
	opened time.Time
	// ended receives what ends the stream.
	ended chan error
	// registrations paces those that succeed.
	registrations backoff.Contest

	last health.Verdict
	// bound is the entry that Agents knows this agent by, if any.
	bound types.UID
	// claim is the earliest state of the entry known to name this replica since the session opened.
	claim version
	// seen is the last entry that the cache showed.
	seen types.UID
	// settled is set while the cache shows the entry with this replica's claim.
	settled bool
	// warning is what the entry was last asked to say of the credential's expiry.
	warning string
}

func newSession(caller api.Caller, n node) *session {
	return &session{caller: caller, node: n, opened: time.Now(), ended: make(chan error, 1)}
}

func (s *session) mayRegister(now time.Time) bool {
	// An entry that we made and the cache has yet to show is not missing.
	uncached := s.seen != s.claim.uid && now.Sub(s.registrations.LastWrite) < writeTimeout
	s.registrations.Expire(now)
	return !uncached && !now.Before(s.registrations.RepairAt(maxRepairDelay))
}

// noteRegistration counts each registration but the first as the repair of a deletion.
func (s *session) noteRegistration(now time.Time, log *slog.Logger) {
	if !s.registrations.LastWrite.IsZero() {
		s.registrations.Repaired(log, "part", "agent's entry", "object", s.node.entry.String())
	}
	s.registrations.LastWrite = now
}

// Serve takes the reports that listen reads, and returns what to end the agent's stream with:
// listen's error, or a gRPC status of ours, which does not wait for listen.
func (in *Ingest) Serve(caller api.Caller, raw *corev3.Node, listen func(report func(health.Verdict)) error) error {
	s, err := in.begin(caller, raw)
	if err != nil {
		return err
	}
	go func() {
		err := listen(func(verdict health.Verdict) { in.hear(s, verdict) })
		in.mu.Lock()
		defer in.mu.Unlock()
		in.endLocked(s, err)
	}()
	return <-s.ended
}

// begin is apart from Serve, whose frame every connected agent's stack must hold.
func (in *Ingest) begin(caller api.Caller, raw *corev3.Node) (*session, error) {
	if !in.options.Ready() {
		return nil, status.Error(codes.Unavailable, "this replica is starting")
	}
	n, err := parseNode(raw)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	if err := authorizeNode(caller, n); err != nil {
		return nil, err
	}
	s := newSession(caller, n)
	return s, in.open(s)
}

func (in *Ingest) hear(s *session, verdict health.Verdict) {
	verdict = reported(verdict)
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.sessions[s.node.entry] == s {
		in.reportLocked(s, verdict)
	}
}

// Report takes a report from the host process. It is kept until Gone, and counts
// whenever the entry admits it: the host may know of an entry before our cache does.
func (in *Ingest) Report(name types.NamespacedName, verdict health.Verdict) {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := in.sessions[name]
	if s == nil || !s.hosted {
		s = newSession(api.Caller{}, node{entry: name})
		s.hosted = true
		in.installLocked(s)
	}
	in.reportLocked(s, reported(verdict))
}

// Gone ends the host's reports for an entry.
func (in *Ingest) Gone(name types.NamespacedName) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if s := in.sessions[name]; s != nil && s.hosted {
		in.endLocked(s, nil)
	}
}

func (in *Ingest) open(s *session) error {
	name := s.node.entry
	in.mu.Lock()
	defer in.mu.Unlock()
	// A caller that is refused must not have displaced anyone.
	entry, _, err := in.entryForLocked(s)
	if err != nil {
		return err
	}
	holder := entry.Annotations[api.AgentReplica]
	displaces := in.sessions[name] != nil || holder != "" && holder != in.options.Replica
	if allowance := in.contests[name]; displaces && allowance != nil && allowance.Tokens() < 1 {
		return status.Errorf(codes.AlreadyExists, "another agent keeps reporting for WorkloadEntry %s: run only one", name)
	}
	in.installLocked(s)
	return nil
}

func (in *Ingest) installLocked(s *session) {
	name := s.node.entry
	if older := in.sessions[name]; older != nil {
		// Agents sees one unbroken connection.
		s.bound, older.bound = older.bound, ""
		in.displaceLocked(older, status.Errorf(codes.Aborted, "a newer stream reports for WorkloadEntry %s", name))
	}
	in.sessions[name] = s
	delete(in.refusals, name)
	in.options.Log.Debug("an agent connected", "entry", name.String(), "user", s.caller.User)
	in.followLocked(name)
}

// displaceLocked ends a session that has lost its entry to another. That happens once
// to a stream that died unnoticed, and again and again when two agents are alive.
func (in *Ingest) displaceLocked(s *session, cause error) {
	name := s.node.entry
	if in.contests[name] == nil {
		in.contests[name] = rate.NewLimiter(rate.Every(contestEvery), contestBurst)
	}
	in.contests[name].Allow()
	in.endLocked(s, cause)
}

func (in *Ingest) endLocked(s *session, cause error) {
	if in.sessions[s.node.entry] != s {
		return
	}
	delete(in.sessions, s.node.entry)
	in.bindLocked(s, "")
	in.options.Annotations.Forget(s.node.entry)
	in.options.Log.Debug("an agent disconnected", "entry", s.node.entry.String(), "cause", cause)
	s.ended <- cause
}

// bindLocked tells Agents which entry the session speaks for, or with "" that there is none.
func (in *Ingest) bindLocked(s *session, uid types.UID) {
	if s.bound == uid {
		return
	}
	s.bound = uid
	if uid == "" {
		in.options.Agents.Disconnect(keyOf(s.node.entry))
	} else {
		in.options.Agents.Report(keyOf(s.node.entry), uid, s.last)
	}
}

func (in *Ingest) reportLocked(s *session, verdict health.Verdict) {
	in.reports.Inc()
	s.last = verdict
	if s.bound != "" {
		in.options.Agents.Report(keyOf(s.node.entry), s.bound, s.last)
	}
}

// reported keeps of an agent's verdict what may be stored. The time is ours, since
// nothing says that the agent's clock is right.
func reported(verdict health.Verdict) health.Verdict {
	return health.Verdict{Status: verdict.Status, Reason: health.AgentReported, Message: api.Clean(verdict.Message), ProbedAt: time.Now()}
}
