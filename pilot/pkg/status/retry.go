package status

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pilot-status/pilot-status/pkg/backoff"
)

const (
	firstRetry = 50 * time.Millisecond
	maxRetry   = 5 * time.Second
	// A refusal is tried again all the same, slowly: permissions and schemas get fixed.
	firstRefusedRetry = time.Second
	maxRefusedRetry   = 30 * time.Second

	// After freeRetries, the objects of a backlog share backlogQPS retries a second.
	freeRetries = 4
	backlogQPS  = 20
)

// retry is the state of a part whose last attempt failed.
type retry struct {
	// outcome is how the last attempts failed, and failures how many did so in a row.
	outcome  outcome
	failures int
	// news is the part's count of news at the last attempt.
	news uint64
	// answers is the gate's count of answers at the first.
	answers uint64
	// at ends the part's own backoff. If backlog is set, the part also waits for its turn there.
	at, turn time.Time
	backlog  *backlog
}

// backlog is the objects of one resource that keep failing in one way. However many they
// are, they take little of the write budget. When one succeeds, all are tried at once.
type backlog struct {
	turns *rate.Limiter
	// waiting is guarded by Queue.mu.
	waiting  map[*part]struct{}
	releases rate.Sometimes
}

type backlogKey struct {
	section section
	outcome outcome
}

// retryAt returns when the part may be tried again.
func (a *attempt) retryAt() time.Time {
	r := a.part.retry
	switch {
	case r == nil, r.outcome == refused && r.news != a.news:
		return time.Time{}
	case r.backlog == nil, r.news != a.news, a.flushing.Load():
		return r.at
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, waits := r.backlog.waiting[a.part]; waits {
		return r.turn
	}
	return r.at
}

// failed arranges the next try. No error ends the tries: only a newer value, or the
// end of the object, does.
func (a *attempt) failed(err error) {
	p, now, how := a.part, time.Now(), classify(err)
	seconds, _ := apierrors.SuggestsClientDelay(err)
	retryAfter := min(time.Duration(seconds)*time.Second, maxRetryAfter)

	a.mu.Lock()
	w := a.markPendingLocked(p, now)
	w.problem, w.parked = err.Error(), how == refused && p.news == a.news
	p.leaveBacklogLocked()
	a.mu.Unlock()
	if p.retry == nil || p.retry.outcome != how {
		p.retry = &retry{outcome: how, answers: a.gate.answers.Load()}
	}
	r := p.retry
	r.news, r.at, r.backlog = a.news, now.Add(max(how.delay(r.failures), retryAfter)), nil
	r.failures++

	switch {
	// Once the API server has answered for another object, the trouble is this one's alone.
	case concernsAll(err) && r.answers == a.gate.answers.Load():
		a.gate.close(err, retryAfter)
	case r.failures > freeRetries:
		a.joinBacklog(now)
	}
	a.report(err)
	a.later.AddAfter(p.entry, a.retryAt().Sub(now))
}

// concernsAll reports whether err is, as a rule, about the API server and not about one
// object. An error status or a timeout may come from the webhook of one namespace.
func concernsAll(err error) bool {
	var status apierrors.APIStatus
	how := classify(err)
	return how == throttled || how == unreachable && !errors.As(err, &status) && !errors.Is(err, context.DeadlineExceeded)
}

// delay returns the wait after a failure that followed so many others.
func (o outcome) delay(failures int) time.Duration {
	switch o {
	case refused:
		return backoff.Delay(failures+1, firstRefusedRetry, maxRefusedRetry)
	case throttled, unreachable:
		return backoff.Delay(failures, firstPause, maxPause)
	case conflict, gone, failed:
		// The first retry is at once: after a conflict, a fresh copy is already at hand.
		return backoff.Delay(failures, firstRetry, maxRetry)
	case stored:
	}
	return 0
}

func (a *attempt) report(err error) {
	e, r := a.part.entry, a.part.retry
	switch {
	case r.outcome == refused:
		a.refusals.Do(func() {
			a.log.Error("cannot store a change; someone has to correct the cause", "part", a.part.section.String(), "resource", e.kind.label, "object", e.name.String(), "error", err)
		})
	case r.backlog != nil:
		a.backlogs.Do(func() {
			a.log.Warn("the API server is not taking writes to some objects; they are kept and will be stored", "resource", e.kind.label, "object", e.name.String(), "error", err)
		})
	}
}

func (a *attempt) joinBacklog(now time.Time) {
	p, r := a.part, a.part.retry
	backlogs, key := p.entry.kind.backlogs, backlogKey{p.section, r.outcome}
	a.mu.Lock()
	defer a.mu.Unlock()
	if backlogs[key] == nil {
		backlogs[key] = &backlog{releases: rate.Sometimes{Interval: maxPause}}
	}
	r.backlog = backlogs[key]
	if len(r.backlog.waiting) == 0 {
		r.backlog.turns, r.backlog.waiting = rate.NewLimiter(backlogQPS, backlogQPS), map[*part]struct{}{}
	}
	r.backlog.waiting[p] = struct{}{}
	// A part that is tried early, for a new value, keeps the turn that it has.
	if !r.turn.After(now) {
		r.turn = now.Add(r.backlog.turns.ReserveN(now, 1).DelayFrom(now))
	}
	if r.turn.Before(r.at) {
		r.turn = r.at
	}
}

func (p *part) leaveBacklogLocked() {
	if p.retry != nil && p.retry.backlog != nil {
		delete(p.retry.backlog.waiting, p)
	}
}

// recovered releases the backlog of a part whose write has gone through.
func (a *attempt) recovered() {
	r := a.part.retry
	if r == nil || r.backlog == nil {
		return
	}
	r.backlog.releases.Do(func() {
		a.mu.Lock()
		waiting := r.backlog.waiting
		r.backlog.waiting = nil
		a.mu.Unlock()
		for p := range waiting {
			a.work.Add(p.entry)
		}
	})
}
