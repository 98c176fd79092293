package names

import (
	"cmp"
	"context"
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
	// addresses run from the most recently seen to the least.
	addresses []sighting
	failures  int
}

type sighting struct {
	Address
	// missed is when an answer first lacked the address, or zero if the latest has it.
	missed time.Time
}

// NewSet returns a Set that starts from known addresses, as if they had just been seen.
func NewSet(known ...Address) *Set {
	s := &Set{}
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
	s.see(answer)
	return err
}

// see puts an answer before the addresses that linger, as many as there is room for.
func (s *Set) see(answer []Address) {
	earlier := s.addresses
	s.addresses = nil
	for _, address := range answer {
		s.add(sighting{Address: address})
	}
	for _, seen := range earlier {
		seen.missed = cmp.Or(seen.missed, time.Now())
		if len(s.addresses) < maxAddresses && time.Since(seen.missed) <= linger {
			s.add(seen)
		}
	}
}

func (s *Set) add(seen sighting) {
	if !slices.ContainsFunc(s.addresses, func(newer sighting) bool { return newer.addrPort() == seen.addrPort() }) {
		s.addresses = append(s.addresses, seen)
	}
}

// NextRefresh returns when the Refresh after this one is due. The jitter spreads the names out.
func NextRefresh() time.Time { return time.Now().Add(wait.Jitter(refresh, 0.2)) }
