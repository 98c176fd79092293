package decision

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/guards"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/peers"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// freshOpinion is how long before the latest attempt's end an opinion may have ended.
	freshOpinion = 5 * time.Second
	// missesToAgree is how many failures at peers end a dispute.
	missesToAgree = 3
	// showWaitAfter is how long a verdict waits for its inquiry before a hold says so.
	showWaitAfter = 5 * time.Second
)

// phase is how far the inquiry into a failure has come. The first three overlap, and all begin
// with the first failed attempt, so that as a rule they are over by the verdict.
type phase uint8

const (
	tryingOthers phase = iota
	askingPeers
	rechecking
	confirmed
	held
)

// inquiry finds out whether one failure of a target that gets traffic may take it out.
type inquiry struct {
	// since is the failure's.
	since time.Time
	phase phase
	// cause and detail say why the failure is held, or what it is waiting for.
	cause  api.Cause
	detail string

	// clearedAt is when the needs were found to be met, and byPeers is set if it took peers.
	// It is zero while they are not, and where that took no survey and ended no hold.
	clearedAt time.Time
	byPeers   bool
	opinions  peers.Opinions
	asking    bool
	// waitingSince is when the verdict began to wait.
	waitingSince time.Time
}

func (q *inquiry) enter(phase phase, cause api.Cause, detail string) {
	q.phase = phase
	q.cause = cause
	q.detail = detail
	if phase == held {
		q.clearedAt = time.Time{}
		q.waitingSince = time.Time{}
	}
}

// window returns the surveys that count. A failure that a peer disputed begins anew when the
// peer loses the target too, since whatever was learned before may have changed with that.
func (q *inquiry) window(failure api.Failure) window {
	w := window{since: q.since, sinceForPeers: q.since, latest: failure.Ended}
	if q.opinions.Misses > 0 {
		w.sinceForPeers = q.opinions.MissedAt
	}
	if q.opinions.ReachedBy != "" {
		w.since = w.sinceForPeers
	}
	return w
}

// inquire moves a target's inquiry on, by what the guards demand now.
func (c *Core) inquire(t *tracked, s guards.Subject, hasVerdict bool) {
	q := t.own.inquiry
	demand := guards.Ask(c.options.Guards, s)
	mayAsk := !s.Believed && c.peersCanTry(t)
	if mayAsk && q.opinions.Disputed() {
		c.holdForPeers(t, s.Failure, api.PeerPasses, q.opinions.ReachedBy+" reaches it, and "+c.options.Replica+" does not")
		c.reach.doubt(s.Now)
		return
	}
	if mayAsk && demand.Opinion && q.opinions.Latest.Ended.IsZero() {
		c.askPeers(t)
	}
	if !c.tryOthers(t, s, demand.Needs) {
		return
	}

	// The target must fail once more after others have passed. Otherwise a network that has just
	// come back would make its own outage look like the target's.
	rechecked := s.Believed || !s.Failure.Began.Before(q.clearedAt)
	longEnough := s.Failure.Attempts >= demand.Attempts
	if hasVerdict && (!rechecked || !longEnough) {
		t.own.source.Retry(t.Key)
	}
	// Where only peers reach other targets, this replica's own failure says nothing, whatever its fault.
	needsPeers := mayAsk && (demand.Opinion || q.byPeers || q.opinions.ReachedBy != "")
	switch {
	case needsPeers && !q.hasOpinion(s.Failure):
		c.askPeers(t)
		q.enter(askingPeers, api.PeersSilent, "")
	case needsPeers && q.byPeers && q.opinions.Latest.Abstained:
		c.holdForPeers(t, s.Failure, api.PeersSilent, "")
	case !longEnough:
		q.enter(rechecking, api.PacketLoss, "")
	case !rechecked:
		q.enter(rechecking, api.Confirming, "")
	default:
		q.enter(confirmed, api.NoCause, "")
	}
}

// tryOthers reports whether all needs are met. A need holds the failure only once those before
// it are known, so that a hold is not written only to be replaced.
func (c *Core) tryOthers(t *tracked, s guards.Subject, needs []guards.Need) bool {
	q := t.own.inquiry
	w := q.window(s.Failure)
	waits, byPeers := false, false
	for _, need := range needs {
		found := c.find(t, need, w)
		if found == unmet && !waits {
			q.enter(held, need.Else, need.Detail)
			return false
		}
		waits = waits || found == unmet || found == pending
		byPeers = byPeers || found == metForPeers
	}
	if waits {
		q.enter(tryingOthers, api.Confirming, "")
		return false
	}

	since := w.since
	if byPeers {
		since = w.sinceForPeers
		c.reach.doubt(s.Now)
	}
	newlyMet := q.clearedAt.Before(since) || q.byPeers != byPeers
	if newlyMet && (len(needs) > 0 || q.phase == held) {
		q.clearedAt = s.Now
	}
	q.byPeers = byPeers
	return true
}

// hasOpinion reports whether peers have said enough, and lately enough.
func (q *inquiry) hasOpinion(failure api.Failure) bool {
	latest := q.opinions.Latest
	wasDisputed := q.opinions.ReachedBy != ""
	switch {
	case failure.Ended.Sub(latest.Ended) > freshOpinion:
		return false
	case wasDisputed && q.opinions.Misses < missesToAgree:
		return false
	case wasDisputed || q.byPeers:
		return !latest.Asked.Before(q.clearedAt)
	default:
		return true
	}
}

// holdForPeers holds a failure, and has peers try the target once for each attempt here.
func (c *Core) holdForPeers(t *tracked, failure api.Failure, cause api.Cause, detail string) {
	q := t.own.inquiry
	if q.opinions.Latest.Ended.Before(failure.Began) {
		c.askPeers(t)
	}
	clearedAt := q.clearedAt
	q.enter(held, cause, detail)
	q.clearedAt = clearedAt // Clearing anew would ask the peers anew, without a pause.
}

func (c *Core) askPeers(t *tracked) {
	q := t.own.inquiry
	if q.asking {
		return
	}
	q.asking = true
	c.peers.Ask(t.Target, func(opinion peers.Opinion) {
		q.opinions = q.opinions.With(opinion)
		q.asking = false
		c.mark(t.Key)
	})
}

// holdOf returns the hold that a target's inquiry puts on a verdict. An inquiry that is under
// way gives one only once it has taken long, and replaces none.
func (c *Core) holdOf(t *tracked, verdict health.Verdict, last api.Hold, now time.Time) api.Hold {
	q := t.own.inquiry
	if q.phase == held {
		return q.cause.Hold(q.detail, verdict)
	}
	if q.waitingSince.IsZero() {
		q.waitingSince = now
	}
	if showAt := q.waitingSince.Add(showWaitAfter); now.Before(showAt) {
		c.wakeAt(t, showAt)
		return api.Hold{}
	}
	if last.Failing() {
		return last
	}
	return q.cause.Hold(q.detail, verdict)
}
