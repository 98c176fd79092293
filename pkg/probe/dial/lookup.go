package dial

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

const (
	// lookUpTimeout is a look-up's own. It is no part of the target's.
	lookUpTimeout = 5 * time.Second
	// answerLife is how long addresses are used while attempts on them pass.
	answerLife = 30 * time.Second
	// freshAnswer is how old an answer may be to count against a target.
	freshAnswer = time.Second
	// splitAfter is how long both IP families are waited for before each is asked alone too.
	splitAfter = 1500 * time.Millisecond
	// familyGrace is how long the other family is waited for once one has answered alone.
	familyGrace = 250 * time.Millisecond
	maxNames    = 1 << 16
)

// names looks up DNS names, once for all checks that need the same one.
type names struct {
	resolver *net.Resolver
	running  singleflight.Group
	answers  Expiring[string, *resolution]
}

// resolution is the end of one look-up. It is immutable.
type resolution struct {
	addresses []netip.Addr // sorted, without repeats
	err       error
	at        time.Time
	oneFamily bool // the other did not answer
}

// resolve returns an answer that is at most maxAge old. A failure is never older than freshAnswer.
func (n *names) resolve(ctx context.Context, host string, clock func() time.Time, maxAge time.Duration) *resolution {
	if spec.IsLocalhost(host) {
		return &resolution{addresses: []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, at: clock()}
	}
	last, known := n.answers.Get(host)
	if known && last.err != nil {
		maxAge = freshAnswer
	}
	if known && clock().Sub(last.at) < maxAge {
		return last
	}
	select {
	case shared := <-n.running.DoChan(host, func() (any, error) {
		r := n.lookUp(context.WithoutCancel(ctx), host, known && last.oneFamily)
		r.at = clock()
		n.answers.Put(host, r, r.at.Add(2*answerLife), maxNames)
		return r, nil
	}):
		r, _ := shared.Val.(*resolution)
		return r
	case <-ctx.Done():
		return &resolution{err: errResolverSilent, at: clock()}
	}
}

func (n *names) lookUp(ctx context.Context, host string, splitAtOnce bool) *resolution {
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	r := n.ask(ctx, host, splitAtOnce)
	r.err = JudgeDNS(n.resolver, r.err, func(strict *net.Resolver) (err error) {
		r.addresses, err = strict.LookupNetIP(ctx, "ip", host)
		return err
	})
	for i, ip := range r.addresses {
		r.addresses[i] = ip.Unmap().WithZone("")
	}
	slices.SortFunc(r.addresses, netip.Addr.Compare)
	r.addresses = slices.Compact(r.addresses)
	return &r
}

// ask asks for both families together, as other clients do: asked apart, they can stop at
// different search domains. But that waits for both, so if it is slow each is asked alone too.
func (n *names) ask(ctx context.Context, host string, splitAtOnce bool) resolution {
	start := func(network string, to chan<- resolution) {
		go func() {
			addresses, err := n.resolver.LookupNetIP(ctx, network, host)
			to <- resolution{addresses: addresses, err: err}
		}()
	}
	together := make(chan resolution, 1)
	alone := make(chan resolution, 2)
	delay := splitAfter
	if splitAtOnce {
		delay = 0
	}
	start("ip", together)
	var (
		split   = time.After(delay)
		enough  <-chan time.Time
		partial = resolution{oneFamily: true}
	)
	for {
		select {
		case r := <-together:
			if r.err != nil && partial.addresses != nil {
				return partial
			}
			return r
		case <-split:
			start("ip4", alone)
			start("ip6", alone)
		case r := <-alone:
			if r.err == nil {
				partial.oneFamily = partial.addresses == nil
				enough = time.After(familyGrace)
				partial.addresses = append(partial.addresses, r.addresses...)
			}
		case <-enough:
			return partial
		}
	}
}
