package dial

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/internal/sockets"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/socket"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

const (
	// RenewAfter is the longest that a connection or a TLS session is used. Either can
	// hide that a new client would fail.
	RenewAfter = time.Minute
	// freshEvery is the longest time between new connections, or else the period, for a probe that did not ask to keep one.
	freshEvery = 10 * time.Second
	// quietTime is how long a kept connection is silent before the kernel asks whether its host is still there.
	quietTime = 3 * time.Second
	// changeBurst is how many changes are passed on in quick succession. After that it is one for each period.
	changeBurst = 3
	// goodbyeTime is how long closing a kept connection may take.
	goodbyeTime = 100 * time.Millisecond
)

// NextRenewal varies, so that what began together is not all renewed together.
func NextRenewal() time.Duration { return RenewAfter - rand.N(RenewAfter/4) }

// link is a protocol's state on a connection that outlives an attempt.
type link interface {
	// Probe makes one more exchange, and says whether the connection could take another.
	Probe(ctx context.Context, a *Attempt) (f Finding, again bool)
	// Release ends the connection, whose socket may then serve another.
	Release()
}

// ReadingLink is a link whose library reads from the connection at all times. For any
// other, whatever arrives between attempts means that the connection is over.
type ReadingLink interface {
	// Lifetime ends when the connection is over, or the server has said that it stopped serving.
	Lifetime() context.Context
}

// Kept makes the attempts of one check on connections that it keeps between them.
//
// Only a pass counts on a kept connection. After any other result the connection is
// closed and the attempt is made again on a new one, with a new timeout, so a server
// that closes idle connections or reloads never fails for that.
type Kept struct {
	prober  *Prober
	check   *spec.Check
	changed func()
	changes *rate.Limiter
	parts   []*Kept // one for each check in its list, and nil for one that keeps nothing

	mu   sync.Mutex
	idle *keptConnection
	// roomyUntil is until when the server is known to have room for other callers.
	roomyUntil time.Time
	closed     bool
}

// keptConnection belongs to whoever takes it from its Kept.
type keptConnection struct {
	link
	socket  net.Conn
	route   *route
	renewAt time.Time
	era     int64       // Prober.era when it was opened
	secrets SecretsSum  // of the values with which it was opened
	cut     func()      // closes the socket, from any goroutine
	stop    func() bool // ends the watch of a ReadingLink
	intact  chan bool   // what the watch saw, if it was not the one to take the connection
	stray   [1]byte     // what the watch reads into
}

// Keep returns a Kept for a check that reuses its connection, and otherwise nil. It does no I/O.
//
// When a connection breaks between attempts, or a gRPC server says that it has stopped
// serving, changed is called on another goroutine, and the caller should probe at once.
// The call may come just before Probe returns, or just after Close. Beyond a burst of
// three there is at most one for each period.
func (p *Prober) Keep(c *spec.Check, changed func()) *Kept {
	if !c.Keeps(p.KeepConnections) {
		return nil
	}
	k := &Kept{prober: p, check: c, changed: changed, changes: rate.NewLimiter(rate.Every(c.Spec.Timing.Period), changeBurst)}
	for _, part := range c.Parts() {
		k.parts = append(k.parts, p.Keep(part, k.noteChange))
	}
	return k
}

func (k *Kept) noteChange() {
	if k.changes.Allow() {
		k.changed()
	}
}

// Kept returns the number of connections that are being kept.
func (p *Prober) Kept() int { return int(p.kept.Load()) }

// Probe is Prober.Probe. If ctx ends after it has returned, the connection stays.
func (k *Kept) Probe(ctx context.Context) health.Result { return k.prober.probe(ctx, k.check, k) }

