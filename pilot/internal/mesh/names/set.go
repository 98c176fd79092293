package names

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// refresh is the least time between two look-ups of a name.
	refresh = 10 * time.Second
	// linger is how long an address stays after the first answer that lacks it.
	linger  = 2 * time.Minute
	timeout = 10 * time.Second
	// patience is how many look-ups in a row must fail before a name that has addresses
	// says so. A lost packet is no news.
	patience = 3
)

// Set is the addresses of one name. It is not safe for concurrent use.
type Set struct {
	addresses map[netip.AddrPort]sighting
	failures  int
}

type sighting struct {
	Address
	// missed is when an answer first lacked the address, or zero if the latest has it.
	missed time.Time
}

// NewSet returns a Set that starts from known addresses, as if they had just been seen.
func NewSet(known ...Address) *Set {
	s := &Set{addresses: map[netip.AddrPort]sighting{}}
	s.see(known)
	return s
}

// Addresses returns the addresses in order.
func (s *Set) Addresses() []Address {
	addresses := make([]Address, 0, len(s.addresses))
	for _, seen := range s.addresses {
		addresses = append(addresses, seen.Address)
	}
	slices.SortFunc(addresses, compare)
	return addresses
}

// Refresh looks the name up once, and returns why the Set is not following it, if it is
// not. An address that permit refuses is left out, and is such a cause. permit may be nil.
func (s *Set) Refresh(ctx context.Context, resolver Resolver, q Query, permit func(netip.Addr) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answer, err := q.lookUp(ctx, resolver)
	if err != nil {
		s.failures++
		if s.failures < patience && len(s.addresses) > 0 {
			return nil
		}
		return err
	}
	s.failures = 0
	answer = slices.DeleteFunc(answer, func(a Address) bool {
		if permit == nil {
			return false
		}
		refusal := permit(a.IP)
		if err == nil {
			err = refusal
		}
		return refusal != nil
	})
	if len(answer) == 0 {
		return err
	}
	now := time.Now()
	for at, seen := range s.addresses {
		s.addresses[at] = sighting{seen.Address, cmp.Or(seen.missed, now)}
	}
	s.see(answer)
	absence := func(seen sighting) time.Duration {
		if seen.missed.IsZero() {
			return -1
		}
		return now.Sub(seen.missed)
	}
	newestFirst := slices.SortedFunc(maps.Values(s.addresses), func(a, b sighting) int { return cmp.Compare(absence(a), absence(b)) })
	for i, seen := range newestFirst {
		if i >= maxAddresses || absence(seen) > linger {
			delete(s.addresses, seen.addrPort())
		}
	}
	return err
}

func (s *Set) see(addresses []Address) {
	for _, a := range addresses {
		s.addresses[a.addrPort()] = sighting{Address: a}
	}
}

// NextRefresh returns when the Refresh after this one is due. The jitter spreads the names out.
func NextRefresh() time.Time { return time.Now().Add(wait.Jitter(refresh, 0.2)) }
