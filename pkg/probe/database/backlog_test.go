package database

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
)

// quietConn returns both ends of a connection.
func quietConn(t *testing.T) (near, far net.Conn) {
	t.Helper()
	near, far = net.Pipe()
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func (u *backlogs) held() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.sockets
}

func TestAServerThatNeverAnswersGetsFewConnections(t *testing.T) {
	for _, c := range []struct {
		finding     dial.Finding
		span        time.Duration
		first, most int
	}{{dial.Passed("delayed"), 2 * time.Hour, 1, 9}, {dial.Failed(health.Timeout, ""), time.Hour, 3, 18}} {
		faketime.Test(t, func(t *testing.T) {
			var b backlogs
			for start := time.Now(); time.Since(start) < c.span; time.Sleep(time.Second) {
				if f, waiting := b.standing(dial.ServerKey{}, health.DefaultRules()); !waiting {
					conn, _ := quietConn(t)
					b.add(dial.ServerKey{}, conn, c.finding)
				} else if f != c.finding {
					t.Fatalf("got %+v", f)
				}
				if time.Since(start) == 20*time.Second && b.held() != c.first {
					t.Errorf("%s: %d connections at first, want %d", c.finding.Outcome, b.held(), c.first)
				}
			}
			if b.held() != c.most {
				t.Errorf("%s: %d connections in %s, want %d", c.finding.Outcome, b.held(), c.span, c.most)
			}
			time.Sleep(dial.ForgetAfter)
			if b.held() != 0 {
				t.Errorf("%s: %d connections are held to a server that is no longer probed", c.finding.Outcome, b.held())
			}
		})
	}
}

func TestAnAnswerOrAHangUpEndsTheWait(t *testing.T) {
	for _, end := range []func(net.Conn){func(c net.Conn) { _ = c.Close() }, func(c net.Conn) { _, _ = io.WriteString(c, "x") }} {
		var b backlogs
		near, far := quietConn(t)
		b.add(dial.ServerKey{}, near, dial.Passed("delayed"))
		end(far)
		for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			if _, waiting := b.standing(dial.ServerKey{}, health.DefaultRules()); !waiting {
				break
			}
		}
		if b.held() != 0 {
			t.Error("the socket is still held")
		}
	}
}
