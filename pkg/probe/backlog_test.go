package probe

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// quietConn returns both ends of a connection.
func quietConn(t *testing.T) (near, far net.Conn) {
	t.Helper()
	listener, at := listen(t, anyPort)
	near, err := net.Dial("tcp", at.String())
	must(t, err)
	far, err = listener.Accept()
	must(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestAServerThatNeverAnswersGetsFewConnections(t *testing.T) {
	for _, c := range []struct {
		finding     finding
		span        time.Duration
		first, most int
	}{{passed("delayed"), 2 * time.Hour, 1, 9}, {failed(health.Timeout, ""), time.Hour, 3, 18}} {
		faketime.Test(t, func(t *testing.T) {
			var b backlogs
			for start := time.Now(); time.Since(start) < c.span; time.Sleep(time.Second) {
				if f, waiting := b.standing(visit{}, health.DefaultRules()); !waiting {
					conn, _ := quietConn(t)
					b.add(visit{}, conn, c.finding)
				} else if f != c.finding {
					t.Fatalf("got %+v", f)
				}
				if time.Since(start) == 20*time.Second && b.sockets != c.first {
					t.Errorf("%s: %d connections at first, want %d", c.finding.outcome, b.sockets, c.first)
				}
			}
			if b.sockets != c.most {
				t.Errorf("%s: %d connections in %s, want %d", c.finding.outcome, b.sockets, c.span, c.most)
			}
		})
	}
}

func TestAnAnswerOrAHangUpEndsTheWait(t *testing.T) {
	for _, end := range []func(net.Conn){func(c net.Conn) { _ = c.Close() }, func(c net.Conn) { _, _ = io.WriteString(c, "x") }} {
		var b backlogs
		near, far := quietConn(t)
		b.add(visit{}, near, passed("delayed"))
		end(far)
		eventually(t, "the wait ends", func() bool {
			_, waiting := b.standing(visit{}, health.DefaultRules())
			return !waiting
		})
		if b.sockets != 0 {
			t.Error("the socket is still held")
		}
	}
}