// Close releases the connections without waiting for the network. Attempts that are
// running or come later keep none. A nil Kept may be closed too.
func (k *Kept) Close() {
	if k == nil {
		return
	}
	for _, part := range k.parts {
		part.Close()
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	go k.drop(k.idle)
	k.idle = nil
	k.closed = true
}

// Keeping reports whether a connection that the attempt opens is likely to be kept.
func (a *Attempt) Keeping() bool {
	return a.owner != nil && a.kept.Load() < int64(a.MaxKept)
}

// KeepLink takes over the connection that the attempt opened last, on which it has passed.
// If it returns false, the connection is still the caller's to close.
func (a *Attempt) KeepLink(l link) bool {
	if a.owner == nil {
		return false
	}
	conn := &keptConnection{link: l, socket: a.socket, route: a.route, secrets: a.SecretsSum, renewAt: a.Clock().Add(a.reuseTime()), era: a.era.Load(), intact: make(chan bool, 1)}
	conn.cut = func() { _ = conn.socket.Close() }
	if a.Spec.Timing.Period > quietTime {
		// It takes two lost packets in a row to end the connection, and that only brings an attempt forward.
		socket.KeepAlive(a.socket, net.KeepAliveConfig{Idle: quietTime, Interval: time.Second, Count: 2})
	}
	if a.kept.Inc() <= int64(a.MaxKept) && socket.Untie(a.socket) && a.owner.put(conn) {
		return true
	}
	a.kept.Dec()
	return false
}

// askedToKeep reports whether the probe itself says keepConnection: true.
func (a *Attempt) askedToKeep() bool { return a.Spec.Keep.Or(false) }

// reuseTime is how long a new connection takes further attempts. Unless the probe asked, that ends when the
// next attempt would come after freshEvery. So at the default period a connection is kept only to see it break.
func (a *Attempt) reuseTime() time.Duration {
	if a.askedToKeep() {
		return NextRenewal()
	}
	const lateness = 500 * time.Millisecond // of an attempt that is on time
	return freshEvery - a.Spec.Timing.Period + lateness
}

// keeping makes the attempt on the kept connection, or on a new one that it keeps if it may.
func (a *Attempt) keeping(ctx context.Context) Finding {
	if a.owner == nil {
		return a.anew(ctx)
	}
	old := a.owner.take(nil)
	if old != nil && a.Clock().Before(old.renewAt) && (old.era == a.era.Load() || a.askedToKeep()) {
		if f, passed := a.reuse(ctx, old); passed {
			return a.route.noted(f)
		}
		old = nil
		a.restart()
	}
	if !a.askedToKeep() {
		return a.leavingRoom(ctx, old)
	}
	a.owner.drop(old)
	return a.anew(ctx)
}

// reuse makes the attempt on a kept connection, and reports whether it passed there.
func (a *Attempt) reuse(ctx context.Context, conn *keptConnection) (f Finding, passed bool) {
	again := false
	if conn.endWatch() && conn.secrets == a.SecretsSum && conn.socket.SetDeadline(a.Deadline) == nil {
		untie := sockets.AfterFunc(ctx, conn.cut)
		a.route = conn.route
		f, again = conn.Probe(ctx, a)
		passed = f.Outcome == health.Passed
		again = conn.spare(untie) && again
	}
	if !passed || !again || !a.owner.put(conn) {
		a.owner.discard(conn)
	}
	return f, passed
}

// put leaves a connection idle and watched, unless the check has one already.
func (k *Kept) put(conn *keptConnection) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed || k.idle != nil {
		return false
	}
	k.idle = conn
	_ = conn.socket.SetDeadline(time.Time{}) // fails only if it is closed, which the watch sees
	if l, reading := conn.link.(ReadingLink); reading {
		conn.stop = context.AfterFunc(l.Lifetime(), func() { k.lose(conn) })
	} else {
		go k.watch(conn)
	}
	return true
}

// take returns the idle connection, or nil. Given only, it takes no other.
func (k *Kept) take(only *keptConnection) *keptConnection {
	k.mu.Lock()
	defer k.mu.Unlock()
	conn := k.idle
	if only != nil && conn != only {
		return nil
	}
	k.idle = nil
	return conn
}

// watch reads until the connection is over, or endWatch moves its deadline.
func (k *Kept) watch(conn *keptConnection) {
	_, err := conn.socket.Read(conn.stray[:])
	intact := errors.Is(err, os.ErrDeadlineExceeded)
	if intact || !k.lose(conn) {
		conn.intact <- intact
	}
}

// lose gives up a connection that is over, unless someone has taken it meanwhile.
func (k *Kept) lose(conn *keptConnection) (wasIdle bool) {
	if k.take(conn) == nil {
		return false
	}
	k.discard(conn)
	k.noteChange()
	return true
}

// drop closes a connection that is still watched, if there is one, and reports whether it had lasted until now.
func (k *Kept) drop(conn *keptConnection) (intact bool) {
	if conn == nil {
		return false
	}
	defer k.discard(conn)
	return conn.endWatch()
}

func (k *Kept) discard(conn *keptConnection) {
	_ = conn.socket.SetDeadline(time.Now().Add(goodbyeTime))
	conn.Release()
	k.prober.kept.Dec()
}

// spare calls off a cut that is pending. If it is too late for that, it cuts at
// once, so that the socket serves nobody else by the time that the pending cut runs.
func (conn *keptConnection) spare(stop func() bool) (inTime bool) {
	inTime = stop()
	if !inTime {
		conn.cut()
	}
	return inTime
}

func (conn *keptConnection) endWatch() (intact bool) {
	if conn.stop != nil {
		return conn.stop()
	}
	_ = conn.socket.SetDeadline(time.Unix(1, 0))
	return <-conn.intact
}
