package probe

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/health"
)

const connectApp = patient + "tcpSocket: {port: app}\n"

func TestAConnectPassesWhateverTheServerDoesNext(t *testing.T) {
	eachDialer(t, func(t *testing.T, p *Prober) {
		resets := func(conn net.Conn) { _ = conn.(*net.TCPConn).SetLinger(0) }
		for _, server := range []func(net.Conn){silent, says(secret), func(net.Conn) {}, resets} {
			check := aim(t, connectApp, serveTCP(t, anyPort, server))
			for range 20 {
				expect(t, p.Probe(t.Context(), check), health.ProbeSucceeded, "TCP connect to")
			}
		}
		expect(t, p.Probe(t.Context(), aim(t, connectApp, closedPort(t))), health.ConnectionRefused, "")
	})
}

func TestSendAndExpectSeesThroughAProxyWithNoBackend(t *testing.T) {
	const exchange = patient + `tcpSocket: {port: app, send: "ruok\n", expect: imok}`
	eachDialer(t, func(t *testing.T, p *Prober) {
		app := serveTCP(t, anyPort, func(conn net.Conn) {
			if line, _ := bufio.NewReader(conn).ReadString('\n'); line == "ruok\n" {
				_, _ = io.WriteString(conn, "im")
				time.Sleep(10 * time.Millisecond)
				says("ok")(conn)
			}
		})
		expect(t, p.Probe(t.Context(), aim(t, exchange, app)), health.ProbeSucceeded, "")
		expect(t, p.Probe(t.Context(), aim(t, connectApp+"expect: {body: 220}", serveTCP(t, anyPort, says("220 mail\r\n")))), health.ProbeSucceeded, "")

		proxy := serveTCP(t, anyPort, func(net.Conn) {})
		expect(t, p.Probe(t.Context(), aim(t, connectApp, proxy)), health.ProbeSucceeded, "")
		messages := map[string]bool{}
		for range 20 {
			result := p.Probe(t.Context(), aim(t, exchange, proxy))
			expect(t, result, health.BadResponse, "")
			messages[result.Message] = true
		}
		if len(messages) != 1 {
			t.Errorf("one state of affairs gave several messages: %v", messages)
		}
	})
}

func TestEveryPortMustAccept(t *testing.T) {
	eachDialer(t, func(t *testing.T, p *Prober) {
		connect := func(servers ...netip.AddrPort) health.Result {
			var ports []uint32
			for _, server := range servers {
				ports = append(ports, uint32(server.Port()))
			}
			spec, err := Connect(ports...)
			must(t, err)
			spec.Timing.Timeout = time.Minute
			check, err := spec.Bind(Endpoint{Address: "127.0.0.1"})
			must(t, err)
			return p.Probe(t.Context(), check)
		}
		one, two, down := serveTCP(t, anyPort, silent), serveTCP(t, anyPort, silent), closedPort(t)
		expect(t, connect(one, two), health.ProbeSucceeded, "")
		expect(t, connect(one, down, two), health.ConnectionRefused, fmt.Sprintf("port %d: connection refused", down.Port()))
	})
}

func TestARefusedAddressSeesNothing(t *testing.T) {
	var contacted atomic.Bool
	server := serveTCP(t, anyPort, func(net.Conn) { contacted.Store(true) })
	resolver := serveDNS(t, zone{"app.test.": "127.0.0.1"})
	for _, policy := range []Policy{{}, {Allow: prefixes("127.0.0.2/32")}, {Allow: loopback().Allow, Deny: prefixes("127.0.0.1/32")}} {
		p := New(Options{Policy: policy, Resolver: resolver})
		for _, method := range []string{"httpGet", "tcpSocket", "grpc", "postgres", "mysql", "redis"} {
			for _, host := range []string{"127.0.0.1", "::ffff:127.0.0.1", "app.test."} {
				expect(t, p.Probe(t.Context(), aim(t, patient+method+": {port: app, host: '"+host+"'}", server)), health.AddressNotAllowed, "-cidr")
			}
		}
	}
	if contacted.Load() {
		t.Error("the server was contacted")
	}
}

func TestALocalCheckReachesItsOwnHostOnEitherFamily(t *testing.T) {
	for _, address := range []string{anyPort, "[::1]:0"} {
		server := serveHTTP(t, address, ok)
		check := mustBind(t, getApp, Endpoint{Local: true, Ports: map[string]uint32{"app": uint32(server.Port())}})
		expect(t, New(Options{}).Probe(t.Context(), check), health.ProbeSucceeded, "http://localhost:")
	}
}

func TestOnlyTheTargetsOwnErrorsCountAgainstIt(t *testing.T) {
	for errno, want := range map[syscall.Errno]health.Reason{
		syscall.EMFILE:        health.ProberOverloaded,
		syscall.ENFILE:        health.ProberOverloaded,
		syscall.EADDRNOTAVAIL: health.ProberOverloaded,
		syscall.ENOBUFS:       health.ProberOverloaded,
		syscall.ENOMEM:        health.ProberOverloaded,
		syscall.EHOSTUNREACH:  health.Unreachable,
		syscall.ENETUNREACH:   health.Unreachable,
		syscall.EACCES:        health.Unreachable,
		syscall.ETIMEDOUT:     health.Timeout,
	} {
		expect(t, failingWith(New(Options{}), errno).Probe(t.Context(), mustBind(t, "tcp://:1", entry())), want, "")
	}
}

func TestNoRouteToAnIPv6TargetCountsOnlyWhereTheProberHasIPv6(t *testing.T) {
	for own, want := range map[string]health.Reason{
		"::1":         health.AddressNotAllowed,
		"fe80::1":     health.AddressNotAllowed,
		"192.0.2.1":   health.AddressNotAllowed,
		"fd00::1":     health.Unreachable,
		"2001:db8::1": health.Unreachable,
	} {
		p := failingWith(New(Options{}), syscall.ENETUNREACH)
		p.OwnAddresses = func() ([]net.Addr, error) { return []net.Addr{&net.IPNet{IP: net.ParseIP(own)}}, nil }
		expect(t, p.Probe(t.Context(), mustBind(t, "tcp://[2001:db8::2]:1", entry())), want, "")
	}
}
