package probe

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"go.uber.org/atomic"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/internal/sockets"
)

func TestASlowLookUpIsSharedAndTakesNoneOfTheTimeout(t *testing.T) {
	t.Parallel()
	var queries atomic.Int64
	p := New(Options{Policy: loopback(), Resolver: serveDNSWith(t, func(query []byte) []byte {
		queries.Inc()
		time.Sleep(1100 * time.Millisecond)
		return zone{"app.test.": "127.0.0.1"}.answer(query)
	})})
	check := getAt(t, "app.test.", serveHTTP(t, anyPort, ok).Port(), "timeoutSeconds: 1\n")
	var running sync.WaitGroup
	for range 5 {
		running.Go(func() { expect(t, p.Probe(t.Context(), check), health.ProbeSucceeded, "") })
	}
	running.Wait()
	// One for each family, and as many again if the machine was slow enough for them to be asked apart.
	first := queries.Load()
	expect(t, p.Probe(t.Context(), check), health.ProbeSucceeded, "")
	if first > 4 || queries.Load() != first {
		t.Errorf("five attempts sent %d queries, and a sixth %d more", first, queries.Load()-first)
	}
}

func TestOneFamilysAnswerStandsWhenTheOtherIsSilent(t *testing.T) {
	t.Parallel()
	p := New(Options{Policy: loopback(), Resolver: serveDNSWith(t, func(query []byte) []byte {
		var m dnsmessage.Message
		if m.Unpack(query) != nil || m.Questions[0].Type == dnsmessage.TypeAAAA {
			return nil
		}
		return zone{"app.test.": "127.0.0.1"}.answer(query)
	})})
	expect(t, p.Probe(t.Context(), getAt(t, "app.test.", serveHTTP(t, anyPort, ok).Port(), patient)), health.ProbeSucceeded, "")
	age(p, 30*time.Second)
	expect(t, p.Probe(t.Context(), getAt(t, "app.test.", closedPort(t).Port(), patient)), health.ConnectionRefused, "")
}

func TestAnOldAnswerNeverCountsAgainstATarget(t *testing.T) {
	t.Parallel()
	var record atomic.String
	p := New(Options{Policy: loopback(), Resolver: serveDNSWith(t, func(query []byte) []byte { return zone{"app.test.": record.Load()}.answer(query) })})
	check := getAt(t, "app.test.", serveHTTP(t, "127.0.9.2:0", ok).Port(), patient)
	for _, step := range []struct {
		record string
		after  time.Duration
		reason health.Reason
	}{
		{"127.0.9.1", time.Second, health.ConnectionRefused},
		// A failing target whose record goes and returns stays failing.
		{"", time.Second, health.DNSError},
		{"127.0.9.1", time.Second, health.ConnectionRefused},
		{"127.0.9.2", time.Second, health.ProbeSucceeded},
		{"", 30 * time.Second, health.ProbeSucceeded},
		{"", 0, health.DNSError},
	} {
		record.Store(step.record)
		expect(t, p.Probe(t.Context(), check), step.reason, "")
		age(p, step.after)
	}
}

func TestAnAddressThatGotNoSocketInTimeProvesNothing(t *testing.T) {
	t.Parallel()
	p := New(Options{Policy: loopback(), Resolver: serveDNS(t, zone{"app.test.": "127.0.0.1 127.0.0.2 127.0.0.3"})})
	p.Dial = func(ctx context.Context, to netip.AddrPort, deadline time.Time, _ []byte) (net.Conn, error) {
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		if conn, _ := net.Pipe(); to.Addr().As4()[3] == 3 && ctx.Err() == nil {
			return conn, nil
		}
		<-ctx.Done()
		return nil, ctx.Err()
	}
	check := mustBind(t, "timeoutSeconds: 2\ntcpSocket: {port: 1}", Endpoint{Address: "app.test."})
	expect(t, p.Probe(sockets.WithLimit(t.Context(), func(int) bool { return true }), check), health.ProbeSucceeded, "")
	expect(t, p.Probe(sockets.WithLimit(t.Context(), func(int) bool { return false }), check), health.ProberOverloaded, "short of sockets")
}
