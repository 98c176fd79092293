package soak

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/pilot-status/pilot-status/tools/sandbox/network"
)

// cut has some replicas lose the way to some targets, until last returns.
func (w *world) cut(ctx context.Context, step Step, last func(where string)) (err error) {
	// Each choice uses up one digit of the step's number.
	rest := step.Pick
	choose := func(among int) int {
		choice := rest % among
		rest /= among
		return choice
	}
	members := slices.DeleteFunc(slices.Clone(w.truth.subjects), func(s *subject) bool { return !s.getsCutOff() })

	var (
		ranges   []netip.Prefix
		filter   network.Filter
		replicas int
	)
	if step.Fault == CutService {
		filter, replicas = []network.Filter{network.NoRoute, network.Reject, network.Drop}[choose(3)], 1+choose(replicaCount)
		ranges = append(ranges, netip.PrefixFrom(members[choose(len(members))].address, 24).Masked())
	} else {
		filter, replicas = []network.Filter{network.NoRoute, network.Reject}[choose(2)], 1+choose(replicaCount-1)
		for _, s := range slices.CompactFunc(members, func(a, b *subject) bool { return a.service == b.service }) {
			ranges = append(ranges, netip.PrefixFrom(s.address, 32))
		}
	}
	var (
		hosts []*network.Host
		names []string
	)
	for i, first := 0, choose(replicaCount); i < replicas; i++ {
		r := w.replicas[(first+i)%replicaCount]
		hosts, names = append(hosts, r.host), append(names, r.name)
	}

	for _, to := range ranges {
		heal, cutErr := w.options.Network.Cut(ctx, filter, to, hosts...)
		if cutErr != nil {
			return cutErr
		}
		defer func() { err = errors.Join(err, heal()) }()
	}
	last(fmt.Sprintf("%v from %v (%s)", names, ranges, filter))
	return nil
}
