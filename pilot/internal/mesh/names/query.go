// Package names follows the addresses of DNS and SRV names. It keeps the last addresses
// when the resolver fails or answers with nothing, and lets an address linger after it has
// left the answers, since many names rotate theirs.
package names

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pilot-status/pilot-status/pkg/probe/dial"
)

// maxAddresses is the most addresses that one name may have.
const maxAddresses = 64

// Errors of a look-up. Their texts are stable, as they are stored in conditions.
var (
	ErrNoAddress = dial.ErrNoAddress
	errResolver  = errors.New("the DNS resolver did not answer, or answered with an error")
	ErrTooMany   = fmt.Errorf("the name has more than the limit of %d addresses", maxAddresses)
)

// Query is a name to look up.
type Query struct {
	Name string
	SRV  bool
}

// Address is one address of a name.
type Address struct {
	IP netip.Addr
	// Port and Weight come from an SRV record, whose addresses share its weight.
	Port, Weight uint16
	// Host is the name that has IP as an address: the query's, or an SRV record's target.
	Host string
}

func (a Address) addrPort() netip.AddrPort { return netip.AddrPortFrom(a.IP, a.Port) }

func compare(a, b Address) int {
	return cmp.Or(a.addrPort().Compare(b.addrPort()), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Weight, b.Weight))
}

// Parse reads dns://NAME or srv://NAME.
func Parse(text string) (Query, error) {
	text = strings.TrimSpace(text)
	scheme, name, _ := strings.Cut(strings.ToLower(text), "://")
	q := Query{Name: strings.Trim(name, "/"), SRV: scheme == "srv"} // gRPC's form has three slashes.
	_, notIP := netip.ParseAddr(q.Name)
	switch {
	case scheme != "dns" && !q.SRV || q.Name == "":
		return Query{}, fmt.Errorf("%.80q is not dns://NAME or srv://NAME", text)
	case notIP == nil:
		return Query{}, fmt.Errorf("%s is an address, not a name: write a WorkloadEntry for it", q.Name)
	case strings.ContainsAny(q.Name, ":/?"):
		return Query{}, fmt.Errorf("%.80q has more than a name: ports go in spec.template.ports, and a path in the probe", text)
	case len(validation.IsDNS1123Subdomain(strings.ReplaceAll(strings.TrimSuffix(q.Name, "."), "_", "x"))) > 0:
		return Query{}, fmt.Errorf("%.80q is not one DNS name", q.Name)
	}
	return q, nil
}

func (q Query) String() string {
	if q.SRV {
		return "srv://" + q.Name
	}
	return "dns://" + q.Name
}

// lookUp returns at least one address, or one of the errors above.
func (q Query) lookUp(ctx context.Context, resolver Resolver) ([]Address, error) {
	records := []*net.SRV{{Target: q.Name}}
	if q.SRV {
		var err error
		records, err = resolver.Records(ctx, q.Name)
		if err != nil {
			return nil, err
		}
		// The other priorities are backups, which must get no traffic while these are listed.
		first := slices.MinFunc(records, func(a, b *net.SRV) int { return cmp.Compare(a.Priority, b.Priority) }).Priority
		records = slices.DeleteFunc(slices.Clone(records), func(r *net.SRV) bool { return r.Priority != first || r.Target == "." })
	}
	if len(records) > maxAddresses {
		return nil, ErrTooMany
	}
	var addresses []Address
	for _, record := range records {
		ips, err := lookUpHost(ctx, resolver, record.Target)
		if errors.Is(err, errResolver) {
			return nil, err
		}
		for _, ip := range ips {
			addresses = append(addresses, Address{ip.Unmap(), record.Port, share(record.Weight, len(ips)), strings.ToLower(strings.TrimSuffix(record.Target, "."))})
		}
	}
	slices.SortFunc(addresses, compare)
	addresses = slices.CompactFunc(addresses, func(a, b Address) bool { return a.addrPort() == b.addrPort() })
	switch {
	case len(addresses) == 0:
		return nil, ErrNoAddress
	case len(addresses) > maxAddresses:
		return nil, ErrTooMany
	}
	return addresses, nil
}

// lookUpHost takes IPv6 addresses only of a host that has no others. Otherwise each
// server would count twice, and clients without IPv6 would be sent to half of them in vain.
func lookUpHost(ctx context.Context, resolver Resolver, host string) ([]netip.Addr, error) {
	ips, err := resolver.IPs(ctx, "ip4", host)
	if errors.Is(err, ErrNoAddress) {
		return resolver.IPs(ctx, "ip6", host)
	}
	return ips, err
}

// share returns the part of a record's weight that each of its addresses gets. It is never rounded to none.
func share(weight uint16, addresses int) uint16 {
	if weight == 0 {
		return 0
	}
	return uint16(max(1, math.Round(float64(weight)/float64(addresses))))
}
