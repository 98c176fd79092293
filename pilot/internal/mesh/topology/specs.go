package topology

import (
	"fmt"
	"slices"

	networking "istio.io/api/networking/v1alpha3"
	"k8s.io/utils/lru"

	"github.com/pilot-status/pilot-status/pkg/probe"
)

// maxSpecs is how many different probes are remembered.
const maxSpecs = 4096

// specs reads each probe once for all the members that it applies to. One that is refused is
// remembered too, since refusing it may have been the most work.
type specs struct{ known *lru.Cache }

type readSpec struct {
	spec *probe.Spec
	err  error
}

// portList is the key of an implied probe, apart from the texts of written ones.
type portList string

func newSpecs() *specs { return &specs{known: lru.New(maxSpecs)} }

func (s *specs) parse(text string) (*probe.Spec, error) {
	return s.get(text, func() (*probe.Spec, error) { return probe.Parse(text) })
}

func (s *specs) convert(given *networking.ReadinessProbe) (*probe.Spec, error) {
	return s.get(given, func() (*probe.Spec, error) { return probe.FromReadinessProbe(given) })
}

func (s *specs) connect(ports []uint32) (*probe.Spec, error) {
	slices.Sort(ports)
	ports = slices.Compact(ports)
	return s.get(portList(fmt.Sprint(ports)), func() (*probe.Spec, error) { return probe.Connect(ports...) })
}

func (s *specs) get(key any, read func() (*probe.Spec, error)) (*probe.Spec, error) {
	if known, found := s.known.Get(key); found {
		return known.(readSpec).spec, known.(readSpec).err
	}
	spec, err := read()
	s.known.Add(key, readSpec{spec, err})
	return spec, err
}
