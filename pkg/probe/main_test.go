package probe

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"

	"go.uber.org/goleak"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/socket"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patient is a timeout for probes that should not meet theirs, however busy the machine.
const patient = "timeoutSeconds: 30\n"

func prefixes(ranges ...string) []netip.Prefix {
	var parsed []netip.Prefix
	for _, r := range ranges {
		parsed = append(parsed, netip.MustParsePrefix(r))
	}
	return parsed
}

func loopback() Policy { return Policy{Allow: prefixes("127.0.0.0/8", "::1/128")} }

// eachDialer runs a test once on the fast sockets and once on the standard library's.
func eachDialer(t *testing.T, test func(t *testing.T, p *Prober)) {
	t.Helper()
	t.Parallel()
	for name, dial := range map[string]socket.DialFunc{"fast": socket.New(), "portable": socket.DialPortable} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := New(Options{Policy: loopback()})
			p.Dial = dial
			test(t, p)
		})
	}
}

func mustParse(t testing.TB, text string) *Spec {
	t.Helper()
	spec, err := Parse(text)
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return spec
}

func mustBind(t testing.TB, text string, at Endpoint) *Check {
	t.Helper()
	check, err := mustParse(t, text).Bind(at)
	if err != nil {
		t.Fatalf("Bind(%q): %v", text, err)
	}
	return check
}

// aim binds a probe to a server, whose port it may call "app".
func aim(t testing.TB, text string, server netip.AddrPort) *Check {
	t.Helper()
	return mustBind(t, text, Endpoint{Address: server.Addr().String(), Ports: map[string]uint32{"app": uint32(server.Port())}, Namespace: "shop"})
}

// expect checks a result's reason and text, and what must hold for every result.
func expect(t *testing.T, got health.Result, reason health.Reason, text string) {
	t.Helper()
	outcome := health.Failed
	switch {
	case reason == health.ProbeSucceeded:
		outcome = health.Passed
	case reason == health.ProberOverloaded:
		outcome = health.Void
	case reason.IsHold():
		outcome = health.Barred
	}
	if got.Outcome != outcome || got.Reason != reason || !strings.Contains(got.Message, text) {
		t.Errorf("got %s, %s, %q; want %s, %s, with %q", got.Outcome, got.Reason, got.Message, outcome, reason, text)
	}
	if unheard := reason == health.Unreachable || reason == health.DNSError || strings.Contains(got.Message, "no connection within"); (got.Fault == health.Silence) != unheard {
		t.Errorf("the fault is %d for %s, %q", got.Fault, got.Reason, got.Message)
	}
	if got.Start.IsZero() || len(got.Message) > 256 || strings.ContainsFunc(got.Message, unicode.IsControl) || strings.Contains(got.Message, secret) {
		t.Errorf("the result is untimed, or its message is long or leaks: %+v", got)
	}
}

// secret is what test servers send and test probes hold, and no message may show.
const secret = "s3cret"

func listen(t testing.TB, address string) (net.Listener, netip.AddrPort) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		missing(t, fmt.Sprintf("the loopback address %s (%v)", address, err))
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener, netip.MustParseAddrPort(listener.Addr().String())
}

// serveTCP hands each connection to handle, and closes it afterwards or when the test ends.
func serveTCP(t testing.TB, address string, handle func(net.Conn)) netip.AddrPort {
	t.Helper()
	listener, at := listen(t, address)
	var (
		running sync.WaitGroup
		open    sync.Map
	)
	accepting := make(chan struct{})
	go func() {
		defer close(accepting)
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			open.Store(conn, conn)
			running.Go(func() {
				handle(conn)
				_ = conn.Close()
				open.Delete(conn)
			})
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-accepting
		for conn := range open.Range {
			_ = conn.(net.Conn).Close()
		}
		running.Wait()
	})
	return at
}

func serveHTTP(t testing.TB, address string, handler http.HandlerFunc) netip.AddrPort {
	t.Helper()
	listener, at := listen(t, address)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return at
}

const anyPort = "127.0.0.1:0"

func ok(http.ResponseWriter, *http.Request) {}

// silent accepts and says nothing until the peer hangs up.
func silent(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// says sends text and then waits for the peer to hang up.
func says(text string) func(net.Conn) {
	return func(conn net.Conn) {
		_, _ = io.WriteString(conn, text)
		silent(conn)
	}
}

// closedPort returns a port that refuses connections. It is the near end of a
// connection that stays open, so no other test can come to listen on it.
func closedPort(t *testing.T) netip.AddrPort {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", serveTCP(t, anyPort, silent).String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return netip.MustParseAddrPort(conn.LocalAddr().String())
}

// missing skips a test that lacks something, except in CI.
func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// age makes the DNS answers and kept connections of a Prober older.
func age(p *Prober, by time.Duration) {
	before := p.Clock
	p.Clock = func() time.Time { return before().Add(by) }
}

// failingWith has every connect of a Prober end in err.
func failingWith(p *Prober, err error) *Prober {
	p.Dial = func(context.Context, netip.AddrPort, time.Time, []byte) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Err: err}
	}
	return p
}
