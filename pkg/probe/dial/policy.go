package dial

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
)

// Policy says which addresses may be dialled. The zero value permits all but
// loopback, link-local, unspecified, multicast and cloud metadata addresses.
type Policy struct {
	// Allow, unless empty, lists the only ranges that are permitted, and may open
	// loopback and link-local ones. A metadata address must be listed on its own,
	// since ranges as common as 100.64.0.0/10 and fd00::/8 hold one.
	Allow []netip.Prefix
	// Deny wins over Allow.
	Deny []netip.Prefix
	// Foreign reports whether an address is a node's, or that of a Pod or Service outside
	// a namespace. Nil means that none is known to be. Allow does not open such addresses.
	Foreign func(namespace string, addr netip.Addr) bool
	// AllowForeign lists the ranges in which Foreign is not asked.
	AllowForeign []netip.Prefix
}

// Permit returns nil if addr may be dialled for a namespace, and otherwise the reason why not.
func (p Policy) Permit(namespace string, addr netip.Addr) error {
	if !addr.IsValid() {
		return errors.New("the address is not valid")
	}
	if why := cmp.Or(p.refusal(addr), p.foreignRefusal(namespace, addr)); why != "" {
		return fmt.Errorf("%s is %s", addr, why)
	}
	return nil
}

// refusal describes a refused address without naming it, and is empty for a permitted one.
func (p Policy) refusal(addr netip.Addr) string {
	addr = addr.WithZone("").Unmap()
	// A translator would deliver to the IPv4 address inside, so that one is judged too.
	inner := embeddedIPv4(addr)
	allowed, alone := match(p.Allow, addr)
	switch {
	case p.denies(addr) || p.denies(inner):
		return "in a range that --deny-cidr refuses"
	case inner.IsUnspecified() || (inner.Is4() && inner.As4()[0] == 0):
		// The kernel takes it for loopback, which would get round Deny.
		return "an unspecified address"
	case inner.IsMulticast() || inner == netip.AddrFrom4([4]byte{255, 255, 255, 255}):
		return "a multicast or broadcast address"
	case isMetadata(inner) && !alone:
		return "a cloud metadata address"
	case allowed:
		return ""
	case len(p.Allow) > 0:
		return "outside the ranges that --allow-cidr permits"
	case inner.IsLoopback():
		return "a loopback address, which only --allow-cidr can permit"
	case inner.IsLinkLocalUnicast():
		return "a link-local address, which only --allow-cidr can permit"
	default:
		return ""
	}
}

func (p Policy) foreignRefusal(namespace string, addr netip.Addr) string {
	if p.Foreign == nil {
		return ""
	}
	addr = addr.WithZone("").Unmap()
	inner := embeddedIPv4(addr)
	foreign := p.Foreign(namespace, addr) || inner != addr && p.Foreign(namespace, inner)
	if opened, _ := match(p.AllowForeign, addr); opened || !foreign {
		return ""
	}
	// It does not say whose, since the reader may have no right to know.
	return "a node's or another namespace's, which only --allow-cluster-addresses can permit"
}

func (p Policy) denies(addr netip.Addr) bool {
	denied, _ := match(p.Deny, addr)
	return denied
}

// match reports whether a range holds addr, and whether one holds nothing else.
func match(ranges []netip.Prefix, addr netip.Addr) (found, alone bool) {
	for _, r := range ranges {
		if r.Addr().Is4In6() && r.Bits() >= 96 {
			r = netip.PrefixFrom(r.Addr().Unmap(), r.Bits()-96)
		}
		if r.Contains(addr) {
			found = true
			alone = alone || r.IsSingleIP()
		}
	}
	return found, alone
}

// embeddedIPv4 returns the IPv4 address that addr stands for, or else addr.
func embeddedIPv4(addr netip.Addr) netip.Addr {
	if !addr.Is6() || addr.IsLoopback() {
		return addr
	}
	b := addr.As16()
	switch prefix := [12]byte(b[:12]); {
	case prefix == [12]byte{}, // IPv4-compatible
		prefix == [12]byte{8: 0xff, 9: 0xff},          // IPv4-translated
		prefix == [12]byte{0, 0x64, 0xff, 0x9b},       // NAT64
		prefix == [12]byte{0, 0x64, 0xff, 0x9b, 0, 1}: // NAT64, local use
		return netip.AddrFrom4([4]byte(b[12:]))
	case b[0] == 0x20 && b[1] == 0x02: // 6to4
		return netip.AddrFrom4([4]byte(b[2:6]))
	default:
		return addr
	}
}

func isMetadata(addr netip.Addr) bool {
	var buffer [len("ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff")]byte
	switch string(addr.AppendTo(buffer[:0])) {
	case "169.254.169.254", // most clouds
		"169.254.170.2", "169.254.170.23", "fd00:ec2::23", "fd00:ec2::254", // AWS
		"fd20:ce::254",                      // Google Cloud
		"168.63.129.16",                     // Azure
		"100.100.100.200",                   // Alibaba Cloud
		"192.0.0.192", "fd00:c1::a9fe:a9fe", // Oracle Cloud
		"169.254.0.23",                 // Tencent Cloud
		"169.254.42.42", "fd00:42::42", // Scaleway
		"fd00:a9fe:a9fe::1", // Akamai
		"fe80::a9fe:a9fe":   // OpenStack
		return true
	default:
		return false
	}
}
