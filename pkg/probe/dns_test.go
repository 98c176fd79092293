package probe

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// zone maps a name to its addresses, or to "SERVFAIL", "SERVFAIL for A" or "silence".
type zone map[string]string

// serveDNS returns a resolver that asks only a server on loopback.
func serveDNS(t *testing.T, z zone) *net.Resolver {
	t.Helper()
	return serveDNSWith(t, z.answer)
}

// serveDNSWith answers queries side by side. A nil reply is not sent.
func serveDNSWith(t *testing.T, answer func(query []byte) []byte) *net.Resolver {
	t.Helper()
	server, err := net.ListenPacket("udp", anyPort)
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	go func() {
		for {
			buffer := make([]byte, 1500)
			n, from, err := server.ReadFrom(buffer)
			if err != nil {
				return
			}
			go func() {
				if reply := answer(buffer[:n]); reply != nil {
					_, _ = server.WriteTo(reply, from)
				}
			}()
		}
	}()
	return resolverAt(t, server.LocalAddr().String())
}

func resolverAt(t *testing.T, address string) *net.Resolver {
	t.Helper()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		conn, err := net.Dial("udp", address)
		if err == nil {
			// A look-up that was given up on lingers until its own timeout.
			context.AfterFunc(t.Context(), func() { _ = conn.Close() })
		}
		return conn, err
	}}
}

func (z zone) answer(query []byte) []byte {
	var m dnsmessage.Message
	if m.Unpack(query) != nil {
		return nil
	}
	question := m.Questions[0]
	m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
	switch records := z[question.Name.String()]; records {
	case "silence":
		return nil
	case "":
		m.RCode = dnsmessage.RCodeNameError
	case "SERVFAIL":
		m.RCode = dnsmessage.RCodeServerFailure
	case "SERVFAIL for A":
		if question.Type == dnsmessage.TypeA {
			m.RCode = dnsmessage.RCodeServerFailure
		}
	default:
		header := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET}
		for record := range strings.FieldsSeq(records) {
			if ip := netip.MustParseAddr(record); ip.Is4() && question.Type == dnsmessage.TypeA {
				m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: ip.As4()}})
			} else if ip.Is6() && question.Type == dnsmessage.TypeAAAA {
				m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AAAAResource{AAAA: ip.As16()}})
			}
		}
	}
	reply, _ := m.Pack()
	return reply
}

func getAt(t *testing.T, name string, port uint16, fields string) *Check {
	t.Helper()
	return mustBind(t, fields+"httpGet: {port: app}", Endpoint{Address: name, Ports: map[string]uint32{"app": uint32(port)}})
}

func TestOnlyAnAnswerFromTheResolverCountsAgainstATarget(t *testing.T) {
	t.Parallel()
	server := serveHTTP(t, "[::1]:0", func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Host, "six.test.:") {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	p := New(Options{Policy: loopback(), Resolver: serveDNS(t, zone{
		"six.test.": "::1", "broken.test.": "SERVFAIL", "half.test.": "SERVFAIL for A", "slow.test.": "silence",
	})})
	for range 50 { // The two families' answers come in any order.
		expect(t, p.Probe(t.Context(), getAt(t, "half.test.", 1, patient)), health.ProberOverloaded, "answered with an error")
		age(p, time.Second)
	}
	expect(t, p.Probe(t.Context(), getAt(t, "six.test.", server.Port(), patient)), health.ProbeSucceeded, "six.test.")
	expect(t, p.Probe(t.Context(), getAt(t, "gone.test.", 1, patient)), health.DNSError, "has no address")
	expect(t, p.Probe(t.Context(), getAt(t, "broken.test.", 1, patient)), health.ProberOverloaded, "answered with an error")
	expect(t, p.Probe(t.Context(), getAt(t, "slow.test.", 1, "")), health.ProberOverloaded, "resolver did not answer")

	stopped, err := net.ListenPacket("udp", anyPort)
	must(t, err)
	must(t, stopped.Close())
	p = New(Options{Policy: loopback(), Resolver: resolverAt(t, stopped.LocalAddr().String())})
	expect(t, p.Probe(t.Context(), getAt(t, "six.test.", 1, "")), health.ProberOverloaded, "resolver did not answer")
}

func TestANamePassesIfOnePermittedAddressDoes(t *testing.T) {
	eachDialer(t, func(t *testing.T, plain *Prober) {
		port := serveTCP(t, "127.0.7.1:0", silent).Port()
		at := func(n int) string { return fmt.Sprintf("127.0.7.%d:%d", n, port) }
		serveHTTP(t, at(3), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
		serveHTTP(t, at(4), ok)
		serveHTTP(t, at(5), ok)
		p := New(Options{Policy: loopback(), Resolver: serveDNS(t, zone{
			"last.test.":  "127.0.7.1 127.0.7.2 127.0.7.3 127.0.7.4",
			"none.test.":  "127.0.7.2 127.0.7.3 127.0.7.5",
			"enon.test.":  "127.0.7.5 127.0.7.3 127.0.7.2",
			"mixed.test.": "127.0.7.5 127.0.7.4",
		})})
		p.Policy.Deny = prefixes("127.0.7.5/32")
		p.Dial = plain.Dial
		expect(t, p.Probe(t.Context(), getAt(t, "last.test.", port, patient)), health.ProbeSucceeded, "")
		expect(t, p.Probe(t.Context(), getAt(t, "mixed.test.", port, patient)), health.ProbeSucceeded, "")
		for _, name := range []string{"none.test.", "enon.test."} {
			expect(t, p.Probe(t.Context(), getAt(t, name, port, patient)), health.BadStatus, "status 503")
		}
	})
}

func TestANameOfSeveralAddressesShowsItsCertificate(t *testing.T) {
	t.Parallel()
	config := newAuthority(t).serverConfig(t, "a")
	server := serveTCP(t, "127.0.8.2:0", func(conn net.Conn) { answers(func(int) string { return noContent })(tls.Server(conn, config)) })
	p := New(Options{Policy: loopback(), Resolver: serveDNS(t, zone{"app.test.": "127.0.8.1 127.0.8.2"})})
	result := p.Probe(t.Context(), getAt(t, "app.test.", server.Port(), patient+"tls: true\n"))
	expect(t, result, health.ProbeSucceeded, "")
	if result.Certificate.Expires.IsZero() {
		t.Error("the result has no certificate")
	}
}

func TestANameHasTheClaimOfTheAddressThatPassesFirst(t *testing.T) {
	t.Parallel()
	port := serveHTTP(t, "127.0.9.1:0", func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/primary" {
			<-r.Context().Done()
		}
	}).Port()
	serveHTTP(t, fmt.Sprintf("127.0.9.2:%d", port), ok)
	p := New(Options{Policy: loopback(), Resolver: serveDNS(t, zone{"app.test.": "127.0.9.1 127.0.9.2"})})
	expectClaim(t, p, getAt(t, "app.test.", port, patient+"role: {primary: /primary}\n"), health.SoleWriter)
}
