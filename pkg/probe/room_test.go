package probe

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// keepingByDefault returns a Prober as serve makes it, and a function that moves its clock, which otherwise stands still.
func keepingByDefault() (p *Prober, pass func(time.Duration)) {
	p = New(Options{Policy: loopback(), KeepConnections: true})
	now := atomic.NewTime(time.Now())
	p.Clock = now.Load
	return p, func(d time.Duration) { now.Store(now.Load().Add(d)) }
}

// serveInTurn starts a server that, while serial is set, serves each connection to its end before it takes the next.
func serveInTurn(t *testing.T, serial *atomic.Bool) netip.AddrPort {
	t.Helper()
	var turn sync.RWMutex
	return serveTCP(t, anyPort, func(conn net.Conn) {
		lock := turn.RLocker()
		if serial.Load() {
			lock = &turn
		}
		lock.Lock()
		defer lock.Unlock()
		answers(func(int) string { return noContent })(conn)
	})
}

func expectKeeping(t *testing.T, p *Prober, want int) {
	t.Helper()
	if got := p.Kept(); got != want {
		t.Fatalf("%d connections are kept, want %d", got, want)
	}
}

func TestByDefaultADeadListenerIsHiddenForTenSecondsOrOnePeriod(t *testing.T) {
	t.Parallel()
	for period, reuses := range map[int]int{1: 9, 2: 4, 5: 1, 6: 0, 10: 0, 60: 0} {
		listener, at := listen(t, anyPort)
		server := &http.Server{Handler: http.HandlerFunc(ok)}
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = server.Close() })
		p, pass := keepingByDefault()
		k := keepAsWritten(t, p, fmt.Sprintf("%speriodSeconds: %d", getApp, period), at)
		reuseAll := func() {
			for range reuses {
				pass(time.Duration(period) * time.Second)
				k.gives(health.ProbeSucceeded, 0)
			}
			pass(time.Duration(period) * time.Second)
		}
		k.gives(health.ProbeSucceeded, 2)
		for range 8 {
			reuseAll()
			k.gives(health.ProbeSucceeded, 1)
			expectKeeping(t, p, 1)
		}
		must(t, listener.Close())
		reuseAll()
		k.gives(health.ConnectionRefused, 1)
		expectKeeping(t, p, 0)
	}
}

func TestAfterAFailedRenewalNoOldConnectionPasses(t *testing.T) {
	t.Parallel()
	listener, at := listen(t, anyPort)
	server := &http.Server{Handler: http.HandlerFunc(ok)}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	p, pass := keepingByDefault()
	older := keepAsWritten(t, p, getApp+"periodSeconds: 1", at)
	younger := keepAsWritten(t, p, getApp+"periodSeconds: 1", at)
	older.gives(health.ProbeSucceeded, 2)
	pass(5 * time.Second)
	younger.gives(health.ProbeSucceeded, 2)
	must(t, listener.Close())
	pass(5 * time.Second)
	younger.gives(health.ProbeSucceeded, 0)
	older.gives(health.ConnectionRefused, 1)
	younger.gives(health.ConnectionRefused, 1)
}

func TestAServerThatTakesOneConnectionAtATimeIsLeftToItsCallers(t *testing.T) {
	t.Parallel()
	at := serveInTurn(t, atomic.NewBool(true))
	p, pass := keepingByDefault()
	k := keepAsWritten(t, p, getApp, at)
	for _, dials := range []int64{2, 1, 1} {
		k.gives(health.ProbeSucceeded, dials)
		expectKeeping(t, p, 0)
		expect(t, New(Options{Policy: loopback()}).Probe(t.Context(), aim(t, getApp, at)), health.ProbeSucceeded, "")
		pass(10 * time.Second)
	}
}

func TestManyChecksOfSuchAServerMakeItWaitOnlyOnce(t *testing.T) {
	t.Parallel()
	p, _ := keepingByDefault()
	const get = "httpGet: {port: app}"
	k := keepAsWritten(t, p, patient+"all: ["+get+", "+get+", "+get+", "+get+", "+get+"]", serveInTurn(t, atomic.NewBool(true)))
	k.gives(health.ProbeSucceeded, 5+1)
	expectKeeping(t, p, 0)
}

func TestAServerThatRunsOutOfRoomGetsItsConnectionBack(t *testing.T) {
	t.Parallel()
	var serial atomic.Bool
	p, pass := keepingByDefault()
	k := keepAsWritten(t, p, getApp, serveInTurn(t, &serial))
	k.gives(health.ProbeSucceeded, 2)
	expectKeeping(t, p, 1)
	serial.Store(true)
	pass(10 * time.Second)
	k.gives(health.ProbeSucceeded, 1)
	expectKeeping(t, p, 0)
}

func TestAnIdleTimeoutCostsNoFailureAndOneTrialAMinute(t *testing.T) {
	t.Parallel()
	for name, farewell := range map[string]string{"a close": "", "status 408": "HTTP/1.1 408 Idle\r\n\r\n"} {
		t.Run(name, func(t *testing.T) {
			var newest atomic.Pointer[net.Conn]
			at := serveTCP(t, anyPort, func(conn net.Conn) {
				newest.Store(&conn)
				answers(func(int) string { return noContent })(conn)
			})
			p, pass := keepingByDefault()
			k := keepAsWritten(t, p, getApp+"periodSeconds: 3600", at)
			for i := range 13 {
				dials := int64(1)
				if i%6 == 0 {
					dials = 2
				}
				k.gives(health.ProbeSucceeded, dials)
				expectKeeping(t, p, 1)
				conn := *newest.Load()
				_, _ = io.WriteString(conn, farewell)
				_ = conn.Close()
				until(t, "the close is seen", func() bool { return p.Kept() == 0 })
				pass(10 * time.Second)
			}
			if len(k.changes) != changeBurst {
				t.Errorf("%d changes were reported, want %d", len(k.changes), changeBurst)
			}
		})
	}
}
