package probe

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestThePolicyRefusesWithItsReason(t *testing.T) {
	everything := Policy{Allow: prefixes("0.0.0.0/0", "::/0")}
	for _, c := range []struct {
		policy    Policy
		addresses string
		want      string // empty means permitted
	}{
		{Policy{}, "10.0.0.1 192.0.2.1 100.100.100.201 fd00::1 2001:db8::1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1", ""},
		{Policy{}, "127.0.0.1 127.9.9.9 ::1 ::1%lo ::ffff:127.0.0.1 ::127.0.0.1 ::ffff:0:127.0.0.1 64:ff9b::127.0.0.1 2002:7f00:1::", "loopback"},
		{Policy{}, "169.254.1.1 fe80::1 fe80::1%eth0", "link-local"},
		{everything, "0.0.0.0 0.1.2.3 :: ::ffff:0.0.0.0", "unspecified"},
		{everything, "224.0.0.1 ff02::1 255.255.255.255", "multicast"},
		{everything, "169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe fd00:ec2::254 100.100.100.200 168.63.129.16", "metadata"},
		{Policy{}, "169.254.169.254 fd00:ec2::254 fd20:ce::254 100.100.100.200 168.63.129.16 192.0.0.192", "metadata"},
		{everything, "127.0.0.1 ::1 169.254.1.1 10.0.0.1", ""},
		{Policy{Allow: prefixes("100.100.100.200/32")}, "100.100.100.200", ""},
		{Policy{Allow: prefixes("10.0.0.0/8")}, "192.0.2.1 127.0.0.1 fd00::1", "--allow-cidr"},
		{Policy{Allow: prefixes("::ffff:10.0.0.0/104")}, "10.0.0.1", ""},
		{Policy{Allow: prefixes("10.0.0.1/32"), Deny: prefixes("10.0.0.0/8")}, "10.0.0.1 ::ffff:10.0.0.1", "--deny-cidr"},
		{Policy{Deny: prefixes("10.0.0.0/8", "fd00::/8")}, "64:ff9b::10.0.0.1 fd00::1%eth0", "--deny-cidr"},
	} {
		for address := range strings.FieldsSeq(c.addresses) {
			err := c.policy.Permit("shop", netip.MustParseAddr(address))
			if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
				t.Errorf("%+v on %s: got %v, want %q", c.policy, address, err, c.want)
			}
		}
	}
	if everything.Permit("shop", netip.Addr{}) == nil {
		t.Error("the zero address is permitted")
	}
}

func TestDenyWinsOverAllowInEverySpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ip := netip.AddrFrom4([4]byte(rapid.SliceOfN(rapid.Byte(), 4, 4).Draw(t, "address")))
		policy := Policy{
			Allow: append(prefixes("::/0"), netip.PrefixFrom(ip, rapid.IntRange(0, 32).Draw(t, "allowed"))),
			Deny:  []netip.Prefix{netip.PrefixFrom(ip, rapid.IntRange(0, 32).Draw(t, "denied"))},
		}
		for _, prefix := range []string{"", "::ffff:", "64:ff9b::"} {
			if policy.Permit("shop", netip.MustParseAddr(prefix+ip.String())) == nil {
				t.Fatalf("%s%s is permitted by %+v", prefix, ip, policy)
			}
		}
	})
}

func TestVetBarsWhatCanNeverRun(t *testing.T) {
	p := New(Options{TLSDir: "/etc/probe-tls", Policy: Policy{Deny: prefixes("127.0.0.9/32")}})
	local := Endpoint{Local: true}
	for _, c := range []struct {
		text   string
		at     Endpoint
		reason health.Reason // empty means that it may run
	}{
		{"tcp://:1", entry(), ""},
		{"tcp://name.invalid:1", entry(), ""},
		{"tcp://127.0.0.1:1", entry(), health.AddressNotAllowed},
		{"tcp://127.0.0.1:1", local, ""},
		{"tcp://127.0.0.9:1", local, health.AddressNotAllowed},
		{"{redis: {}, tls: {caFile: not-there-yet.pem}}", entry(), ""},
		{"{redis: {}, tls: {caFile: /etc/probe-tls/ca.pem}}", entry(), ""},
		{"{redis: {}, tls: {caFile: ../ca.pem}}", entry(), health.InvalidProbe},
		{"{redis: {}, tls: {certFile: a, keyFile: /etc/probe-tls-other/key.pem}}", entry(), health.InvalidProbe},
		{"{redis: {}, tls: {caFile: /etc/ca.pem}}", local, ""},
	} {
		result, runs := p.Vet(mustBind(t, c.text, c.at))
		if runs != (c.reason == "") {
			t.Errorf("%q: got %v, %+v", c.text, runs, result)
		} else if !runs {
			expect(t, result, c.reason, "")
		}
	}
	result, _ := New(Options{}).Vet(mustBind(t, "{redis: {}, tls: {caFile: ca.pem}}", entry()))
	expect(t, result, health.InvalidProbe, "--probe-tls-dir is not set")
}

func TestAForeignAddressIsRefusedByWhateverWayItArrives(t *testing.T) {
	t.Parallel()
	foreign := serveHTTP(t, "127.0.0.2:0", ok)
	redirecting := serveHTTP(t, anyPort, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+foreign.String(), http.StatusFound)
	})
	policy := Policy{Allow: prefixes("127.0.0.0/8", "::/0"), Foreign: func(namespace string, addr netip.Addr) bool {
		return addr == foreign.Addr() && namespace != "pay"
	}}
	p := New(Options{Policy: policy, Resolver: serveDNS(t, zone{"pay.test.": "127.0.0.2"})})
	get := func(port uint16, fields string) string { return fmt.Sprintf("httpGet: {port: %d, %s}", port, fields) }
	plain, withHost := get(foreign.Port(), ""), get(foreign.Port(), "host: 127.0.0.2")
	for _, c := range []struct {
		probe  string
		at     Endpoint
		reason health.Reason
	}{
		{plain, Endpoint{Address: "127.0.0.2"}, health.AddressNotAllowed},
		{plain, Endpoint{Address: "::ffff:127.0.0.2"}, health.AddressNotAllowed},
		{plain, Endpoint{Address: "pay.test."}, health.AddressNotAllowed},
		{withHost, Endpoint{Address: "127.0.0.1"}, health.AddressNotAllowed},
		{withHost, Endpoint{Address: "127.0.0.1", Own: true}, health.AddressNotAllowed},
		{"all: [" + get(redirecting.Port(), "method: HEAD") + ", " + withHost + "]", Endpoint{Address: "127.0.0.1", Own: true}, health.AddressNotAllowed},
		{get(redirecting.Port(), ""), Endpoint{Address: "127.0.0.1"}, health.AddressNotAllowed},
		{plain, Endpoint{Address: "127.0.0.2", Own: true}, health.ProbeSucceeded},
		{"all: [" + plain + ", " + plain + "]", Endpoint{Address: "pay.test.", Namespace: "pay"}, health.ProbeSucceeded},
	} {
		c.at.Namespace = cmp.Or(c.at.Namespace, "shop")
		expect(t, p.Probe(t.Context(), mustBind(t, patient+c.probe, c.at)), c.reason, "")
	}
	if policy.Permit("shop", netip.MustParseAddr("64:ff9b::127.0.0.2")) == nil {
		t.Error("a translator would reach it")
	}
	policy.AllowForeign = prefixes("127.0.0.2/32")
	must(t, policy.Permit("shop", foreign.Addr()))
}
