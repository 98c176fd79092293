package probe

import (
	"context"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// ending is one way in which a connect can end.
type ending struct {
	err    error
	reason health.Reason
}

func endings() (passes, overloaded, barred, unheard, refused ending) {
	return ending{nil, health.ProbeSucceeded}, ending{syscall.EMFILE, health.ProberOverloaded}, ending{syscall.EAFNOSUPPORT, health.AddressNotAllowed},
		ending{syscall.ETIMEDOUT, health.Timeout}, ending{syscall.ECONNREFUSED, health.ConnectionRefused}
}

// eachPair probes with two connects that end in every pair of ways, and expects the later way to win.
func eachPair(t *testing.T, p *Prober, check *Check, first netip.AddrPort, order ...ending) {
	t.Helper()
	for i, one := range order {
		for j, other := range order {
			p.Dial = func(_ context.Context, to netip.AddrPort, _ time.Time, _ []byte) (net.Conn, error) {
				conn, _ := net.Pipe()
				if to == first {
					return conn, one.err
				}
				return conn, other.err
			}
			expect(t, p.Probe(t.Context(), check), order[max(i, j)].reason, "")
		}
	}
}

func TestSeveralPortsPassOnlyIfEachWasTriedAndPassed(t *testing.T) {
	spec, err := Connect(80, 81)
	must(t, err)
	check, err := spec.Bind(Endpoint{Address: "::1"})
	must(t, err)
	passes, overloaded, barred, unheard, refused := endings()
	eachPair(t, New(Options{Policy: loopback()}), check, netip.MustParseAddrPort("[::1]:80"), passes, overloaded, barred, unheard, refused)
}

func TestSeveralAddressesFailOnlyIfEachThatCanBeUsedFailed(t *testing.T) {
	p := New(Options{Policy: loopback(), Resolver: serveDNS(t, zone{"app.test.": "127.0.0.1 127.0.0.2"})})
	passes, overloaded, _, unheard, refused := endings()
	check := mustBind(t, patient+"tcpSocket: {port: 80}", Endpoint{Address: "app.test."})
	eachPair(t, p, check, netip.MustParseAddrPort("127.0.0.1:80"), refused, unheard, overloaded, passes)
}

func TestADualStackNameIsJudgedByIPv4WhereTheProberHasNoIPv6(t *testing.T) {
	p := New(Options{Policy: loopback(), Resolver: serveDNS(t, zone{"app.test.": "127.0.0.1 ::1"})})
	p.Dial = func(_ context.Context, to netip.AddrPort, _ time.Time, _ []byte) (net.Conn, error) {
		if to.Addr().Is6() {
			return nil, syscall.EAFNOSUPPORT
		}
		return nil, syscall.ECONNREFUSED
	}
	spec, err := Connect(80, 81)
	must(t, err)
	spec.Timing.Timeout = time.Minute
	check, err := spec.Bind(Endpoint{Address: "app.test."})
	must(t, err)
	expect(t, p.Probe(t.Context(), check), health.ConnectionRefused, "port 80")
}

func TestAListPassesOnlyIfEachCheckWasTriedAndPassed(t *testing.T) {
	check := mustBind(t, patient+"all: [tcpSocket: {port: 80}, tcpSocket: {port: 81}]", Endpoint{Address: "::1"})
	passes, overloaded, barred, unheard, refused := endings()
	eachPair(t, New(Options{Policy: loopback()}), check, netip.MustParseAddrPort("[::1]:80"), passes, overloaded, barred, unheard, refused)
}

func TestAListNamesTheCheckThatFailed(t *testing.T) {
	p, web, cache := New(Options{Policy: loopback()}), serveHTTP(t, anyPort, ok), serveTCP(t, anyPort, says("+PONG\r\n"))
	at := Endpoint{Address: "127.0.0.1", Ports: map[string]uint32{"web": uint32(web.Port()), "cache": uint32(cache.Port())}}
	for list, want := range map[string]struct {
		reason health.Reason
		text   string
	}{
		"httpGet: {port: web}, redis: {port: cache}":                          {health.ProbeSucceeded, "/ and 1 more check succeeded"},
		"redis: {port: cache}, {httpGet: {port: web}, expect: {status: 204}}": {health.BadStatus, "check 2 (GET http://" + web.String() + "/): status 200"},
		"httpGet: {port: cache}, httpGet: {port: web}, redis: {port: cache}":  {health.BadResponse, "and 2 more checks: check 1: the reply is not HTTP"},
	} {
		expect(t, p.Probe(t.Context(), mustBind(t, patient+"all: ["+list+"]", at)), want.reason, want.text)
	}
	p.Policy.Deny = prefixes("127.0.0.2/32")
	result, _ := p.Vet(mustBind(t, "all: [redis: {}, redis: {host: 127.0.0.2}]", at))
	expect(t, result, health.AddressNotAllowed, "check 2")
}
