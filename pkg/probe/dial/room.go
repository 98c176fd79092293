package dial

import (
	"context"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// roomyFor is how long a server that closes idle connections is spared another trial.
	roomyFor = time.Minute
	// crowdedFor is how long a server that has failed a trial gets no other.
	crowdedFor = 5 * time.Minute
	// maxPatience bounds how long a kept connection can make a server's callers wait.
	maxPatience = time.Second
)

// leavingRoom makes the attempt on a new connection, and keeps that only if the server has shown that it
// answers one connection while another is idle. A server that takes one at a time would serve nobody else.
// old is the connection to replace, or nil.
func (a *Attempt) leavingRoom(ctx context.Context, old *keptConnection) Finding {
	k := a.owner
	if old == nil && !k.isRoomy(a.Clock()) {
		return a.trial(ctx)
	}
	f := a.beside(ctx, old)
	if f.Outcome != health.Passed {
		k.setRoomy(time.Time{}) // What comes back may be another program.
	}
	return f
}

// trial makes the attempt, and then at once another beside its connection, whose result is not reported.
// A server is on one trial at a time, so that the waits do not add up to a timeout.
func (a *Attempt) trial(ctx context.Context) Finding {
	server, trials := a.HostPort(), &a.trials
	if _, taken := trials.LoadOrStore(server, nil); taken {
		a.owner = nil
		return a.anew(ctx)
	}
	f := a.anew(ctx)
	first := a.owner.take(nil)
	if first == nil {
		trials.Delete(server)
		return f
	}
	second := *a
	second.restart()
	second.beside(ctx, first)
	if a.owner.isRoomy(a.Clock()) || ctx.Err() != nil {
		trials.Delete(server)
		return f
	}
	a.owner.drop(a.owner.take(nil))
	time.AfterFunc(crowdedFor, func() { trials.Delete(server) })
	return f
}

// beside makes the attempt while old, if there is one, is still open, and learns from that whether the server has room.
// If the answer is slow in coming, old may be in its way. Then old is closed at once, and the new one is not kept.
func (a *Attempt) beside(ctx context.Context, old *keptConnection) Finding {
	if old == nil {
		return a.anew(ctx)
	}
	k := a.owner
	impatience := time.AfterFunc(min(a.Spec.Timing.Timeout/4, maxPatience), old.cut)
	f := a.anew(ctx)
	prompt := old.spare(impatience.Stop)
	if f.Outcome == health.Failed {
		// A firewall or a certificate may stop all new connections. Passes on old ones would then make this target look alone in failing.
		a.era.Inc()
	}
	intact := k.drop(old)
	switch {
	case !prompt:
		k.setRoomy(time.Time{})
		k.drop(k.take(nil))
	case intact && f.Outcome == health.Passed:
		k.setRoomy(a.Clock().Add(roomyFor))
	}
	return f
}

func (k *Kept) isRoomy(now time.Time) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return now.Before(k.roomyUntil)
}

func (k *Kept) setRoomy(until time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.roomyUntil = until
}
