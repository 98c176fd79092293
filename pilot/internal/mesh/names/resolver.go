package names

import (
	"context"
	"errors"
	"net"
	"net/netip"

	"github.com/pilot-status/pilot-status/pkg/probe/dial"
)

// Resolver answers with at least one value, or with ErrNoAddress or errResolver.
type Resolver interface {
	// IPs takes the network "ip4" or "ip6".
	IPs(ctx context.Context, network, host string) ([]netip.Addr, error)
	Records(ctx context.Context, name string) ([]*net.SRV, error)
}

// DNS is the Resolver that asks DNS, and reads its errors as a probe's look-up does.
type DNS struct{ Resolver *net.Resolver }

// IPs implements Resolver.
func (d DNS) IPs(ctx context.Context, network, host string) ([]netip.Addr, error) {
	return ask(d.Resolver, func(r *net.Resolver) ([]netip.Addr, error) { return r.LookupNetIP(ctx, network, host) })
}

// Records implements Resolver.
func (d DNS) Records(ctx context.Context, name string) ([]*net.SRV, error) {
	return ask(d.Resolver, func(r *net.Resolver) ([]*net.SRV, error) {
		_, records, err := r.LookupSRV(ctx, "", "", name)
		return records, err
	})
}

func ask[T any](resolver *net.Resolver, lookUp func(*net.Resolver) ([]T, error)) ([]T, error) {
	var answer []T
	try := func(r *net.Resolver) (err error) {
		answer, err = lookUp(r)
		// This is how a name in the hosts file lacks the family that was asked for.
		if _, otherFamily := errors.AsType[*net.AddrError](err); otherFamily {
			return nil
		}
		return err
	}
	err := dial.JudgeDNS(resolver, try(resolver), try)
	switch {
	case len(answer) > 0:
		return answer, nil
	case err == nil, errors.Is(err, ErrNoAddress):
		return nil, ErrNoAddress
	default:
		return nil, errResolver
	}
}
