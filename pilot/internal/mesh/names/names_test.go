package names

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

// zone answers from its maps. Its hosts are keyed by family and name, as in "ip4 a.test".
type zone struct {
	hosts   map[string]string
	records []*net.SRV
	broken  bool
}

func (z *zone) IPs(_ context.Context, network, host string) (ips []netip.Addr, err error) {
	for text := range strings.FieldsSeq(z.hosts[network+" "+host]) {
		ips = append(ips, netip.MustParseAddr(text))
	}
	if z.broken {
		return nil, errResolver
	}
	if len(ips) == 0 {
		return nil, ErrNoAddress
	}
	return ips, nil
}

func (z *zone) Records(context.Context, string) ([]*net.SRV, error) {
	return z.records, nil
}

func ips(s *Set) string {
	var all []string
	for _, a := range s.Addresses() {
		all = append(all, a.IP.String())
	}
	return strings.Join(all, " ")
}

func block(first, count int) string {
	var all []string
	for i := range count {
		all = append(all, fmt.Sprint("10.0.1.", first+i))
	}
	return strings.Join(all, " ")
}

func TestTroubleKeepsTheLastSetAndAnAddressLingers(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		refused := errors.New("refused")
		permit := func(ip netip.Addr) error {
			if ip.IsLoopback() {
				return refused
			}
			return nil
		}
		set := NewSet(Address{IP: netip.MustParseAddr("10.0.0.9")})
		for i, step := range []struct {
			after  time.Duration
			answer string
			broken bool
			want   string
			err    error
		}{
			{answer: "10.0.0.2 10.0.0.1", want: "10.0.0.1 10.0.0.2 10.0.0.9"},
			{after: linger + time.Second, answer: "10.0.0.1 10.0.0.2", want: "10.0.0.1 10.0.0.2"},
			{after: linger / 2, answer: "10.0.0.1", want: "10.0.0.1 10.0.0.2"},
			{after: time.Hour, broken: true, want: "10.0.0.1 10.0.0.2"},
			{after: time.Hour, broken: true, want: "10.0.0.1 10.0.0.2"},
			{after: time.Hour, broken: true, want: "10.0.0.1 10.0.0.2", err: errResolver},
			{want: "10.0.0.1 10.0.0.2", err: ErrNoAddress},
			{answer: block(0, maxAddresses+1), want: "10.0.0.1 10.0.0.2", err: ErrTooMany},
			{answer: "127.0.0.1", want: "10.0.0.1 10.0.0.2", err: refused},
			{answer: "127.0.0.1 10.0.0.3", want: "10.0.0.1 10.0.0.3", err: refused},
			{after: time.Second, answer: block(0, maxAddresses), want: block(0, maxAddresses)},
		} {
			time.Sleep(step.after)
			err := set.Refresh(t.Context(), &zone{hosts: map[string]string{"ip4 a.test": step.answer}, broken: step.broken}, Query{Name: "a.test"}, permit)
			if got := ips(set); got != step.want || !errors.Is(err, step.err) {
				t.Fatalf("step %d: got %q and %v, want %q and %v", i, got, err, step.want, step.err)
			}
		}
	})
}

func TestSRVRecordsOfTheFirstPriorityGiveAddressesWithPorts(t *testing.T) {
	set := NewSet()
	err := set.Refresh(t.Context(), &zone{
		hosts: map[string]string{"ip4 a.test.": "10.0.0.1", "ip6 a.test.": "fd00::1", "ip6 b.test.": "fd00::2", "ip4 backup.test.": "10.0.0.3"},
		records: []*net.SRV{
			{Target: "backup.test.", Port: 1, Priority: 2},
			{Target: "a.test.", Port: 1, Priority: 1, Weight: 5},
			{Target: "a.test.", Port: 2, Priority: 1},
			{Target: "b.test.", Port: 1, Priority: 1},
			{Target: "gone.test.", Port: 1, Priority: 1},
		},
	}, Query{Name: "_db._tcp.test", SRV: true}, nil)
	if got, want := fmt.Sprint(set.Addresses()), "[{10.0.0.1 1 5 a.test} {10.0.0.1 2 0 a.test} {fd00::2 1 0 b.test}]"; got != want || err != nil {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
}

func TestTheAddressesOfAnSRVTargetShareItsWeight(t *testing.T) {
	set := NewSet()
	err := set.Refresh(t.Context(), &zone{
		hosts:   map[string]string{"ip4 a.": "10.0.0.1 10.0.0.2", "ip4 b.": "10.0.0.3", "ip4 c.": "10.0.0.4 10.0.0.5 10.0.0.6"},
		records: []*net.SRV{{Target: "a.", Weight: 10}, {Target: "b.", Weight: 10}, {Target: "c.", Weight: 1}},
	}, Query{Name: "_db._tcp.test", SRV: true}, nil)
	var weights []uint16
	for _, address := range set.Addresses() {
		weights = append(weights, address.Weight)
	}
	if got := fmt.Sprint(weights); got != "[5 5 10 1 1 1]" || err != nil {
		t.Errorf("got %s and %v", got, err)
	}
}

// answering returns a resolver whose server gives each query the code that rcode returns.
func answering(rcode func() byte) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			message := make([]byte, 2, 512)
			_, _ = io.ReadFull(server, message)
			message = message[:2+int(message[1])]
			_, _ = io.ReadFull(server, message[2:])
			// The query comes back as a response, from a server that offers recursion.
			message[4] |= 0x80
			message[5] = 0x80 | rcode()
			_, _ = server.Write(message)
		}()
		return client, nil
	}}
}

func TestNoSuchNameIsBelievedOnlyFromAStrictLookUp(t *testing.T) {
	const serverFailure, noSuchName = 2, 3
	for later, want := range map[byte]error{serverFailure: errResolver, noSuchName: ErrNoAddress} {
		codes := make(chan byte, 1)
		codes <- noSuchName
		dns := DNS{answering(func() byte {
			select {
			case first := <-codes:
				return first
			default:
				return later
			}
		})}
		if err := NewSet().Refresh(t.Context(), dns, Query{Name: "_db._tcp.test.", SRV: true}, nil); !errors.Is(err, want) {
			t.Errorf("with the code %d the second time: got %v, want %v", later, err, want)
		}
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"\tDNS://Api.Test.\n": "dns://api.test.", "dns:///api.test/": "dns://api.test", "srv://_db._tcp.test": "srv://_db._tcp.test",
		"api.test": "is not dns://NAME", "https://api.test": "is not dns://NAME", "dns://": "is not dns://NAME", "dns://10.0.0.1": "an address",
		"dns://api.test:443": "spec.template.ports", "dns://10.0.0.53/api.test": "more than a name", "dns://*.test": "not one DNS name", "dns://a.test,b.test": "not one DNS name",
	} {
		query, err := Parse(text)
		if err == nil && query.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v and %v, want %q", text, query, err, want)
		}
	}
}
