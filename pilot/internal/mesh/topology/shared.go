package topology

import (
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube/recent"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// shared remembers values that many Targets have, so that a fleet keeps one copy of each.
type shared struct {
	texts  memo[string]
	groups memo[*networking.ReadinessProbe]
	ports  memo[string]

	seed   maphash.Seed
	setups recent.Values[*api.Setup]
}

func newShared(setupLimit int) *shared {
	return &shared{
		texts: memo[string]{}, groups: memo[*networking.ReadinessProbe]{}, ports: memo[string]{}, seed: maphash.MakeSeed(),
		setups: recent.Values[*api.Setup]{Limit: setupLimit},
	}
}

func (s *shared) parse(text string) (*probe.Spec, error) {
	return s.texts.get(text, func() (*probe.Spec, error) { return probe.Parse(text) })
}

func (s *shared) convert(given *networking.ReadinessProbe) (*probe.Spec, error) {
	return s.groups.get(given, func() (*probe.Spec, error) { return probe.FromReadinessProbe(given) })
}

func (s *shared) connect(ports []uint32) (*probe.Spec, error) {
	slices.Sort(ports)
	ports = slices.Compact(ports)
	return s.ports.get(fmt.Sprint(ports), func() (*probe.Spec, error) { return probe.Connect(ports...) })
}

// setup returns a Setup that equals the given one. Neither may be modified afterwards.
func (s *shared) setup(given *api.Setup) *api.Setup {
	sum := maphash.Comparable(s.seed, [...]string{
		string(given.Owner), given.Placed.Replica, given.OptedInBy.Name, given.Source, given.Problem.Message, given.Zone.Network, given.Zone.Locality, given.Drain,
	})
	for _, key := range slices.Concat(given.Services, given.Serves) {
		sum += maphash.Comparable(s.seed, key)
	}
	return s.setups.Share(given, sum, func(a, b *api.Setup) bool { return reflect.DeepEqual(a, b) })
}

// memoLimit bounds a memo. A full one starts over, which costs only parsing.
const memoLimit = 1024

type memo[K comparable] map[K]*probe.Spec

func (m memo[K]) get(key K, build func() (*probe.Spec, error)) (*probe.Spec, error) {
	if spec, ok := m[key]; ok {
		return spec, nil
	}
	spec, err := build()
	if err != nil {
		return nil, err
	}
	if len(m) >= memoLimit {
		clear(m)
	}
	m[key] = spec
	return spec, nil
}
